"""Telling that speech is a copy of a recording, and not the same person speaking again.

A fingerprint has 32 bits for each tick of speech: whether the step in level from one narrow band to the next has grown
or shrunk over 40 ms (Haitsma and Kalker, 2002). Gain and colour cancel out of that, and a codec flips few of the bits,
whereas nobody moves their pitch in just the same way twice.
"""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICK, Mask, Samples
from spkengine.engine.engine import Engine
from spkengine.frontend.segments import PROBE_SECONDS, Segment, bounded
from spkengine.store import SpeakerRow, Store

Words = NDArray[np.uint32]
"""(ticks,), with 0 where nobody speaks."""

COPIED_SHARE = 0.4
"""Speech of which this much was heard before is a copy."""

_FRAME_TICKS, _LAG_TICKS, _LOW_HZ, _HIGH_HZ = 10, 4, 150, 2_000
# Over half a second, unrelated speech differs in half its bits, and one person's same word in over a quarter.
_WINDOW_TICKS, _MOST_WRONG_BITS = 50, 8
_MOST_PIECES, _MOST_MISSES = 200, 4
_MOST_MATCHES = 1 << 17  # Of half words. It bounds the work on a sound that repeats itself.
_KEYS = 128
_REMEMBERED_PEOPLE = 256


@dataclass(frozen=True, eq=False)
class Fingerprint:
    words: Words
    keys: Words
    """The words that a copy is the most likely to keep whole, best first, for an index."""

    @classmethod
    def of(cls, segments: Iterable[Segment]) -> "Fingerprint":
        changes = np.vstack([np.zeros((0, 32), np.float32), *map(_changes, segments)])
        words = np.packbits(changes > 0, axis=1).view("<u4")[:, 0]
        keys = words[np.argsort(-np.log(np.abs(changes) + 0.02).sum(axis=1))[:_KEYS]]
        return cls(words, keys[keys > 0])

    def share_in(self, earlier: Sequence[Words]) -> float:
        """How much of this speech is in those recordings, in one piece or in several."""
        ticks = np.flatnonzero(self.words)
        if not (earlier and len(ticks)):
            return 0
        gap = np.zeros(len(self.words), np.uint32)
        own, others, found = (
            self.words[ticks],
            np.concatenate([gap, *earlier, gap]),
            np.zeros(len(ticks), bool),
        )
        (rows, places), misses = _equal_halves(own, others), 0
        shifts = places - ticks[rows]
        # Each match is a vote for a shift, until its tick is accounted for: a copy may be looped or rearranged.
        for _ in range(_MOST_PIECES):
            if not len(shifts) or misses == _MOST_MISSES:
                break
            values, votes = np.unique(shifts, return_counts=True)
            alike = _alike(own, others[ticks + (best := values[votes.argmax()])])
            misses += not (alike & ~found).any()
            found |= alike
            left = (shifts != best) & ~found[rows]
            rows, shifts = rows[left], shifts[left]
        return float(found.mean())


def fingerprint(engine: Engine, blocks: Iterable[Samples], seconds: float = PROBE_SECONDS) -> Fingerprint:
    """Of the speech that `engine` would judge in mono `blocks` at 16 kHz."""
    return Fingerprint.of(bounded(engine._cache.model().extractor.segments(blocks), seconds))


def was_enrolled(engine: Engine, name: str, samples: Samples, heard: Fingerprint) -> bool:
    """Whether `name` was enrolled from this recording. Where no speech was kept, only the very samples are known."""
    store, digest = engine._store, hashlib.sha256(samples.data).digest()
    person = store.get(name)
    same = any(digest in clip.digests for clip in store.clips(person))
    return same or heard.share_in([_kept(store, person)]) >= COPIED_SHARE


@lru_cache(_REMEMBERED_PEOPLE)
def _kept(store: Store, person: SpeakerRow) -> Words:
    """The row changes with the person's clips."""
    each = (store.speech(person, [clip], math.inf).values() for clip in store.clips(person))
    return np.concatenate([Fingerprint.of(segments).words for segments in each])


def _changes(segment: Segment) -> NDArray[np.float32]:
    """(ticks, 32), and 0 where nobody speaks."""
    span = _FRAME_TICKS + _LAG_TICKS
    levels = kernels.fbank(
        np.pad(segment.samples, span // 2 * TICK),
        SAMPLE_RATE,
        frame_ms=10 * _FRAME_TICKS,
        shift_ms=10,
        window="hann",
        filters=33,
        low_hz=_LOW_HZ,
        high_hz=_HIGH_HZ,
    )
    steps = np.diff(levels, axis=1)
    changes = (steps[_LAG_TICKS:] - steps[:-_LAG_TICKS])[: len(segment.speech)]
    spoken: NDArray[np.float32] = changes * segment.speech[: len(changes), None]
    return spoken


def _equal_halves(own: Words, others: Words) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places in each of all pairs of words with an equal half. A poor codec leaves hardly a word whole."""
    rows, places, spoken = [], [], np.flatnonzero(others)
    for bit in (0, 16):
        ours, theirs = ((words >> bit).astype(np.uint16) for words in (own, others[spoken]))
        counts = np.bincount(ours, minlength=1 << 16)[theirs]
        matched = np.flatnonzero(counts)
        matched = matched[:: 1 + counts.sum() // _MOST_MATCHES]
        order, many = np.argsort(ours), counts[matched]
        first = ours[order].searchsorted(theirs[matched]) - (many.cumsum() - many)
        rows.append(order[first.repeat(many) + np.arange(many.sum())])
        places.append(spoken[matched].repeat(many))
    return np.concatenate(rows), np.concatenate(places)


def _alike(own: Words, others: Words) -> Mask:
    """The ticks that are in any window with few wrong bits."""
    wrong = np.where(others, np.bitwise_count(own ^ others), 16)
    window = np.ones(min(_WINDOW_TICKS, len(own)))
    close = np.convolve(wrong, window, "valid") < _MOST_WRONG_BITS * len(window)
    return np.convolve(close, window) > 0
