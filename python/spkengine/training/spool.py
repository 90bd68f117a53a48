"""The training speakers as backends see them: described on first use, and kept on disk."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from spkengine.arrays import Frames
from spkengine.errors import ModelError
from spkengine.frontend.segments import Segment, excerpt, joined
from spkengine.jobs import Mapper, Progress, parallel, tracked
from spkengine.model.speaker_model import Scorer, SpeakerModel
from spkengine.plugin import TrainingSpeaker
from spkengine.plugin.batches import batches
from spkengine.training import augment
from spkengine.training.channels import Surroundings
from spkengine.training.corpus import Speakers, evenly
from spkengine.training.places import at_speed

R = TypeVar("R")

SPEEDS = (1, 0.9, 1.1, 0.82, 1.2)
"""Each copy of the speech is played at the next of these. At another speed a voice is somebody else's."""

_SESSION_SECONDS = 3
_LEAST_SECONDS = 2 * _SESSION_SECONDS - 1
_COPIED_SECONDS = 30
_DEGRADED_SHARE = 0.7
_TELEPHONE_SHARE = 0.25
_SAMPLED_PEOPLE = 400


@dataclass(frozen=True)
class _Voice:
    """Where one voice's frames lie in its person's file: the length of each utterance of each session."""

    name: str
    file: str
    first_frame: int
    sessions: list[list[int]]

    def read(self) -> TrainingSpeaker:
        ends = np.cumsum([length for session in self.sessions for length in session])
        frames = np.array(np.load(self.file, "r")[self.first_frame :][: ends[-1]])
        utterances = iter(np.split(frames, ends))
        return TrainingSpeaker(self.name, [[next(utterances) for _ in session] for session in self.sessions])


_Written = tuple[float, dict[str, list[_Voice]]]
"""A person's net speech before it was copied, or 0 if it is too little, and their voices."""


class Spool:
    """Has `run` write each person's frames into `folder`, for all subsystems at once, when a backend first asks."""

    def __init__(
        self,
        speakers: Speakers,
        model: SpeakerModel,
        surroundings: Surroundings,
        copies: int,
        folder: Path,
        run: Mapper = parallel,
    ) -> None:
        speeds = [SPEEDS[copy % len(SPEEDS)] for copy in range(copies)]
        self._writer = _Writer(list(speakers.items()), model, surroundings, speeds, folder)
        self._voices: dict[int, dict[str, list[_Voice]]] = {}
        self.run = run
        self.seconds: dict[int, float] = {}
        """The net speech, before it was copied, of each person who has been read and has enough."""

    def __len__(self) -> int:
        return len(self._writer.speakers)

    def write(self, people: Sequence[int], progress: Progress | None) -> int:
        """See that these people are on disk, and count their voices."""
        if missing := [person for person in people if person not in self._voices]:
            written = tracked(self._writer, missing, "Listening", progress, self.run)
            for person, (seconds, voices) in zip(missing, written, strict=True):
                self._voices[person] = voices
                if seconds:
                    self.seconds[person] = seconds
        if not (count := sum(max(map(len, self._voices[person].values())) for person in people)):
            raise ModelError(f"no training speaker has the {_LEAST_SECONDS} s of speech that each needs")
        return count

    def voices(self, subsystem: str, people: Sequence[int]) -> list[_Voice]:
        return [voice for person in people for voice in self._voices[person][subsystem]]


