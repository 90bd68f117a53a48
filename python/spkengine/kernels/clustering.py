"""k-means and Linde-Buzo-Gray codebooks."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from spkengine import _native
from spkengine.kernels.arguments import Floats, matrix, real, stop, whole
from spkengine.kernels.runtime import instruction_set

Init: TypeAlias = Literal["k-means++", "k-means||", "random"] | ArrayLike


@dataclass(frozen=True, eq=False)
class Clustering:
    """Centroids, and how well they fit the frames that they came from."""

    centroids: Floats
    """(clusters, dims)."""
    inertia: float
    """The sum of squared distances from each frame to the centroid of the cluster it was last put in.

    Until k-means has converged, some frames lie a little nearer to another centroid.
    """
    iterations: int
    """The iterations that were run."""


def start(init: Init) -> str | Floats:
    return init if isinstance(init, str) else matrix("init", init)


def kmeans(
    frames: ArrayLike,
    clusters: int,
    *,
    iterations: int = 100,
    init: Init = "k-means++",
    tolerance: float = 1e-4,
    seed: int = 0,
) -> Clustering:
    """Lloyd's k-means of `frames` (frames, dims), from a named start or from centroids (clusters, dims).

    It ends early when no centroid moves, or an iteration gains less than the share `tolerance` of the
    inertia. It needs as many frames as clusters; if fewer are distinct, some centroids repeat.
    """
    data, size = matrix("frames", frames), whole("clusters", clusters)
    options = start(init), stop(iterations, tolerance), whole("seed", seed)
    return Clustering(*_native.kmeans(instruction_set(), data, size, *options))


def lbg(
    frames: ArrayLike, clusters: int, *, epsilon: float = 0.01, iterations: int = 20, tolerance: float = 1e-3
) -> Clustering:
    """A Linde-Buzo-Gray codebook: split each centroid x into x(1 ± epsilon), refine, and repeat.

    `iterations` and `tolerance` bound each refinement, as in `kmeans`. If `clusters` is no power of two,
    the last round splits the centroids with the most distortion.
    """
    data, size = matrix("frames", frames), whole("clusters", clusters)
    return Clustering(
        *_native.lbg(instruction_set(), data, size, real("epsilon", epsilon), stop(iterations, tolerance))
    )
