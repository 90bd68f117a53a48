"""One band's way from frames to scores: the backend, then the cohort, then the calibration."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spkengine.arrays import Arrays, Scores
from spkengine.model.file import BandModel
from spkengine.model.normalization import normalize, note_cohort
from spkengine.model.traits import TRAITS, Traits
from spkengine.pipeline.listener import Speech
from spkengine.plugin import checked
from spkengine.plugin.contracts import Backend


@dataclass(frozen=True)
class Voiceprint:
    """One speaker in one band. `traits` has one row."""

    arrays: Arrays
    traits: Traits


@dataclass(frozen=True)
class Probes:
    """What a backend's `prepare` gave, with a row of traits for each probe."""

    prepared: Any
    traits: Traits


@dataclass(frozen=True)
class Gallery:
    """What a backend's `pack` gave for each of some runs of speakers, with its size, and everyone's traits."""

    packs: Sequence[tuple[Any, int]]
    traits: Traits

    @classmethod
    def join(cls, galleries: Sequence[Self]) -> Self:
        return cls([pack for one in galleries for pack in one.packs], _join(one.traits for one in galleries))


def _join(traits: Iterable[Traits]) -> Traits:
    return np.frombuffer(
        b"".join(one.tobytes() for one in traits), TRAITS
    )  # np.concatenate is slow on records.


class Scorer:
    """`backend` must be a new instance: it is loaded with the model's shared arrays."""

    def __init__(self, backend: Backend, model: BandModel) -> None:
        checked.call(backend, backend.load, model.shared)
        self.backend = backend
        self.calibration = model.calibration
        self._cohort_size = len(model.cohort)
        self._cohort = checked.call(backend, backend.pack, model.cohort) if model.cohort else None

    def enroll(self, speech: Speech) -> Voiceprint:
        return self.voiceprint(checked.enroll(self.backend, speech.utterances), speech.seconds, speech.snr_db)

    def voiceprint(self, arrays: Arrays, seconds: float, snr_db: float) -> Voiceprint:
        """Complete a backend's arrays with their traits under this model's cohort."""
        as_probe = checked.call(self.backend, self.backend.prepare_voiceprints, [arrays])
        return Voiceprint(arrays, self.probes(as_probe, [seconds], [snr_db]).traits)

    def merge(self, voiceprints: Sequence[Voiceprint]) -> Voiceprint | None:
        """One voiceprint for several of one speaker, if the backend can make it without their speech."""
        traits = _join(voiceprint.traits for voiceprint in voiceprints)
        seconds = traits["seconds"].tolist()
        arrays = checked.merge(self.backend, [voiceprint.arrays for voiceprint in voiceprints], seconds)
        snr_db = float(np.average(traits["snr_db"], weights=seconds))
        return None if arrays is None else self.voiceprint(arrays, sum(seconds), snr_db)

    def pack(self, voiceprints: Sequence[Voiceprint]) -> Gallery:
        packed = checked.call(
            self.backend, self.backend.pack, [voiceprint.arrays for voiceprint in voiceprints]
        )
        return Gallery([(packed, len(voiceprints))], _join(voiceprint.traits for voiceprint in voiceprints))

    def prepare(self, probes: Sequence[Speech]) -> Probes:
        frames = [np.concatenate(probe.utterances) for probe in probes]
        prepared = checked.call(self.backend, self.backend.prepare, frames)
        return self.probes(prepared, [probe.seconds for probe in probes], [probe.snr_db for probe in probes])

    def cohort_scores(self, prepared: Any, rows: int) -> Scores | None:
        """The backend's own scores (rows, cohort), if there is a cohort and anything was prepared."""
        if not self._cohort_size or prepared is None:
            return None
        return checked.score(self.backend, prepared, self._cohort, (rows, self._cohort_size))

    def probes(
        self,
        prepared: Any,
        seconds: Sequence[float],
        snr_db: Sequence[float],
        cohort_scores: Scores | None = None,
    ) -> Probes:
        """Probes that the backend has prepared, once they have met the cohort."""
        traits = np.zeros(len(seconds), TRAITS)
        traits["seconds"], traits["snr_db"] = seconds, snr_db
        if cohort_scores is None:
            cohort_scores = self.cohort_scores(prepared, len(traits))
        if cohort_scores is not None:
            note_cohort(traits, cohort_scores)
        return Probes(prepared, traits)

    def raw(self, probes: Probes, gallery: Gallery) -> Scores:
        """The backend's own scores: (probes, speakers)."""
        rows = len(probes.traits)
        parts = [
            checked.score(self.backend, probes.prepared, pack, (rows, size)) for pack, size in gallery.packs
        ]
        return np.concatenate(parts, axis=1)

    def finish(self, raw: Scores, probes: Traits, speakers: Traits) -> Scores:
        """Relative to the cohort, then on the calibrated scale, as far as the model has each."""
        scores = normalize(raw, probes, speakers)
        return self.calibration.apply(scores, probes, speakers) if self.calibration else scores

    def score(self, probes: Probes, gallery: Gallery) -> Scores:
        """(probes, speakers), finished."""
        return self.finish(self.raw(probes, gallery), probes.traits, gallery.traits)