@dataclass(frozen=True)
class _Writer:
    """The same person always gives the same files, so one whose worker was lost is simply written again."""

    speakers: Sequence[tuple[str, Callable[[], list[Segment]]]]
    model: SpeakerModel
    surroundings: Surroundings
    speeds: Sequence[float]
    folder: Path

    def __call__(self, person: int) -> _Written:
        name, read = self.speakers[person]
        rng, segments = np.random.default_rng(person), read()
        voices: dict[str, list[_Voice]] = {subsystem: [] for subsystem in self.model.scorers}
        if not segments or (whole := joined(segments)).speech_seconds < _LEAST_SECONDS:
            return 0, voices
        sessions: dict[float, list[list[Segment]]] = {1: [segments]}
        for speed in self.speeds:
            for segment in _excerpts(whole, speed):
                own = sessions.setdefault(speed, [])
                degraded = own and rng.random() < _DEGRADED_SHARE
                own.append([self.surroundings.any_channel(rng).play(rng, segment) if degraded else segment])

        for subsystem, scorer in self.model.scorers.items():
            frames: list[Frames] = []
            file = self.folder / f"{person}-{subsystem}.npy"
            for speed, own in sessions.items():
                heard = [self._features(rng, one, scorer, changed=index > 0) for index, one in enumerate(own)]
                if heard := [utterances for utterances in heard if utterances]:
                    label = name if speed == 1 else f"{name} at speed {speed}"
                    lengths = [[len(one) for one in session] for session in heard]
                    voices[subsystem].append(_Voice(label, str(file), sum(map(len, frames)), lengths))
                    frames += [one for session in heard for one in session]
            if frames:
                self._save(file, np.concatenate(frames))
        return whole.speech_seconds, voices

    def _features(
        self, rng: augment.Rng, segments: list[Segment], scorer: Scorer, *, changed: bool
    ) -> Sequence[Frames]:
        if changed and scorer.telephone and rng.random() < _TELEPHONE_SHARE:
            segments = [Segment(augment.telephone(segment.samples), segment.speech) for segment in segments]
        return scorer.extractor.features(segments).utterances

    def _save(self, path: Path, frames: Frames) -> None:
        try:
            # A worker that was given up for lost may still be writing, so a file takes its name only when whole.
            draft = path.with_stem(uuid.uuid4().hex)
            np.save(draft, frames)
            draft.replace(path)
        except OSError as error:
            raise ModelError(
                f"cannot keep frames in {path.parent} ({error}): --scratch needs room, and every worker must reach it"
            ) from None


def _excerpts(whole: Segment, speed: float) -> Iterator[Segment]:
    """The opening of `whole` at `speed`, in parts of about one session each."""
    seconds = min(whole.speech_seconds, _COPIED_SECONDS)
    count = round(seconds / speed / _SESSION_SECONDS)
    for index in range(count):
        segment = excerpt(whole, index * seconds / count, seconds / count)
        if speed != 1:
            segment = excerpt(at_speed(segment, speed), 0, seconds)
        yield segment


@dataclass
class SpooledSet:
    """One subsystem of a spool, as a `TrainingSet`."""

    spool: Spool
    subsystem: str
    progress: Progress | None
    passes: int = 0

    def __len__(self) -> int:
        return self.spool.write(range(len(self.spool)), self.progress)

    def __iter__(self) -> Iterator[TrainingSpeaker]:
        return self._read(range(len(self.spool)))

    def sample(self, frames: int) -> Frames:
        people = evenly(range(len(self.spool)), _SAMPLED_PEOPLE)
        share, picked = -(-frames // self.spool.write(people, self.progress)), []
        for speaker in self._read(people):
            own = np.concatenate([one for session in speaker.sessions for one in session])
            picked.append(own[evenly(range(len(own)), share)])
        everything = np.concatenate(picked)
        return everything[evenly(range(len(everything)), frames)]

    def map_batches(self, work: Callable[[Sequence[TrainingSpeaker]], R]) -> Iterator[R]:
        voices, stage = self._begin_pass(range(len(self.spool)))
        return tracked(partial(_on_batch, work), list(batches(voices)), stage, self.progress, self.spool.run)

    def _read(self, people: Sequence[int]) -> Iterator[TrainingSpeaker]:
        yield from tracked(_Voice.read, *self._begin_pass(people), self.progress)

    def _begin_pass(self, people: Sequence[int]) -> tuple[list[_Voice], str]:
        self.spool.write(people, self.progress)
        self.passes += 1
        return self.spool.voices(self.subsystem, people), f"Training ({self.subsystem}), pass {self.passes}"


def _on_batch(work: Callable[[Sequence[TrainingSpeaker]], R], voices: Sequence[_Voice]) -> R:
    return work([voice.read() for voice in voices])
