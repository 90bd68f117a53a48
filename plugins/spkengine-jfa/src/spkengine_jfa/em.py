"""Learning V, U and D by expectation-maximisation."""

from collections.abc import Sequence

import numpy as np

from spkengine_jfa.factors import Floats, Sessions, Subspaces

_BATCH_SPEAKERS = 64
_FIRST_SPREAD = 0.25
_DIAGONAL_ITERATIONS = 50
_LEAST_DIAGONAL_SPEAKERS = 20
_RIDGE = 1e-3  # Keeps the update defined for a component that heard nothing.


def fit_subspaces(
    speakers: Sequence[Sessions], speaker_rank: int, channel_rank: int, iterations: int
) -> Subspaces:
    """V and U together, from a seeded random start."""
    ranks, components, size = (
        speaker_rank + channel_rank,
        speakers[0].counts.shape[1],
        speakers[0].sums.shape[1],
    )
    start = np.random.default_rng(0).standard_normal((ranks, size), np.float32) * (_FIRST_SPREAD / ranks**0.5)
    subspaces = Subspaces(start, speaker_rank, components)
    for _ in range(iterations):
        subspaces = Subspaces(_improved(subspaces, speakers), speaker_rank, components)
    return subspaces


def _improved(subspaces: Subspaces, speakers: Sequence[Sessions]) -> Floats:
    (ranks, size), rank, components = (
        subspaces.loadings.shape,
        subspaces.speaker_rank,
        speakers[0].counts.shape[1],
    )
    weighted, crossed = np.zeros((components, ranks * ranks)), np.zeros((ranks, size))
    per_speaker, per_session = np.zeros((2, ranks, ranks))
    for first in range(0, len(speakers), _BATCH_SPEAKERS):
        batch = speakers[first : first + _BATCH_SPEAKERS]
        posteriors = [subspaces.posterior(one) for one in batch]
        own = [posterior.second_moments() for posterior in posteriors]
        moments = np.concatenate(own)
        weighted += np.concatenate([one.counts for one in batch]).T @ moments.reshape(len(moments), -1)
        crossed += np.concatenate([one.means for one in posteriors]).T @ np.concatenate(
            [one.sums for one in batch]
        )
        per_speaker += sum(one[0] for one in own)
        per_session += moments.sum(axis=0)

    systems = weighted.reshape(components, ranks, ranks) + _RIDGE * np.eye(ranks)
    blocks = np.linalg.solve(systems, crossed.reshape(ranks, components, -1).swapaxes(0, 1))
    loadings = blocks.swapaxes(0, 1).reshape(ranks, size)
    # The minimum-divergence step makes y and x independent and standard normal, which plain EM does very slowly.
    per_session /= sum(len(one.counts) for one in speakers)
    leak = np.linalg.solve(per_session[:rank, :rank], per_session[:rank, rank:])
    voices = np.linalg.cholesky(per_speaker[:rank, :rank] / len(speakers))
    channels = np.linalg.cholesky(per_session[rank:, rank:] - per_session[rank:, :rank] @ leak)
    parts = voices.T @ (loadings[:rank] + leak @ loadings[rank:]), channels.T @ loadings[rank:]
    return np.vstack(parts).astype(np.float32)


def fit_diagonal(subspaces: Subspaces, speakers: Sequence[Sessions]) -> Floats:
    """D (C * F,), from what V and U leave unexplained.

    Give speakers whom V has not met: it fits its own so well that D would come out too small.
    """
    diagonal = np.full(subspaces.loadings.shape[1], _FIRST_SPREAD, np.float32)
    if len(speakers) < _LEAST_DIAGONAL_SPEAKERS:
        return diagonal  # That of MAP with relevance 16. From so few, EM would take most of D to zero.
    _, counts, left = map(np.array, zip(*map(subspaces.explain, speakers), strict=True))
    for _ in range(_DIAGONAL_ITERATIONS):
        variances = 1 / (1 + counts * diagonal**2)
        z = variances * diagonal * left
        moments = variances + z**2
        diagonal = (left * z).sum(axis=0) / ((counts * moments).sum(axis=0) + _RIDGE)
        diagonal *= np.sqrt(moments.mean(axis=0))
    return diagonal
