"""Backends side by side on the same trials."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from spkengine.arrays import Arrays
from spkengine.audio import audio_files
from spkengine.config import Config, StrPath
from spkengine.errors import ArgumentError, TrialsError
from spkengine.evaluation.metrics import Evaluation, Sessions, Trials, measure
from spkengine.evaluation.protocols import Probe, Protocol, folder_protocol, list_protocol
from spkengine.evaluation.score_table import Scored, score_table
from spkengine.evaluation.trial_list import files_behind, list_in, read_trials
from spkengine.files import Output
from spkengine.frontend.segments import LEAST_SECONDS, Segment, speech_seconds
from spkengine.jobs import Progress, tracked
from spkengine.model.choose import choose_model, speaker_model
from spkengine.model.file import Model
from spkengine.model.speaker_model import SpeakerModel
from spkengine.plugin.contracts import Plugin
from spkengine.plugin.registry import Registry
from spkengine.scoring.calibration import threshold_for
from spkengine.scoring.gallery import Gallery


def evaluate(
    corpus: StrPath,
    backends: Sequence[str | Config | Model] = (),
    *,
    config: Config | StrPath | None = None,
    root: StrPath | None = None,
    enroll_seconds: float = 20,
    probe_seconds: float = 3,
    plots: StrPath | None = None,
    scores: StrPath | None = None,
    plugins: Iterable[type[Plugin]] = (),
    progress: Progress | None = None,
) -> list[Evaluation]:
    """Measure backends on a folder with a sub-folder for each speaker, on a trial list or on a Kaldi folder.

    Args:
        backends: Names, configs or models; by default the one that `config` chooses.
        root: Where a trial list's recordings are; by default its own folder.
        enroll_seconds: The net speech that enrols each speaker of a folder.
        probe_seconds: The net speech in each probe cut from a folder.
        plots: A folder in which to write `det.png` and `scores.png`.
        scores: A CSV file in which to write each trial with its score.
    """
    if not (enroll_seconds >= 0.2 and probe_seconds >= 0.2):
        raise ArgumentError("enroll_seconds and probe_seconds must be at least 0.2")
    chosen, registry, path = Config.load(config), Registry(plugins), Path(corpus)
    backends = [backends] if isinstance(backends, str) else backends
    systems = [
        _System(speaker_model(_model(one, chosen, registry), registry), chosen)
        for one in backends or [chosen]
    ]
    extractor = systems[0].model.extractor
    if listing := list_in(path):
        folder = Path(root) if root else listing.parent
        listed = read_trials(listing, folder)
        protocol = list_protocol(listed, extractor)
        inputs = [listing, *files_behind(listed, folder)]
    else:
        protocol, inputs = folder_protocol(path, extractor, enroll_seconds, probe_seconds), audio_files(path)
    table = Output(scores, inputs=inputs) if scores else None
    if plots:
        from spkengine.evaluation.plots import plot_files

        plot_files(Path(plots))

    names = [system.model.recipe.backend.name for system in systems]
    labels = [f"{name} ({index + 1})" if names.count(name) > 1 else name for index, name in enumerate(names)]
    results, curves = [], {}
    scored = dict(zip(labels, _run(protocol, systems, progress), strict=True))
    for system, (label, (_, trials, _)) in zip(systems, scored.items(), strict=True):
        kinds: dict[Sessions, Trials] = {"all": trials}
        if protocol.knows_sessions:
            kinds = {"same": trials.where(~trials.cross), "cross": trials.where(trials.cross)}
        for sessions, some in kinds.items():
            if some.target.any() and not some.target.all():
                results.append(
                    measure(some, label, sessions, chosen.false_accept_rate, calibrated=system.calibrated)
                )
                curves[label, sessions] = some, system.threshold if system.calibrated else None
    if not results:
        raise TrialsError(
            f"{corpus} gives too little: it needs two speakers, with speech to enrol and more to test"
        )
    if table:
        table.write(score_table(protocol, scored).encode())
    if plots:
        from spkengine.evaluation.plots import write_plots

        write_plots(curves, Path(plots))
    return results


def _model(choice: str | Config | Model, config: Config, registry: Registry) -> Model:
    if isinstance(choice, Model):
        return choice
    return choose_model(Config.load(config, backend=choice) if isinstance(choice, str) else choice, registry)


@dataclass
class _System:
    model: SpeakerModel
    config: Config
    speakers: dict[str, tuple[float, Arrays]] = field(default_factory=dict)

    @cached_property
    def everyone(self) -> Gallery:
        return Gallery.of(self.speakers)

    @property
    def threshold(self) -> float:
        return threshold_for(self.config.false_accept_rate)

    @property
    def calibrated(self) -> bool:
        calibration = self.model.calibration
        return bool(calibration and calibration.lowest_rate <= self.config.false_accept_rate)

    def claims(self, probe: Probe) -> Sequence[tuple[str, bool]]:
        return probe.claims or [(name, name == probe.speaker) for name in self.speakers]

    def pairs(self, probes: Iterable[Probe]) -> Iterator[tuple[str, str]]:
        return ((name, probe.name) for probe in probes for name, _ in self.claims(probe))

    def compare(self, probe: Probe) -> np.ndarray[Any, Any]:
        """A row of score, accepted and target for each of the probe's trials."""
        claims = self.claims(probe)
        if probe.claims is None:
            gallery = self.everyone
        else:
            gallery = Gallery.of({name: self.speakers[name] for name, _ in claims if name in self.speakers})
        ready, outcomes = self.model.probe(probe.segments), {}
        if gallery and ready.seconds >= LEAST_SECONDS:
            scores, decidable = (
                gallery.scores(ready)[0],
                gallery.speech_seconds >= self.config.min_enrolled_seconds,
            )
            accepted = (
                (scores >= self.threshold) & decidable & (ready.seconds >= self.config.min_probe_seconds)
            )
            outcomes = dict(
                zip(gallery.names, zip(scores.tolist(), accepted.tolist(), strict=True), strict=True)
            )
        return np.array([(*outcomes.get(name, (-np.inf, False)), target) for name, target in claims]).reshape(
            -1, 3
        )


