"""Telling the voices of a whole recording apart, in memory that hardly grows with it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import TICK, TICKS_PER_SECOND, Samples, Ticks
from spkengine.audio import quality
from spkengine.diarization.clustering import Labels, cluster
from spkengine.diarization.excerpts import Excerpt, Excerpts, excerpts_of
from spkengine.diarization.windows import built_in, long_survey
from spkengine.errors import ArgumentError
from spkengine.frontend.segments import LEAST_SECONDS, Segment, cut
from spkengine.jobs import parallel
from spkengine.plugin import Vad, Vectors, checked

SpeakerCount = int | range | tuple[int, int] | None
"""How many people speak: that many, any number in a range, or from the first to the second inclusive."""

LONGEST_PAUSE = 120
"""In ticks. A longer silence ends a turn, and is nobody's."""

_LONGEST_BREAK, _LOUD_DB = 250, 20
"""The ticks that a pause may last if it has a breath or a rustle, which is a sound within so much of the speech."""

_MOST_SPEAKERS = 200
_SNAP, _LEAST_PAUSE = 35, 8  # In ticks: a change moves so far to a pause of at least so long.


@dataclass(frozen=True)
class Voice:
    """One speaker: the start and the end of each of their turns in seconds, and a minute of them from all over."""

    turns: list[tuple[float, float]]
    speech: Callable[[], list[Segment]]


@dataclass(frozen=True)
class _Heard:
    """A stretch of a recording: its spoken ticks, the vectors of its windows, and the ticks of their middles."""

    excerpts: list[Excerpt]
    spoken: Ticks
    loud: Ticks
    """Those with some other sound."""
    vectors: Vectors
    middles: Ticks


def speaker_range(speakers: SpeakerCount) -> tuple[int, int | None]:
    if speakers is None:
        return 1, None
    if isinstance(speakers, range):
        ends: object = (min(speakers[0], speakers[-1]), max(speakers[0], speakers[-1])) if speakers else ()
    else:
        ends = speakers if isinstance(speakers, tuple | list) else (speakers, speakers)
    match ends:
        case (Integral() as fewest, Integral() as most) if 1 <= int(fewest) <= min(int(most), _MOST_SPEAKERS):
            return int(fewest), int(most)
    raise ArgumentError(
        f"speakers is a number from 1 to {_MOST_SPEAKERS}, or a range of such, not {speakers!r}"
    )


def diarize(blocks: Iterable[Samples], gate: Vad, speakers: SpeakerCount = None) -> list[Voice]:
    """In order of first speech. `gate` says what is speech."""
    bounds, excerpts = speaker_range(speakers), Excerpts()
    spoken, loud, middles = [], [], []

    def windows() -> Iterator[Vectors]:
        for heard in filter(None, parallel(partial(_hear, gate), _stretches(blocks))):
            for excerpt in heard.excerpts:
                excerpts.offer(excerpt)
            spoken.append(heard.spoken.astype(np.int32))
            loud.append(heard.loud.astype(np.int32))
            middles.append(heard.middles)
            yield heard.vectors

    if not len(by_window := cluster(windows(), *bounds)):
        return []
    ticks = np.concatenate(spoken)
    labels = _by_tick(ticks, np.concatenate(middles), by_window)
    turns: dict[int, list[tuple[float, float]]] = {}
    for label, start, end in _turns(ticks, labels, np.concatenate(loud)):
        turns.setdefault(label, []).append((start / TICKS_PER_SECOND, end / TICKS_PER_SECOND))
    return [Voice(own, partial(excerpts.of, ticks[labels == label])) for label, own in turns.items()]


def _stretches(blocks: Iterable[Samples]) -> Iterator[tuple[Samples, int]]:
    """Each with the tick at which it starts."""
    start = 0
    for samples in cut(blocks):
        yield samples.copy(), start  # A view would hold all that it was cut from while it waits.
        start += len(samples) // TICK


def _hear(gate: Vad, stretch: tuple[Samples, int]) -> _Heard | None:
    samples, start = stretch
    speech = checked.detect(gate, samples)
    segment = Segment.whole(samples, speech, start + np.arange(len(speech)))
    if (
        segment.speech_seconds < LEAST_SECONDS
        or not (features := built_in().extractor.features([segment])).utterances
    ):
        return None
    vectors, frames = long_survey(features.utterances[0])
    middles = features.times[0][frames]
    excerpts = excerpts_of(segment, start, vectors, middles)
    power = quality.tick_power(segment.samples)
    loud = ~speech & (power > power[speech].mean() / 10 ** (_LOUD_DB / 10))
    return _Heard(excerpts, start + np.flatnonzero(speech), start + np.flatnonzero(loud), vectors, middles)


def _by_tick(ticks: NDArray[np.integer], middles: Ticks, labels: Labels) -> NDArray[np.int16]:
    """Who speaks at each of the spoken `ticks`. People take over in pauses, so a change moves to any near it."""
    changes = np.flatnonzero(np.diff(labels))
    places = (ticks.searchsorted(middles[changes]) + ticks.searchsorted(middles[changes + 1]) + 1) // 2
    for index, place in enumerate(places.tolist()):
        first = max(place - _SNAP, 0)
        gaps = np.diff(ticks[first : place + _SNAP])
        if gaps.max(initial=0) > _LEAST_PAUSE:
            places[index] = first + gaps.argmax() + 1
    lengths = np.diff(np.maximum.accumulate(places), prepend=0, append=len(ticks))
    return np.repeat(labels[np.append(changes, -1)].astype(np.int16), lengths)


def _turns(
    ticks: NDArray[np.integer], labels: NDArray[np.int16], loud: NDArray[np.integer]
) -> Iterator[tuple[int, int, int]]:
    pauses = np.flatnonzero(np.diff(ticks) > LONGEST_PAUSE)
    before, after = ticks[pauses], ticks[pauses + 1]
    silent = after - before - (loud.searchsorted(after) - loud.searchsorted(before))
    ending = pauses[(silent > LONGEST_PAUSE) | (after - before > _LONGEST_BREAK)]
    breaks = np.union1d(ending, np.flatnonzero(np.diff(labels))) + 1
    firsts, lasts = np.append(0, breaks), np.append(breaks, len(ticks)) - 1
    starts, ends = ticks[firsts], ticks[lasts] + 1
    # A breath between two turns is shared out.
    shared = np.flatnonzero(starts[1:] - ends[:-1] <= LONGEST_PAUSE // 2)
    ends[shared] = starts[shared + 1] = (ends[shared] + starts[shared + 1]) // 2
    for label, start, end in zip(labels[firsts].tolist(), starts.tolist(), ends.tolist(), strict=True):
        if end - start >= LEAST_SECONDS * TICKS_PER_SECOND:
            yield label, start, end
