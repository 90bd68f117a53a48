"""What the speech gate learns from: tapes of speech and of other sounds, and scenes mixed from them.

What needs the waveform (speed, rooms, clipping, whisper) is done once, as a tape is recorded. What can
be done to mel powers (mixing, cutting, colouring, narrowing the band) is done afresh for each scene.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import SAMPLE_RATE, Frames, Mask, Samples
from spkengine.builtin.gate import BANDS, HIGH_HZ, HOP, LOW_HZ, log_mel
from spkengine.plugin.masks import bridge, runs, widen
from spkengine.training import augment
from spkengine.training.augment import Curve, Rng, log_uniform
from spkengine.training.gate_sounds import FROM_SPEECH, SOUNDS, larynx, steady_noise

CLIP_SECONDS = 5
_CLIP = CLIP_SECONDS * SAMPLE_RATE
_BAND_HZ = 700 * (np.geomspace(1 + LOW_HZ / 700, 1 + HIGH_HZ / 700, BANDS + 2)[1:-1] - 1)

Take = tuple[Frames, Mask]
"""A clip's mel powers, scaled so that its loud frames sum to 1, and which of the frames are speech."""


def _power(samples: Samples) -> Frames:
    power = np.exp(log_mel(samples / augment.rms(samples) * 0.05))
    total = power.sum(axis=1)
    return np.asarray(power / max(np.quantile(total, 0.95), total.max() / 30), np.float32)


def find_speech(samples: Samples) -> Mask:
    """Label each `HOP` of a fairly clean utterance by its level. Short gaps count; clicks and breaths do not."""
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    level = 10 * np.log10(frames.var(axis=1) + 1e-12)
    loud, quiet = np.percentile(level, [95, 10])
    speech = bridge(level > max(loud - 32, quiet + (loud - quiet) / 4), 5)
    for start, end in runs(speech):
        speech[start:end] = np.count_nonzero(level[start:end] > loud - 18) >= 4
    return widen(bridge(speech, 15), 2, 3)


def _through_channel(rng: Rng, samples: Samples, impulses: Sequence[Samples]) -> Samples:
    if rng.random() < 0.35:
        samples = augment.convolve(samples, augment.room(rng, rng.uniform(0.15, 1), rng.uniform(-8, 10)))
    if rng.random() < 0.15:
        samples = augment.convolve(samples, impulses[int(rng.integers(len(impulses)))])
    if rng.random() < 0.1:
        samples = augment.clip(samples, log_uniform(rng, 0.01, 0.7))
    return samples


def speech_take(samples: Samples, heard: Samples | None = None) -> Take:
    """An utterance as it was recorded, or as it was `heard` through some channel."""
    power = _power(samples if heard is None else heard)
    return power, find_speech(samples)[: len(power)]


