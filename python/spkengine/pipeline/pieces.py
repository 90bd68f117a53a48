"""Recordings of any length, as pieces of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICK, TICKS_PER_SECOND, Mask, Samples
from spkengine.audio import quality
from spkengine.jobs import checkpoint
from spkengine.pipeline.bands import Band
from spkengine.plugin.masks import widen

T = TypeVar("T")

LONGEST_PIECE = 40 * SAMPLE_RATE
_CUT_FROM, _CUT_TO = 20 * SAMPLE_RATE, 30 * SAMPLE_RATE
_MARGIN_TICKS = TICKS_PER_SECOND // 2


@dataclass(frozen=True, eq=False)
class Piece:
    """At most 40 s of speech with the edges of its pauses, at 16 kHz and with its peak at 1."""

    samples: Samples
    speech: Mask

    @classmethod
    def around(cls, samples: Samples, speech: Mask) -> Self:
        """Keep what lies within half a second of speech, of which there must be some."""
        near = widen(speech, _MARGIN_TICKS, _MARGIN_TICKS)
        if not near.all():
            samples, speech = samples[: len(near) * TICK].reshape(-1, TICK)[near].ravel(), speech[near]
        return cls.whole(samples, speech)

    @classmethod
    def whole(cls, samples: Samples, speech: Mask) -> Self:
        return cls(samples / np.float32(max(kernels.peak_and_mean(samples)[0], 1e-30)), speech)

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    @cached_property
    def speech_seconds(self) -> float:
        return int(np.count_nonzero(self.speech)) / TICKS_PER_SECOND

    @cached_property
    def narrowband(self) -> bool:
        return quality.is_narrowband(self.samples, self.speech)

    @cached_property
    def snr_db(self) -> float:
        return quality.snr_db(self.samples, self.speech)


def speech_seconds(pieces: Iterable[Piece]) -> float:
    return round(sum(piece.speech_seconds for piece in pieces), 2)


def mean_over(pieces: Sequence[Piece], measure: Callable[[Piece], float]) -> float:
    """The mean of `measure`, with each piece counting by its speech."""
    return sum(measure(piece) * piece.speech_seconds for piece in pieces) / (speech_seconds(pieces) or 1)


def band_of(pieces: Sequence[Piece]) -> Band:
    return "narrow" if mean_over(pieces, lambda piece: piece.narrowband) > 0.5 else "wide"


def split(pieces: Sequence[Piece], seconds: float) -> tuple[list[Piece], list[Piece]]:
    """The first `seconds` of speech in `pieces`, and the rest."""
    ticks = round(seconds * TICKS_PER_SECOND)
    for index, piece in enumerate(pieces):
        spoken = np.flatnonzero(piece.speech)
        if len(spoken) > ticks:
            end = int(spoken[ticks]) if ticks else 0
            head = [Piece(piece.samples[: end * TICK], piece.speech[:end])] if ticks else []
            tail = Piece(piece.samples[end * TICK :], piece.speech[end:])
            return [*pieces[:index], *head], [tail, *pieces[index + 1 :]]
        ticks -= len(spoken)
    return list(pieces), []


def opening(pieces: Sequence[Piece], seconds: float) -> list[Piece]:
    return split(pieces, seconds)[0]


def cut(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Regroup blocks into stretches of at most 40 s, each ending at a quiet tick and freed of any DC offset."""
    held: list[Samples] = []
    length = 0
    for block in blocks:
        checkpoint()
        held.append(block)
        length += len(block)
        while length > LONGEST_PIECE:
            joined = np.concatenate(held)
            end = _CUT_FROM + TICK * (
                5 + int(quality.tick_power(joined[_CUT_FROM:_CUT_TO], ticks=10).argmin())
            )
            yield _centred(joined[:end])
            held, length = [joined[end:]], length - end
    if length:
        yield _centred(np.concatenate(held))


def _centred(samples: Samples) -> Samples:
    """In place, since fresh memory costs more than the sum."""
    samples -= np.float32(kernels.peak_and_mean(samples)[1])
    return samples


def spread(items: Iterable[T], seconds: Callable[[T], float], limit: float) -> list[T]:
    """All `items` if they fit in `limit` seconds, else every second, fourth... one, holding no more than that."""
    kept: list[T] = []
    stride, total = 1, 0.0
    for index, item in enumerate(items):
        if index % stride == 0:
            kept.append(item)
            total += seconds(item)
        while total > limit and len(kept) > 1:
            kept, stride = kept[::2], stride * 2
            total = sum(map(seconds, kept))
    return kept
