"""From windows to speakers: group too finely, follow the groups through time, and merge those alike."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.diarization.windows import HOP_SECONDS, beyond_chance, cosines, likeness, steadiness
from spkengine.jobs import checkpoint
from spkengine.plugin import Survey, Vectors, unit

Labels = NDArray[np.intp]
"""(windows,), numbered from 0 with none left out."""

Rounded = NDArray[np.int8]
"""(windows, dimensions): unit vectors times `_LEVELS`. As floats, hours of them would be most of the memory."""

_LEVELS, _BLOCK = 127, 4_096
_CHUNK = 1_200  # Five minutes of windows are grouped at a time, which keeps the work linear.
_GROUP_COSINE = 0.55
_SWITCH_COST, _LAST_SWITCH_COST = 1.4, 0.7
_LEAST_SECONDS, _LEAST_SHARE = (2, 10), 0.003  # Of a speaker. Long recordings have more odd sounds.
_APART = Survey.WINDOW // Survey.HOP  # Windows so far apart share no speech.
_REPEAT_COSINE, _COUNTED = 0.85, 200
_SIZE_RATIOS, _SIZE_ALLOWANCE = np.log([2.5, 30]), (0, 0.2)
_STEADINESS, _STEADINESS_DEMAND = (0.21, 0.39), (-0.08, 0.08)
_SURE_SECONDS, _SURE_EXCESS = (8, 30), (0.08, 0.15)
_ANY_EXCESS = -100


def cluster(pieces: Iterable[Vectors], fewest: int = 1, most: int | None = None) -> Labels:
    """Who speaks in each window of the `pieces`, which follow one another. There may be too little speech for `fewest`.

    Chunks are clustered as they fill, so that little is left to do once the last piece has come.
    """
    chunks, found = [], list[Labels]()
    for chunk in _chunks(pieces):
        chunks.append(np.rint(_LEVELS * chunk).astype(np.int8))
        if len(chunk) == _CHUNK or found:
            found.append(_settled(chunks[-1], _groups(chunk, fewest), fewest, None, _LEAST_SECONDS[0]))
    if not chunks:
        return np.zeros(0, np.intp)
    vectors = np.concatenate(chunks)
    chunks.clear()
    groups = _joined(vectors, found, fewest) if found else _groups(_floats(vectors), fewest)
    least_seconds = float(np.clip(_LEAST_SHARE * HOP_SECONDS * len(vectors), *_LEAST_SECONDS))
    labels = _settled(vectors, groups, fewest, most, least_seconds)
    # Now that the voices are known, shorter turns can be believed.
    return _with_brief_speakers(
        vectors, _followed(vectors, _sums(vectors, labels), _LAST_SWITCH_COST), fewest
    )


def _chunks(pieces: Iterable[Vectors]) -> Iterator[Vectors]:
    """The last has up to half as much again, so that it is not too short to cluster."""
    held: list[Vectors] = []
    for piece in pieces:
        held.append(piece)
        while sum(map(len, held)) > 1.5 * _CHUNK:
            chunk, *held = np.split(np.concatenate(held), [_CHUNK])
            yield chunk
    if held:
        yield np.concatenate(held)


class _Clusters:
    """The `sums` of each one's windows, its `seconds` of speech, and how far each pair are one person."""

    def __init__(self, vectors: Rounded, labels: Labels, seconds: NDArray[np.float64]) -> None:
        self._labels, self.sums, self.seconds = labels, _sums(vectors, labels), seconds
        self._lesser, sizes = np.minimum.outer(seconds, seconds), np.bincount(labels)
        self._excess = beyond_chance(likeness(self.sums, seconds), self._lesser)
        # The parts of a steady voice differ less by chance.
        steady = steadiness(np.divide(self.sums, sizes[:, None], dtype=np.float32), seconds)
        self._excess -= np.interp(steady, _STEADINESS, _STEADINESS_DEMAND)
        # The more that somebody says, the stranger their strangest moments are.
        self._excess += np.interp(np.abs(np.log(sizes[:, None] / sizes)), _SIZE_RATIOS, _SIZE_ALLOWANCE)
        np.fill_diagonal(self._excess, -np.inf)

    def merged(self, most_pairs: int, least_excess: float | NDArray[np.float64] = 0) -> Labels | None:
        """The labels once those pairs are one that are each other's nearest, and alike enough. None if none are."""
        into, excess = np.arange(len(self.sums)), self._excess - least_excess
        nearest, best = excess.argmax(axis=1), excess.max(axis=1)
        firsts = np.flatnonzero((nearest[nearest] == into) & (into < nearest) & (best > 0))
        firsts = firsts[np.argsort(-best[firsts], kind="stable")][: max(most_pairs, 0)]
        into[nearest[firsts]] = firsts
        return _renumbered(into)[self._labels] if len(firsts) else None

    def surely_merged(self, most_pairs: int) -> Labels | None:
        return self.merged(most_pairs, np.interp(self._lesser, _SURE_SECONDS, _SURE_EXCESS))