def _word_by_word(rng: Rng, samples: Samples) -> Samples:
    """Cut an utterance at quiet moments into pieces the size of a word, and put silence between them."""
    level = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).std(axis=1)
    pieces, start = [], 0
    while len(level) - start > 40:
        end = start + 18 + int(level[start + 18 : start + 40].argmin())
        if level[start:end].max() > level.max() / 4:
            word = samples[start * HOP : end * HOP]
            ramp = np.arange(len(word), dtype=np.float32) / HOP
            pieces += [word * np.minimum(np.minimum(ramp, ramp[::-1] / 3), 1)]
            pieces += [np.zeros(rng.integers(SAMPLE_RATE // 2, SAMPLE_RATE * 3 // 2), np.float32)]
        start = end
    return np.concatenate(pieces) if pieces else samples


def altered_speech_take(rng: Rng, samples: Samples, impulses: Sequence[Samples]) -> Take:
    """An utterance from a larger or smaller talker, perhaps whispered, in some other place."""
    if rng.random() < 0.08:
        samples = _word_by_word(rng, samples)
    heard = samples = augment.change_speed(samples, log_uniform(rng, 0.85, 1.25))
    draw = rng.random()
    if draw < 0.22:
        heard = augment.whisper(rng, samples, int(rng.integers(12, 25)), rng.choice([0, 0.7, 0.97]))
    elif draw < 0.27:  # Or else the network could know made-up moans by their larynx alone.
        heard = augment.vocode(samples, larynx(rng, len(samples), log_uniform(rng, 70, 350)))
    return speech_take(samples, _through_channel(rng, heard, impulses))


def _other_take(samples: Samples) -> Take:
    power = _power(samples)
    return power, np.zeros(len(power), np.bool_)


def _recorded(rng: Rng, noises: Sequence[Samples], speed: float) -> Samples:
    piece = augment.excerpt(rng, noises[int(rng.integers(len(noises)))], int(_CLIP * speed))
    return augment.change_speed(piece[::-1] if rng.random() < 0.25 else piece, speed)


def sound_take(rng: Rng, noises: Sequence[Samples], impulses: Sequence[Samples], speech: Samples) -> Take:
    """`CLIP_SECONDS` of a sound that is not speech: recorded, made up, or `speech` mangled."""
    draw = rng.random()
    if draw < 0.35:
        sound = _recorded(rng, noises, log_uniform(rng, 0.35, 1.7))
    elif draw < 0.55:
        sound = FROM_SPEECH[rng.integers(len(FROM_SPEECH))](rng, _CLIP, speech)
    else:
        sound = SOUNDS[rng.integers(len(SOUNDS))](rng, _CLIP)
    return _other_take(_through_channel(rng, sound, impulses))


def floor_take(rng: Rng) -> Take:
    """`CLIP_SECONDS` of the steady noise that lies under everything else."""
    return _other_take(steady_noise(rng, _CLIP))


@dataclass(frozen=True)
class Tape:
    """Takes, end to end."""

    power: Frames
    speech: Mask

    @classmethod
    def join(cls, takes: Iterable[Take]) -> Self:
        powers, labels = zip(*takes, strict=True)
        return cls(np.concatenate(powers), np.concatenate(labels))


@dataclass(frozen=True)
class Scenes:
    """A batch. The first `talking` scenes have a talker in them."""

    log_mel: NDArray[np.float32]
    """(scenes, frames, BANDS)."""
    speech: NDArray[np.bool_]
    """(scenes, frames)."""
    talking: int
    sound_starts: NDArray[np.int64]
    """(scenes,): where on its tape each scene's other sound began."""


class Mixer:
    """Mixes scenes, and comes back to the sounds that were mistaken for speech."""

    def __init__(self, rng: Rng, speech: Tape, sounds: Tape, floors: Tape) -> None:
        self._rng, self._speech, self._sounds, self._floors = rng, speech, sounds, floors
        self._hard = rng.integers(len(sounds.power), size=4000)

    def remember(self, sound_starts: NDArray[np.int64]) -> None:
        """Have the sounds that begin at these places played more often."""
        self._hard[self._rng.integers(len(self._hard), size=len(sound_starts))] = sound_starts

    def mix(self, scenes: int, frames: int) -> Scenes:
        rng, talking = self._rng, scenes // 2
        starts = rng.integers(len(self._sounds.power), size=scenes)
        again = self._chance(scenes, 0.35) & (np.arange(scenes) >= talking)
        starts[again] = rng.choice(self._hard, again.sum()) + rng.integers(-20, 21, again.sum())

        rows = self._rows(rng.integers(len(self._speech.power), size=talking), frames)
        talks = self._cuts(talking, frames, 0.45)
        speech = np.zeros((scenes, frames), np.bool_)
        speech[:talking] = self._speech.speech.take(rows, mode="wrap") & talks

        # Other sounds lie under the talker or take turns with them; with no talker they are the subject.
        gain = self._cuts(scenes, frames, 0.25).astype(np.float32)
        under = self._gains(talking, -30, -4, 0.35)
        gain[:talking] = np.maximum(under, ~talks * self._gains(talking, -15, 5, 0.3))
        power = self._sounds.power.take(self._rows(starts, frames), axis=0, mode="wrap") * gain[..., None]
        power[:talking] += self._speech.power.take(rows, axis=0, mode="wrap") * talks[..., None]

        floor_starts = rng.integers(len(self._floors.power), size=scenes)
        floor = self._floors.power.take(floor_starts[:, None] + np.arange(frames), axis=0, mode="wrap")
        loud_floor, soft_floor = self._gains(scenes, -20, -4, 0.3), self._gains(scenes, -65, -20, 0.5)
        power += floor * (loud_floor + soft_floor)[..., None]
        power *= self._colours(scenes)[:, None]
        return Scenes(np.log(power + np.float32(1e-14)), speech, talking, starts)

    def _chance(self, count: int, probability: float) -> Mask:
        return self._rng.random(count) < probability

    def _gains(self, count: int, low_db: float, high_db: float, probability: float) -> Frames:
        """(count, 1) power gains, each zero unless it is drawn with `probability`."""
        gains = 10 ** (self._rng.uniform(low_db, high_db, count) / 10) * self._chance(count, probability)
        return np.asarray(gains[:, None], np.float32)

    def _rows(self, starts: NDArray[np.int64], frames: int) -> NDArray[np.int64]:
        """(scenes, frames) places on a tape, which some scenes play faster or slower."""
        tempo = np.exp(self._rng.uniform(-0.3, 0.3, len(starts)) * self._chance(len(starts), 0.3))
        return starts[:, None] + (np.arange(frames) * tempo[:, None]).astype(np.int64)

    def _cuts(self, count: int, frames: int, probability: float) -> Mask:
        """(count, frames), false where a source is muted: in one pause, or all around one short piece."""
        start = self._rng.integers(-20, frames, (count, 1))
        time = np.arange(frames) - start
        inside = (time >= 0) & (time < self._rng.integers(22, 90, (count, 1)))
        return np.asarray(
            (inside ^ self._chance(count, 0.6)[:, None]) | ~self._chance(count, probability)[:, None]
        )

    def _colours(self, count: int) -> Frames:
        """(count, BANDS) power gains of random microphones, some of them on a narrow line."""
        rng = self._rng
        ripples = np.cos(np.pi * np.arange(1, 7)[:, None] * np.linspace(0, 1, BANDS))
        gain_db: Curve = rng.normal(0, [5, 3, 2, 2, 1.5, 1.5], (count, 6)) @ ripples * rng.random((count, 1))
        high = np.where(
            self._chance(count, 0.7), rng.uniform(3200, 4000, count), rng.uniform(4000, 7500, count)
        )
        above = np.maximum(_BAND_HZ - high[:, None], 0) * rng.uniform(0.02, 0.15, (count, 1))
        gain_db -= np.minimum(above, rng.uniform(30, 90, (count, 1))) * self._chance(count, 0.3)[:, None]
        below = np.maximum(np.log2(rng.uniform(100, 450, (count, 1)) / _BAND_HZ), 0)
        gain_db -= below * rng.uniform(6, 36, (count, 1)) * self._chance(count, 0.25)[:, None]
        return np.asarray(10 ** (gain_db / 10), np.float32)
