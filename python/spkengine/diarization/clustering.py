"""From windows to speakers: group too finely, follow the groups through time, and merge those alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.diarization.windows import HOP_SECONDS, beyond_chance, likeness
from spkengine.jobs import checkpoint
from spkengine.plugin import Vectors, unit

Labels = NDArray[np.intp]
"""(windows,), numbered from 0."""

_CHUNK = 1_200  # Five minutes of windows are grouped at a time, which keeps the work linear.
_GROUP_COSINE = 0.55
_SWITCH_COST = 1
_LEAST_SECONDS, _LEAST_SHARE = (2, 10), 0.003  # Of a speaker. Long recordings have more odd sounds.


def cluster(vectors: Vectors, fewest: int = 1, most: int | None = None) -> Labels:
    """Who speaks in each of the windows, which follow one another. There may be too little speech for `fewest`."""
    least_seconds = float(np.clip(_LEAST_SHARE * HOP_SECONDS * len(vectors), *_LEAST_SECONDS))
    chunks = np.array_split(vectors, max(round(len(vectors) / _CHUNK), 1))
    if len(chunks) == 1:
        return _settled(vectors, _groups(vectors, fewest), fewest, most, least_seconds)
    found = [
        _totals(one, _settled(one, _groups(one, fewest), fewest, None, _LEAST_SECONDS[0])) for one in chunks
    ]
    sums, seconds = (np.concatenate(column) for column in zip(*found, strict=True))
    while len(sums) > fewest and (pair := _alike(sums, seconds, False)):
        sums, seconds = _merged(sums, pair), _merged(seconds, pair)
    return _settled(vectors, _largest(sums, seconds, fewest, least_seconds), fewest, most, least_seconds)


def _groups(vectors: Vectors, fewest: int) -> Vectors:
    """The sum of each group, of which there are more than there are speakers."""
    from scipy.cluster.hierarchy import fcluster, linkage

    longer = unit(vectors[:-2:2] + vectors[1:-1:2] + vectors[2::2])
    if len(longer) < 3:
        return np.asarray(vectors.sum(axis=0, keepdims=True))
    tree = linkage(longer, "average", "cosine")
    labels = fcluster(tree, 1 - _GROUP_COSINE, "distance")
    if labels.max() < 2 * fewest:
        labels = fcluster(tree, 2 * fewest, "maxclust")
    sums, seconds = _totals(longer, labels - 1)
    return _largest(sums, seconds, 2 * fewest, 2 * HOP_SECONDS)


def _largest(sums: Vectors, seconds: NDArray[np.float64], fewest: int, least_seconds: float) -> Vectors:
    return sums[np.argsort(-seconds, kind="stable")[: max(fewest, int((seconds >= least_seconds).sum()))]]


def _settled(vectors: Vectors, sums: Vectors, fewest: int, most: int | None, least_seconds: float) -> Labels:
    while True:
        checkpoint()
        labels = _followed(vectors, _totals(vectors, _followed(vectors, sums, fewest))[0], fewest)
        sums, seconds = _totals(vectors, labels)
        if len(sums) <= fewest:
            return labels
        too_many = most is not None and len(sums) > most
        if pair := _alike(sums, seconds, too_many and seconds.min() >= least_seconds):
            sums = _merged(sums, pair)
        elif seconds.min() < least_seconds:
            sums = np.delete(sums, seconds.argmin(), axis=0)
        else:
            return labels


def _followed(vectors: Vectors, sums: Vectors, fewest: int) -> Labels:
    """The likeliest way through the groups. As many as were asked for are kept, however briefly they speak."""
    fits = kernels.Dense(unit(sums).T)(vectors)
    for cost in _SWITCH_COST, _SWITCH_COST / 8:
        kept, labels = np.unique(kernels.best_path(fits, switch_cost=cost), return_inverse=True)
        if len(kept) >= min(fewest, len(sums)):
            break
    return labels


def _totals(vectors: Vectors, labels: Labels) -> tuple[Vectors, NDArray[np.float64]]:
    sums = np.array([vectors[labels == label].sum(axis=0) for label in range(labels.max() + 1)])
    return sums, np.bincount(labels) * np.float64(HOP_SECONDS)


def _alike(sums: Vectors, seconds: NDArray[np.float64], anyway: bool) -> tuple[int, int] | None:
    """The two that are most alike, if they are one person or are to be merged `anyway`."""
    excess = beyond_chance(likeness(sums, seconds), np.minimum.outer(seconds, seconds))
    np.fill_diagonal(excess, -np.inf)
    first, second = divmod(int(excess.argmax()), len(excess))
    return (first, second) if anyway or excess[first, second] > 0 else None


def _merged(values: NDArray[Any], pair: tuple[int, int]) -> NDArray[Any]:
    values[pair[0]] += values[pair[1]]
    return np.delete(values, pair[1], axis=0)
