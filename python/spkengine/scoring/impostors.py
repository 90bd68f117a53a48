"""Trials of one enrolled person against others, which show how alike the people in a store are."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Scores
from spkengine.scoring.correction import Correction, fit_correction, stretched
from spkengine.scoring.gallery import Gallery, Probe

TRIAL = np.dtype([("id", "<i8"), ("score", "<f4"), ("among", "<f4")])
Trials = NDArray[np.void]
"""(trials,) of `TRIAL`: whom a person's speech was tried against, and its score before any correction.

`among` is 0 for a trial that was drawn at random. The others are the person's highest, and share between them the
number of people that they were the highest of, so that it falls in proportion as people are removed.
"""

MOST_PROBES = 128
"""The people whose trials a store keeps."""

SAMPLE_SECONDS = 4
"""The speech that stands for a person whose voiceprint cannot be a probe."""

_DRAWN, _HIGHEST = 32, 8


def impostor_trials(gallery: Gallery, probe: Probe, own: int | None) -> Trials:
    """Those to keep of one person, whose `own` id may be in `gallery`."""
    rng = np.random.default_rng([len(gallery), own or 0])
    if gallery.index(probe.model):
        # All are drawn from one block, and only they are calibrated.
        block = gallery.locate(int(rng.integers(len(gallery))))[0]
        part = Gallery([block[rng.choice(len(block), min(_DRAWN, len(block)), replace=False)]])
        drawn = _trials(part.ids, part.uncorrected(probe)[0], own)
        places, scores = gallery.best(probe, _HIGHEST + 1)
        ids = [block.ids[row] for block, row in map(gallery.locate, places.tolist())]
        highest = _trials(np.array(ids), scores, own)
    else:
        drawn = highest = _trials(gallery.ids, gallery.uncorrected(probe)[0], own)
    return _kept(drawn, highest, len(gallery), rng)


def merged(parts: Sequence[Trials]) -> Trials:
    """One person's trials against several galleries of about one size, as if against them all."""
    trials = np.concatenate(parts)
    drawn, people = trials["among"] == 0, float(trials["among"].sum())
    return _kept(trials[drawn], trials[~drawn], people, np.random.default_rng(round(people)))


def _trials(ids: NDArray[np.int64], scores: Scores, own: int | None) -> Trials:
    trials = np.zeros(len(ids), TRIAL)
    trials["id"], trials["score"] = ids, scores
    return trials.compress(ids != own)


def _kept(drawn: Trials, highest: Trials, people: float, rng: np.random.Generator) -> Trials:
    if len(drawn) > _DRAWN:
        drawn = drawn[rng.choice(len(drawn), _DRAWN, replace=False)]
    highest = highest[np.argsort(-highest["score"], kind="stable")[:_HIGHEST]]
    highest["among"] = people / max(len(highest), 1)
    return np.concatenate([highest, drawn])


def fitted(made: Mapping[int, Trials]) -> Correction:
    """From the trials of some people, under their ids."""
    everything = np.frombuffer(b"".join(own.tobytes() for own in made.values()), TRIAL)
    drawn = everything[everything["among"] == 0]
    people = len(np.union1d(drawn["id"], list(made)))
    correction = fit_correction(drawn["score"], min(people, MOST_PROBES))
    # The highest come first, in order.
    searched = [own for own in made.values() if len(own) > 1 and own["among"][1]]
    highest = np.array([own["score"][:2] for own in searched], float).reshape(-1, 2)
    return stretched(correction, highest, np.array([own["among"].sum() for own in searched], float))
