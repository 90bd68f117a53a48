"""The training speakers as backends see them: described on first use, and kept on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from spkengine.arrays import TICK, Frames
from spkengine.errors import ModelError
from spkengine.jobs import Progress, tracked
from spkengine.pipeline.bands import BANDS, Band
from spkengine.pipeline.listener import Listener
from spkengine.pipeline.pieces import Piece
from spkengine.plugin import TrainingSpeaker
from spkengine.training import augment
from spkengine.training.channels import Surroundings
from spkengine.training.corpus import Speakers, evenly, excerpt, joined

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
    sessions: list[list[int]]


class Spool:
    """Writes each person's frames into `folder`, for both bands at once, when a backend first asks."""

    def __init__(
        self, speakers: Speakers, listener: Listener, surroundings: Surroundings, copies: int, folder: Path
    ) -> None:
        self._speakers = list(speakers.items())
        self._listener, self._surroundings, self._folder = listener, surroundings, folder
        self._speeds = [SPEEDS[copy % len(SPEEDS)] for copy in range(copies)]
        self._voices: dict[int, dict[Band, list[_Voice]]] = {}
        self.seconds: dict[int, float] = {}
        """The net speech, before it was copied, of each person who has been read and has enough."""

    def __len__(self) -> int:
        return len(self._speakers)

    def write(self, people: Sequence[int], progress: Progress | None) -> int:
        """See that these people are on disk, and count their voices."""
        if missing := [person for person in people if person not in self._voices]:
            self._voices.update(
                zip(missing, tracked(self._write, missing, "Listening", progress), strict=True)
            )
        if not (count := sum(len(self._voices[person]["wide"]) for person in people)):
            raise ModelError(f"no training speaker has the {_LEAST_SECONDS} s of speech that each needs")
        return count

    def read(self, band: Band, person: int) -> list[TrainingSpeaker]:
        if not (voices := self._voices[person][band]):
            return []
        ends = np.cumsum([length for voice in voices for session in voice.sessions for length in session])
        utterances = iter(np.split(np.load(self._folder / f"{person}-{band}.npy"), ends))
        return [
            TrainingSpeaker(voice.name, [[next(utterances) for _ in session] for session in voice.sessions])
            for voice in voices
        ]

    def _write(self, person: int) -> dict[Band, list[_Voice]]:
        name, read = self._speakers[person]
        rng, pieces = np.random.default_rng(person), read()
        voices: dict[Band, list[_Voice]] = {band: [] for band in BANDS}
        if not pieces or (whole := joined(pieces)).speech_seconds < _LEAST_SECONDS:
            return voices
        self.seconds[person] = whole.speech_seconds
        sessions: dict[float, list[list[Piece]]] = {1: [pieces]}
        for speed in self._speeds:
            for piece in _excerpts(whole, speed):
                own = sessions.setdefault(speed, [])
                degraded = own and rng.random() < _DEGRADED_SHARE
                own.append([self._surroundings.any_channel(rng).play(rng, piece) if degraded else piece])

        for band in BANDS:
            frames: list[Frames] = []
            for speed, own in sessions.items():
                heard = [self._hear(rng, one, band, changed=index > 0) for index, one in enumerate(own)]
                if heard := [utterances for utterances in heard if utterances]:
                    label = name if speed == 1 else f"{name} at speed {speed}"
                    voices[band].append(_Voice(label, [[len(one) for one in session] for session in heard]))
                    frames += [one for session in heard for one in session]
            if frames:
                self._save(self._folder / f"{person}-{band}.npy", np.concatenate(frames))
        return voices

    def _hear(self, rng: augment.Rng, pieces: list[Piece], band: Band, *, changed: bool) -> Sequence[Frames]:
        if changed and band == "narrow" and rng.random() < _TELEPHONE_SHARE:
            pieces = [Piece(augment.telephone(piece.samples), piece.speech) for piece in pieces]
        return self._listener.speech(pieces, band).utterances

    def _save(self, path: Path, frames: Frames) -> None:
        try:
            np.save(path, frames)
        except OSError as error:
            raise ModelError(
                f"cannot keep frames in {path.parent} ({error}): set TMPDIR to a larger disk"
            ) from None


def _excerpts(whole: Piece, speed: float) -> Iterator[Piece]:
    """The opening of `whole` at `speed`, in parts of about one session each."""
    seconds = min(whole.speech_seconds, _COPIED_SECONDS)
    count = round(seconds / speed / _SESSION_SECONDS)
    for index in range(count):
        piece = excerpt(whole, index * seconds / count, seconds / count)
        if speed != 1:
            samples = augment.change_speed(piece.samples, speed)
            ticks = (np.arange(len(samples) // TICK) * speed).astype(np.intp)
            piece = excerpt(Piece(samples, piece.speech.take(ticks, mode="clip")), 0, seconds)
        yield piece


@dataclass
class SpooledSet:
    """One band of a spool, as a `TrainingSet`."""

    spool: Spool
    band: Band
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

    def _read(self, people: Sequence[int]) -> Iterator[TrainingSpeaker]:
        self.spool.write(people, self.progress)
        self.passes += 1
        stage = f"Training the {self.band} band, pass {self.passes}"
        for voices in tracked(partial(self.spool.read, self.band), people, stage, self.progress):
            yield from voices
