"""A model for an `EmbeddingBackend`: a compensation of its vectors, a cohort and a calibration.

Groups of people are heard in made-up places. The directions in which the groups' means differ say where somebody is
and what kind of voice they have, not who they are, and they are shrunk. Each half of the people is then tried
against itself under a model made without it, and without half of the telephone codecs, since the lines that users
really call on will be new to it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np
from numpy.typing import NDArray

from spkengine.frontend.segments import excerpt, joined
from spkengine.jobs import Mapper, Progress, tracked
from spkengine.model.file import MAIN, Model, Subsystem
from spkengine.model.speaker_model import SIDE, Probes, Scorer
from spkengine.plugin import EmbeddingBackend, Vectors, checked, unit
from spkengine.plugin.vectors import voiceprints_of
from spkengine.scoring.cohort import Side, UsualLikeness, likeness, side_information
from spkengine.stack import Stack
from spkengine.training.calibrate import LEAST_SECONDS, groups, impostor_trials, require
from spkengine.training.channels import Surroundings
from spkengine.training.corpus import Speakers, evenly
from spkengine.training.places import CALLS, KINDS, place
from spkengine.training.tail import Trials, fit_tail

AIM = 0.5
"""Thresholds aim at this share of the rate asked, so that it holds among people of one sex too."""

_EDGES = 0, 5, 5.7, 7.2, 10.2, 18  # In seconds of speech. The first part is also a short enrolment.
_ALL, _SHORT, _USUAL = 0, 1, 4  # Rows of a session.
_LEAST_SECONDS = 2
_SHRINKAGE = 30  # How many times the variance between places counts, beside that of an average direction.


@dataclass(frozen=True)
class Session:
    """One person in one place: a row for all their speech, and then one for each part of it."""

    person: int
    group: int
    kind: str
    vectors: Vectors
    side: Side


def hear(
    blank: Scorer, speakers: Speakers, surroundings: Surroundings, progress: Progress | None, run: Mapper
) -> list[Session]:
    tasks = [(name, group) for group, (names, _) in enumerate(groups(list(speakers))) for name in names]
    work = partial(_sessions, blank, speakers, surroundings, tasks)
    return [one for own in tracked(work, range(len(tasks)), "Listening", progress, run) for one in own]


def _sessions(
    blank: Scorer,
    speakers: Speakers,
    surroundings: Surroundings,
    tasks: Sequence[tuple[str, int]],
    person: int,
) -> list[Session]:
    (name, group), sessions = tasks[person], []
    if not (segments := speakers[name]()) or (whole := joined(segments)).speech_seconds < _LEAST_SECONDS:
        return []
    edges = _EDGES if whole.speech_seconds >= LEAST_SECONDS else (0, LEAST_SECONDS)
    for index, kind in enumerate(KINDS):
        there = place(kind, np.random.default_rng([3, group, index]), surroundings)
        played = there.play(
            np.random.default_rng([4, person, index]), excerpt(whole, 0, _EDGES[-1] * there.speed)
        )
        parts = (excerpt(played, start, end - start) for start, end in pairwise(edges))
        clips = [blank.extractor.features([part]) for part in parts if part.speech_seconds >= 0.5]
        if clips := [clip for clip in clips if clip.utterances]:
            seconds = [clip.seconds for clip in clips]
            vectors = np.array(
                [
                    checked.call(blank.backend, cast(EmbeddingBackend, blank.backend).embed, clip.utterances)
                    for clip in clips
                ]
            )
            side = side_information(
                [sum(seconds), *seconds],
                [played.snr_db, *(clip.snr_db for clip in clips)],
                [played.narrowband, *(clip.narrowband for clip in clips)],
            )
            sessions.append(Session(person, group, kind, np.vstack([unit(seconds @ vectors), vectors]), side))
    return sessions


def fit(blank: Scorer, sessions: Sequence[Session], cohort_size: int) -> Model:
    tried = [one for one in sessions if len(one.vectors) > _USUAL]
    speakers = len({one.person for one in tried})
    require(speakers // 2)
    halves = []
    for half in range(2):
        unheard, apart = CALLS[half::2], {one.person for one in tried if one.person % 2 == half}
        rest = [one for one in sessions if one.person not in apart and one.kind not in unheard]
        own = [one for one in tried if one.person in apart and one.kind not in CALLS[1 - half :: 2]]
        halves.append((_subsystem(blank, rest, cohort_size), own))

    usual = _usual(blank, halves) if cohort_size else None
    trials, pairs = [], 0
    for subsystem, own in halves:
        scorer = _scorer(blank, replace(subsystem, usual=usual))
        for group in sorted({one.group for one in own}):
            places = {kind: [one for one in own if (one.group, one.kind) == (group, kind)] for kind in KINDS}
            pairs += (people := len(places[KINDS[0]])) * (people - 1) // 2
            for there in (there for there in places.values() if len(there) > 1):
                trials.append(_try(scorer, there, there, 1))
                trials += [
                    _try(scorer, *sides, 0.15)
                    for sides in ((there, places[KINDS[0]]), (places[KINDS[0]], there))
                ]
    calibration = fit_tail(Trials.join(trials), speakers, pairs, AIM)
    subsystem = replace(_subsystem(blank, sessions, cohort_size), calibration=calibration, usual=usual)
    card = {
        "training_speakers": len({one.person for one in sessions}),
        "cohort_size": len(subsystem.cohort),
        "calibration": {MAIN: {"speakers": speakers, "pairs": pairs}},
    }
    return Model(blank.recipe, {MAIN: subsystem}, card)


def _scorer(blank: Scorer, subsystem: Subsystem) -> Scorer:
    return Scorer(Model(blank.recipe, {MAIN: subsystem}), blank.registry)


def _rows(scorer: Scorer, sessions: Sequence[Session], rows: slice) -> tuple[NDArray[np.intp], Vectors, Side]:
    """Those rows of each session: whose they are, their vectors under the scorer's model, and their sides."""
    vectors = cast(EmbeddingBackend, scorer.backend).compensated(
        np.vstack([one.vectors[rows] for one in sessions])
    )
    people = np.array([one.person for one in sessions for _ in one.vectors[rows]])
    return people, vectors, np.vstack([one.side[rows] for one in sessions])


