"""Recordings of any length, as segments of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICK, TICKS_PER_SECOND, Mask, Samples, Ticks
from spkengine.audio import quality
from spkengine.jobs import checkpoint
from spkengine.lazy import lazy
from spkengine.plugin.masks import widen

T = TypeVar("T")

LEAST_SECONDS = 0.2
"""Less speech than this is never scored or enrolled."""

PROBE_SECONDS, ENROLL_SECONDS = 60, 300
"""The most audio that one score, and one voiceprint, is made from. Of more, segments are taken from all over."""

LONGEST_SEGMENT = 40 * SAMPLE_RATE
_CUT_FROM, _CUT_TO = 20 * SAMPLE_RATE, 30 * SAMPLE_RATE
_MARGIN_TICKS = TICKS_PER_SECOND // 2


@dataclass(frozen=True, eq=False)
class Segment:
    """At most 40 s of speech with the edges of its pauses, at 16 kHz and with its peak at 1."""

    samples: Samples
    speech: Mask
    times: Ticks | None = None
    """Where each tick lies in its recording, if that is known."""

    @classmethod
    def around(cls, samples: Samples, speech: Mask, start: int = 0) -> Self:
        """Keep what lies within half a second of speech, of which there must be some. It begins at the tick `start`."""
        near = widen(speech, _MARGIN_TICKS, _MARGIN_TICKS)
        if not near.all():
            samples, speech = samples[: len(near) * TICK].reshape(-1, TICK)[near].ravel(), speech[near]
        return cls.whole(samples, speech, start + np.flatnonzero(near))

    @classmethod
    def whole(cls, samples: Samples, speech: Mask, times: Ticks | None = None) -> Self:
        return cls(samples / np.float32(max(kernels.peak_and_mean(samples)[0], 1e-30)), speech, times)

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    @lazy
    def speech_seconds(self) -> float:
        return int(np.count_nonzero(self.speech)) / TICKS_PER_SECOND

    @lazy
    def narrowband(self) -> bool:
        return quality.is_narrowband(self.samples, self.speech)

    @lazy
    def snr_db(self) -> float:
        return quality.snr_db(self.samples, self.speech)


def speech_seconds(segments: Iterable[Segment]) -> float:
    return round(sum(segment.speech_seconds for segment in segments), 2)


def mean_over(segments: Sequence[Segment], measure: Callable[[Segment], float]) -> float:
    """The mean of `measure`, with each segment counting by its speech."""
    return sum(measure(segment) * segment.speech_seconds for segment in segments) / (
        speech_seconds(segments) or 1
    )


def is_narrowband(segments: Sequence[Segment]) -> bool:
    return mean_over(segments, lambda segment: segment.narrowband) > 0.5


def split(segments: Sequence[Segment], seconds: float) -> tuple[list[Segment], list[Segment]]:
    """The first `seconds` of speech in `segments`, and the rest."""
    ticks = round(seconds * TICKS_PER_SECOND)
    for index, segment in enumerate(segments):
        spoken = np.flatnonzero(segment.speech)
        if len(spoken) > ticks:
            end = int(spoken[ticks]) if ticks else 0
            head = [Segment(segment.samples[: end * TICK], segment.speech[:end])] if ticks else []
            tail = Segment(segment.samples[end * TICK :], segment.speech[end:])
            return [*segments[:index], *head], [tail, *segments[index + 1 :]]
        ticks -= len(spoken)
    return list(segments), []


def opening(segments: Sequence[Segment], seconds: float) -> list[Segment]:
    return split(segments, seconds)[0]


def joined(segments: Sequence[Segment]) -> Segment:
    """All `segments` end to end, to take excerpts from. It may be longer than a plugin is given."""
    samples = np.concatenate([segment.samples[: len(segment.speech) * TICK] for segment in segments])
    return Segment(samples, np.concatenate([segment.speech for segment in segments]))


def excerpt(segment: Segment, start: float, seconds: float) -> Segment:
    """At most `seconds` of net speech with its pauses, after the first `start` seconds of it."""
    skipped, count = round(start * TICKS_PER_SECOND), round(seconds * TICKS_PER_SECOND)
    spoken = np.flatnonzero(segment.speech)[skipped : skipped + count]
    first = spoken[0] if len(spoken) else 0
    last = min(spoken[-1] + 1, first + LONGEST_SEGMENT // TICK) if len(spoken) else 0
    return Segment(segment.samples[first * TICK : last * TICK], segment.speech[first:last])


def cut(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Regroup blocks into stretches of at most 40 s, each ending at a quiet tick and freed of any DC offset."""
    held: list[Samples] = []
    length = 0
    for block in blocks:
        checkpoint()
        held.append(block)
        length += len(block)
        while length > LONGEST_SEGMENT:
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


def bounded(segments: Iterable[Segment], seconds: float = ENROLL_SECONDS) -> list[Segment]:
    return spread(segments, lambda segment: segment.seconds, seconds)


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