def _run(protocol: Protocol, systems: Sequence[_System], progress: Progress | None) -> list[Scored]:
    """Each recording is read once for all the systems."""

    def enroll(read: Callable[[], list[Segment]]) -> list[tuple[float, Arrays | None]]:
        segments = read()
        return [(speech_seconds(segments), system.model.enroll(segments)) for system in systems]

    def compare(read: Callable[[], list[Probe]]) -> list[tuple[Probe, list[np.ndarray[Any, Any]]]]:
        return [
            (probe._replace(segments=[]), [system.compare(probe) for system in systems]) for probe in read()
        ]

    enrolled = tracked(enroll, list(protocol.enrolments.values()), "Enrolling", progress)
    for name, made in zip(protocol.enrolments, enrolled, strict=True):
        for system, (seconds, voiceprint) in zip(systems, made, strict=True):
            if voiceprint:
                system.speakers[name] = seconds, voiceprint
    probes = [probe for some in tracked(compare, protocol.probes, "Scoring", progress) for probe in some]
    if not probes:
        raise TrialsError("no speech is left to test with, once the speakers are enrolled")
    speaker = np.unique([probe.speaker for probe, _ in probes], return_inverse=True)[1]
    cross = np.array([probe.cross for probe, _ in probes])
    results = []
    for index, system in enumerate(systems):
        rows = [tables[index] for _, tables in probes]
        table, probe = np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows)))
        trials = Trials(table[:, 0], table[:, 1] > 0, table[:, 2] > 0, cross[probe], probe, speaker[probe])
        results.append(Scored(system.pairs(one for one, _ in probes), trials, system.calibrated))
    return results
