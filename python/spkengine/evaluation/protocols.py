"""Which speech enrols and which probes it: for a folder of speakers, and for a trial list."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.audio import blocks, speaker_folders
from spkengine.errors import TrialsError
from spkengine.evaluation.trial_list import Stretch, Trial, Utterance, file_of
from spkengine.frontend.features import Extractor
from spkengine.frontend.segments import PROBE_SECONDS, Segment, bounded, speech_seconds, split

_PROBES_PER_SESSION = 6


class Probe(NamedTuple):
    """`claims` says of each enrolment that it meets whether that is its speaker's; by default it meets all."""

    name: str
    segments: list[Segment]
    speaker: str
    cross: bool
    claims: Sequence[tuple[str, bool]] | None = None


@dataclass(frozen=True)
class Protocol:
    """Audio is read when it is called for, so that a corpus of any size fits in memory."""

    enrolments: dict[str, Callable[[], list[Segment]]]
    probes: list[Callable[[], list[Probe]]]
    knows_sessions: bool
    listed: Sequence[tuple[str, str]] | None = None
    """The enrolment and the probe of each trial, where a list gives them an order."""


def folder_protocol(
    folder: Path, extractor: Extractor, enroll_seconds: float, probe_seconds: float
) -> Protocol:
    """Each file or folder within a speaker's folder is a session. The first speech enrols, and the rest probes."""

    def session_of(name: str, file: Path) -> str:
        return file.relative_to(folder / name).parts[0]

    def sessions(name: str, files: list[Path]) -> Iterator[Iterator[Segment]]:
        for _, session in groupby(files, partial(session_of, name)):
            yield (segment for file in session for segment in extractor.segments(blocks(file)))

    def divide(
        remaining: Iterator[Iterator[Segment]], spare: float
    ) -> tuple[list[Segment], list[list[Segment]]]:
        """The enrolment, and what is left of each session that was read for it: first the one that it ends in."""
        heard: list[list[Segment]] = []
        total = 0.0
        while total < enroll_seconds + probe_seconds and (session := next(remaining, None)):
            heard.append(_first(session, enroll_seconds + spare))
            total += speech_seconds(heard[-1])
        wanted, enrolment = min(enroll_seconds, max(total - probe_seconds, total / 2)), []
        while heard:
            head, rest = split(heard.pop(0), wanted)
            enrolment += head
            wanted -= speech_seconds(head)
            if wanted < 0.01:
                return enrolment, [rest, *heard]
        return enrolment, []

    def enrolment(name: str, files: list[Path]) -> list[Segment]:
        return divide(sessions(name, files), probe_seconds)[0]

    def probes(name: str, files: list[Path]) -> list[Probe]:
        remaining, most = sessions(name, files), probe_seconds * _PROBES_PER_SESSION
        left = divide(remaining, most)[1] + [_first(session, most) for session in remaining]
        # What is left is always of the last sessions.
        titles = list(dict.fromkeys(session_of(name, file) for file in files))[-len(left) :]
        return [
            Probe(f"{name}/{titles[index]}#{number}", segments, name, cross=index > 0)
            for index, session in enumerate(left)
            for number, segments in enumerate(
                islice(_chopped(session, probe_seconds, whole_if_short=index > 0), _PROBES_PER_SESSION), 1
            )
        ]

    speakers = speaker_folders(folder).items()
    return Protocol(
        {name: partial(enrolment, name, files) for name, files in speakers},
        [partial(probes, name, files) for name, files in speakers],
        knows_sessions=True,
    )


def _first(segments: Iterator[Segment], seconds: float) -> list[Segment]:
    taken: list[Segment] = []
    while speech_seconds(taken) < seconds and (segment := next(segments, None)):
        taken.append(segment)
    return taken


def _chopped(segments: list[Segment], seconds: float, *, whole_if_short: bool) -> Iterator[list[Segment]]:
    if whole_if_short and min(1, seconds) <= speech_seconds(segments) < seconds:
        yield segments
    while speech_seconds(segments) >= seconds - 0.02:
        probe, segments = split(segments, seconds)
        yield probe


def list_protocol(trials: Sequence[Trial], extractor: Extractor) -> Protocol:
    """Whole utterances. Sessions are known only where paths run speaker/session/file, as in VoxCeleb."""

    def enrolment(utterances: tuple[Utterance, ...]) -> list[Segment]:
        return bounded(segment for one in utterances for segment in extractor.segments(_blocks(one)))

    def probe(trial: Trial, speaker: str, cross: bool, claims: list[tuple[str, bool]]) -> list[Probe]:
        segments = bounded(extractor.segments(_blocks(trial.probe)), PROBE_SECONDS)
        return [Probe(trial.names[1], segments, speaker, cross, claims)]

    def speaker_folder(trial: Trial) -> bool:
        return file_of(trial.enrolled[0]).parent.parent == file_of(trial.probe).parent.parent

    nested = all(speaker_folder(trial) == trial.target for trial in trials)
    speakers, by_probe = _speakers(trials), defaultdict(list)
    for trial in trials:
        cross = nested and trial.target and file_of(trial.enrolled[0]).parent != file_of(trial.probe).parent
        by_probe[trial.names[1]].append((trial, cross))
    probes: list[Callable[[], list[Probe]]] = []
    for own in by_probe.values():
        first = own[0][0]
        # A recording is a probe once for each kind of session in which it meets its speaker.
        for cross in sorted({cross for trial, cross in own if trial.target} or {nested}):
            claims = [(t.names[0], t.target) for t, kind in own if not t.target or kind == cross]
            probes.append(partial(probe, first, speakers[first.probe], cross, claims))
    enrolments: dict[str, Callable[[], list[Segment]]] = {
        trial.names[0]: partial(enrolment, trial.enrolled) for trial in trials
    }
    return Protocol(enrolments, probes, nested, [trial.names for trial in trials])


def _blocks(utterance: Utterance) -> Iterator[Samples]:
    if not isinstance(utterance, Stretch):
        yield from blocks(utterance)
        return
    start, end, read = utterance.start * SAMPLE_RATE, utterance.end * SAMPLE_RATE, 0
    for block in blocks(utterance.file):
        if len(kept := block[round(max(start - read, 0)) : round(min(end - read, len(block)))]):
            yield kept
        if (read := read + len(block)) >= end:
            return
    if read <= start:
        raise TrialsError(
            f"a segment starts at {utterance.start:g} s, but {utterance.file} ends at {read / SAMPLE_RATE:g} s"
        )


def _speakers(trials: Sequence[Trial]) -> dict[Utterance, str]:
    """A label for each probe, the same for all that target trials join."""
    parent: dict[Utterance, Utterance] = {}

    def leader(one: Utterance) -> Utterance:
        while (above := parent.setdefault(one, one)) != one:
            parent[one], one = parent[above], above
        return one

    for trial in trials:
        if trial.target:
            parent[leader(trial.probe)] = leader(trial.enrolled[0])
    return {trial.probe: str(leader(trial.probe)) for trial in trials}
