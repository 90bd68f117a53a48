"""A model for an `EmbeddingBackend`: a compensation of its vectors, a cohort and a calibration.

Groups of people are heard in made-up places. The directions in which the groups' means differ say where somebody is
and what kind of voice they have, not who they are, and they are shrunk. Each half of the people is then tried
against itself under a model made without it, and without half of the telephone codecs, since the lines that users
really call on will be new to it too.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from spkengine.audio import quality
from spkengine.frontend.segments import excerpt, joined
from spkengine.jobs import Mapper, Progress, tracked
from spkengine.model.file import MAIN, Model, Subsystem
from spkengine.model.speaker_model import SIDE, Probes, Scorer
from spkengine.plugin import EmbeddingBackend, Vectors, checked, unit
from spkengine.plugin.vectors import voiceprints_of
from spkengine.scoring.cohort import CROWDED_WEIGHT, Side, UsualLikeness, side_information
from spkengine.stack import Stack
from spkengine.training.calibrate import LEAST_SECONDS, groups, impostor_trials, require
from spkengine.training.channels import Surroundings
from spkengine.training.corpus import Speakers, evenly
from spkengine.training.places import CALLS, KINDS, place
from spkengine.training.tail import Trials, fit_tail

AIM = 0.33
"""Thresholds aim at this share of the rate asked, so that it holds among people of one sex too."""

_EDGES = 0, 5, 5.7, 7.2, 10.2, 18  # In seconds of speech. The first part is also a short enrolment.
_ALL, _SHORT, _USUAL = 0, 1, 4  # Rows of a session.
_LEAST_SECONDS = 2
_HIGH_HZ = 160  # Most women and children speak above it, and most men below.
_SHRINKAGE = 30  # How many times the variance between places counts, beside that of an average direction.


@dataclass(frozen=True)
class Session:
    """One person in one place: a row for all their speech, and then one for each part of it."""

    person: int
    group: int
    kind: str
    high: bool
    vectors: Vectors
    side: Side


class _Half(NamedTuple):
    """Some people, and what was learnt without them."""

    subsystem: Subsystem
    sessions: Sequence[Session]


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
    pitch_hz = quality.pitch_hz(whole.samples, whole.speech)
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
            sessions.append(
                Session(
                    person,
                    group,
                    kind,
                    pitch_hz * there.speed > _HIGH_HZ,
                    np.vstack([unit(seconds @ vectors), vectors]),
                    side,
                )
            )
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
        halves.append(_Half(_subsystem(blank, rest, cohort_size), own))

    usual = _usual(blank, halves, 0) if cohort_size else {}
    if cohort_size:
        high = _trials(blank, halves, usual, lambda one: one.high)
        low = _trials(blank, halves, usual, lambda one: not one.high)
        if high and low:
            gap = np.subtract(*(np.tanh(np.quantile(Trials.join(some).scores, 0.98)) for some in (high, low)))
            usual = _usual(blank, halves, max(float(gap), 0) / CROWDED_WEIGHT)
    sizes = Counter((one.group, one.person % 2) for one in tried if one.kind == KINDS[0])
    pairs = sum(size * (size - 1) // 2 for size in sizes.values())
    calibration = fit_tail(Trials.join(_trials(blank, halves, usual, bool)), speakers, pairs, AIM)
    subsystem = replace(_with(_subsystem(blank, sessions, cohort_size), usual), calibration=calibration)
    card = {
        "training_speakers": len({one.person for one in sessions}),
        "cohort_size": len(subsystem.cohort),
        "calibration": {MAIN: {"speakers": speakers, "pairs": pairs}},
    }
    return Model(blank.recipe, {MAIN: subsystem}, card)


def _trials(
    blank: Scorer, halves: Sequence[_Half], usual: dict[str, float], chosen: Callable[[Session], bool]
) -> list[Trials]:
    """Within each group: everyone in one place and, counting less, there on one side only."""
    trials = []
    for subsystem, own in halves:
        scorer, places = _scorer(blank, _with(subsystem, usual)), _by_place(filter(chosen, own))
        for (group, _), there in places.items():
            if len(there) > 1:
                trials.append(_try(scorer, there, there, 1))
            if len(plain := places.get((group, KINDS[0]), [])) > 1:
                trials += [_try(scorer, there, plain, 0.15), _try(scorer, plain, there, 0.15)]
    return trials


def _by_place(sessions: Iterable[Session]) -> dict[tuple[int, str], list[Session]]:
    places: dict[tuple[int, str], list[Session]] = {}
    for one in sessions:
        places.setdefault((one.group, one.kind), []).append(one)
    return places


def _with(subsystem: Subsystem, usual: dict[str, float]) -> Subsystem:
    return replace(subsystem, usual=subsystem.usual and subsystem.usual.model_copy(update=usual))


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
    places = _by_place(sessions).values()
    means = np.array([np.mean([one.vectors[_ALL] for one in there], axis=0) for there in places])
    weights = np.sqrt(list(map(len, places)), dtype=np.float32)
    centre = np.average(means, axis=0, weights=weights**2)
    offsets = (means - centre) * weights[:, None] / np.linalg.norm(weights)
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    shrunk = axes / np.sqrt(1 + _SHRINKAGE * len(centre) * variances.clip(0))
    shared = {"centre": centre, "compensation": (shrunk @ axes.T).astype(np.float16)}
    if not cohort_size:
        return Subsystem(shared)
    # In order of kind, so that equal steps take some of every person and of every kind.
    chosen = evenly(sorted(sessions, key=lambda one: (one.kind, one.person * 7 % 11)), cohort_size)
    chosen.sort(key=lambda one: not one.high)
    cohort = voiceprints_of(_rows(_scorer(blank, Subsystem(shared)), chosen, slice(1))[1])
    usual = UsualLikeness(clips=0, least_enrolled=0, high_voices=sum(one.high for one in chosen))
    return Subsystem(shared, cohort, usual=usual)


def _usual(blank: Scorer, halves: Sequence[_Half], bonus: float) -> dict[str, float]:
    """The fields of `UsualLikeness` that do not depend on the cohort's size."""

    def near(row: int) -> NDArray[np.float64]:
        found = []
        for subsystem, own in halves:
            scorer = _scorer(blank, _with(subsystem, {"bonus": bonus}))
            vectors = _rows(scorer, own, slice(row, row + 1))[1]
            scores = cast(Vectors, scorer.cohort_scores(vectors, len(vectors)))
            found.append(cast(UsualLikeness, scorer.learnt.usual).likeness(scores))
        return np.concatenate(found)

    clips, least_enrolled = np.median(near(_USUAL)), np.quantile(near(_SHORT), 0.03)
    return {"clips": float(clips), "least_enrolled": float(least_enrolled), "bonus": bonus}


def _try(scorer: Scorer, heard: Sequence[Session], enrolled: Sequence[Session], weight: float) -> Trials:
    speaking, vectors, side = _rows(scorer, heard, slice(None))
    claimed, stored, stored_side = _rows(scorer, enrolled, slice(_SHORT + 1))
    stack = Stack({**voiceprints_of(stored).columns, SIDE: stored_side}, len(stored))
    probes = Probes(scorer, lambda: vectors, side)
    return impostor_trials((speaking, probes), (claimed, scorer.pack(scorer.renormalize(stack))), weight)
