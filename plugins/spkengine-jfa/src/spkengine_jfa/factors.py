"""The model M = m + Vy + Dz + Ux of Kenny et al. (2008), and the factors that it finds in speech.

M is the supervector of one session: the means of C components in F dimensions, end to end. The speaker's
y and z and the session's x are standard normal. All is in the UBM's units, so m is 0 and variances are 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Sessions:
    """One speaker's statistics: `counts` (sessions, C) and first-order `sums` (sessions, C * F)."""

    counts: Floats
    sums: Floats


@dataclass(frozen=True)
class Posterior:
    """What sessions tell of y and of each x, in the terms from which the covariance follows."""

    means: Floats
    """(sessions, ranks): y, which they share, and then the session's own x."""
    speaker_covariance: Floats
    """Of y."""
    channel_covariances: Floats
    """Of each x, if y were known."""
    coupling: Floats
    """(sessions, channel rank, speaker rank): how far x falls as y rises."""

    def second_moments(self) -> Floats:
        """The expected outer product of each row of factors: (sessions, ranks, ranks)."""
        rank = len(self.speaker_covariance)
        cross = self.coupling @ self.speaker_covariance
        moments = self.means[:, :, None] * self.means[:, None, :]
        moments[:, :rank, :rank] += self.speaker_covariance
        moments[:, rank:, :rank] -= cross
        moments[:, :rank, rank:] -= cross.mT
        moments[:, rank:, rank:] += self.channel_covariances + cross @ self.coupling.mT
        return moments


class Subspaces:
    """`loadings` (ranks, C * F) has the `speaker_rank` eigenvoices of V, and then the eigenchannels of U."""

    def __init__(self, loadings: Floats, speaker_rank: int, components: int) -> None:
        self.loadings, self.speaker_rank = loadings, speaker_rank
        blocks = loadings.reshape(len(loadings), components, -1).swapaxes(0, 1)
        self._precision = kernels.Dense((blocks @ blocks.mT).reshape(components, -1))
        self._project = kernels.Dense(loadings.T)
        self._expand = kernels.Dense(loadings)

    def posterior(self, sessions: Sessions) -> Posterior:
        """The exact posterior where D is 0. Each x is integrated out, so the cost is linear in the sessions."""
        rank, ranks = self.speaker_rank, len(self.loadings)
        precisions = self._precision(sessions.counts).reshape(-1, ranks, ranks)
        evidence = self._project(sessions.sums)[:, :, None]
        between = precisions[:, rank:, :rank]
        covariances = np.linalg.inv(precisions[:, rank:, rank:] + np.eye(ranks - rank, dtype=np.float32))
        coupling, alone = covariances @ between, covariances @ evidence[:, rank:]
        precision = (precisions[:, :rank, :rank] - between.mT @ coupling).sum(axis=0)
        covariance = np.linalg.inv(precision + np.eye(rank, dtype=np.float32))
        y = covariance @ (evidence[:, :rank] - between.mT @ alone).sum(axis=0)
        means = np.hstack([np.tile(y.T, (len(alone), 1)), (alone - coupling @ y)[:, :, 0]])
        return Posterior(means, covariance, covariances, coupling)

    def explain(self, sessions: Sessions) -> tuple[Floats, Floats, Floats]:
        """y, and the counts and sums (C * F,) that are left for Dz once Vy and each Ux are taken out."""
        factors = self.posterior(sessions).means
        counts = np.repeat(sessions.counts, sessions.sums.shape[1] // sessions.counts.shape[1], axis=1)
        left = sessions.sums - counts * self._expand(factors)
        return factors[0, : self.speaker_rank], counts.sum(axis=0), left.sum(axis=0)


def speaker_factors(subspaces: Subspaces, diagonal: Floats, sessions: Sessions) -> tuple[Floats, Floats]:
    """y and z: where the speaker's means lie, whatever the channels."""
    y, counts, left = subspaces.explain(sessions)
    return y, left * diagonal / (1 + counts * diagonal**2)