def _groups(vectors: Vectors, fewest: int) -> Vectors:
    """The sum of each group, of which there are more than there are speakers."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    longer = unit(vectors[:-2:2] + vectors[1:-1:2] + vectors[2::2])
    if len(longer) < 3:
        return np.asarray(vectors.sum(axis=0, keepdims=True))
    tree = linkage((1 - squareform(cosines(longer, longer), checks=False)).clip(0), "average")
    labels = fcluster(tree, 1 - _GROUP_COSINE, "distance") - 1
    if labels.max() + 1 < 2 * fewest:
        labels = fcluster(tree, 2 * fewest, "maxclust") - 1
    sizes = np.bincount(labels)
    largest = np.argsort(-sizes, kind="stable")[: max(2 * fewest, int((sizes > 1).sum()))]
    return _sums(longer, labels, 1)[largest]


def _joined(vectors: Rounded, chunks: list[Labels], fewest: int) -> Vectors:
    """The sum of each chunk's speakers, with those of the other chunks who are surely the same."""
    firsts = np.cumsum([0, *(one.max() + 1 for one in chunks)])
    labels = np.concatenate([first + one for first, one in zip(firsts, chunks, strict=False)])
    while True:
        checkpoint()
        found = _Clusters(vectors, labels, _seconds(labels))
        if (merged := found.surely_merged(len(found.sums) - fewest)) is None:
            return found.sums
        labels = merged


def _settled(vectors: Rounded, sums: Vectors, fewest: int, most: int | None, least_seconds: float) -> Labels:
    """Not even for `fewest` is a voice left in two that is surely one: those who are missing may hardly speak."""
    while True:
        checkpoint()
        labels = _followed(vectors, sums, _SWITCH_COST)
        spare = int(labels.max()) + 1 - fewest
        # What merges by its whole seconds would merge by its distinct ones too, which cost far more to count.
        if (merged := _Clusters(vectors, labels, _seconds(labels)).merged(spare)) is None:
            found = _Clusters(vectors, labels, _distinct_seconds(vectors, labels))
            merged = found.merged(spare) if spare > 0 else found.surely_merged(1)
            enough = np.minimum(_seconds(labels) / least_seconds, found.seconds / _LEAST_SECONDS[0])
            if merged is None and spare > 0 and enough.min() < 1:
                sums = np.delete(found.sums, enough.argmin(), axis=0)
                continue
            if merged is None and most and len(found.sums) > most:
                merged = found.merged(1, _ANY_EXCESS)
        if merged is None:
            return labels
        sums = _sums(vectors, merged)


def _followed(vectors: Rounded, sums: Vectors, switch_cost: float) -> Labels:
    """The likeliest way through the groups. Those that it does not pass are gone."""
    return _renumbered(kernels.best_path(_fits(vectors, sums), switch_cost=switch_cost))


def _with_brief_speakers(vectors: Rounded, labels: Labels, fewest: int) -> Labels:
    """Each of `fewest` who was not found gets the second of speech that is least like its speaker."""
    if labels.max() + 1 >= fewest or len(vectors) < 2 * _APART:
        return labels
    own = _fits(vectors, _sums(vectors, labels))[np.arange(len(labels)), labels]
    fits = np.convolve(own, np.ones(_APART), "valid")
    while labels.max() + 1 < fewest and np.isfinite(fits[start := int(fits.argmin())]):
        labels[start : start + _APART] = labels.max() + 1
        fits[max(start - _APART + 1, 0) : start + _APART] = np.inf
        labels = _renumbered(labels)
    return labels


def _seconds(labels: Labels) -> NDArray[np.float64]:
    return np.bincount(labels) * np.float64(HOP_SECONDS)


def _distinct_seconds(vectors: Rounded, labels: Labels) -> NDArray[np.float64]:
    """How much each cluster tells of its voice, up to plenty.

    A sound that comes again, as a jingle, a loop or "mm-hm" does, tells nothing new. Were it counted each time, a few
    odd syllables would pass for a well-known voice.
    """

    def count(own: NDArray[np.intp]) -> int:
        if len(own) > _COUNTED:  # At random, since a stride could keep step with a loop.
            own = np.random.default_rng(0).choice(own, _COUNTED, replace=False)
        heard = _floats(vectors[own])
        repeats = (cosines(heard, heard) > _REPEAT_COSINE) & (own[:, None] >= own + _APART)
        return int(np.count_nonzero(~repeats.any(axis=1)))

    members = np.split(labels.argsort(kind="stable"), np.bincount(labels).cumsum()[:-1])
    return HOP_SECONDS * np.array(list(map(count, members)), np.float64)


def _floats(vectors: Rounded) -> Vectors:
    return np.asarray(np.divide(vectors, _LEVELS, dtype=np.float32))


def _fits(vectors: Rounded, sums: Vectors) -> Vectors:
    """The cosine of each window with each group."""
    blocks = np.split(vectors, range(_BLOCK, len(vectors), _BLOCK))
    return np.vstack([cosines(_floats(block), unit(sums)) for block in blocks])


def _sums(vectors: Rounded | Vectors, labels: Labels, levels: int = _LEVELS) -> Vectors:
    from scipy.sparse import csc_array

    members = csc_array((np.full(len(labels), 1 / levels, np.float32), labels, np.arange(len(labels) + 1)))
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(labels), _BLOCK))
    return np.asarray(sum(members[:, block] @ vectors[block] for block in blocks))


def _renumbered(labels: NDArray[np.integer]) -> Labels:
    return np.unique(labels, return_inverse=True)[1]