def _subsystem(blank: Scorer, sessions: Sequence[Session], cohort_size: int) -> Subsystem:
    places: dict[tuple[int, str], list[Vectors]] = {}
    for one in sessions:
        places.setdefault((one.group, one.kind), []).append(one.vectors[_ALL])
    means = np.array([np.mean(vectors, axis=0) for vectors in places.values()])
    weights = np.sqrt([len(vectors) for vectors in places.values()], dtype=np.float32)
    centre = np.average(means, axis=0, weights=weights**2)
    offsets = (means - centre) * weights[:, None] / np.linalg.norm(weights)
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    shrunk = axes / np.sqrt(1 + _SHRINKAGE * len(centre) * variances.clip(0))
    shared = {"centre": centre, "compensation": (shrunk @ axes.T).astype(np.float16)}
    if not cohort_size:
        return Subsystem(shared)
    # In order of kind, so that equal steps take some of every person and of every kind.
    chosen = evenly(sorted(sessions, key=lambda one: (one.kind, one.person * 7 % 11)), cohort_size)
    return Subsystem(shared, voiceprints_of(_rows(_scorer(blank, Subsystem(shared)), chosen, slice(1))[1]))


def _usual(blank: Scorer, halves: Sequence[tuple[Subsystem, Sequence[Session]]]) -> UsualLikeness:
    def near(row: int) -> NDArray[np.float64]:
        found = []
        for subsystem, own in halves:
            scorer = _scorer(blank, subsystem)
            vectors = _rows(scorer, own, slice(row, row + 1))[1]
            found.append(likeness(cast(Vectors, scorer.cohort_scores(vectors, len(vectors)))))
        return np.concatenate(found)

    return UsualLikeness(clips=np.median(near(_USUAL)), least_enrolled=np.quantile(near(_SHORT), 0.03))


def _try(scorer: Scorer, heard: Sequence[Session], enrolled: Sequence[Session], weight: float) -> Trials:
    speaking, vectors, side = _rows(scorer, heard, slice(None))
    claimed, stored, stored_side = _rows(scorer, enrolled, slice(_SHORT + 1))
    stack = Stack({**voiceprints_of(stored).columns, SIDE: stored_side}, len(stored))
    probes = Probes(scorer, lambda: vectors, side)
    return impostor_trials((speaking, probes), (claimed, scorer.pack(scorer.renormalize(stack))), weight)
