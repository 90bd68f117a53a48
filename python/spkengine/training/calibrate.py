"""Fit a model's calibration to some speakers, by trying them against each other.

Strangers are people of one source: as recorded, all in one kind of noise, and with noise on one side only,
and with little speech and with much on either side.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from spkengine.arrays import Arrays
from spkengine.errors import CalibrationError
from spkengine.frontend.features import Features
from spkengine.frontend.segments import Segment, excerpt, joined
from spkengine.jobs import Mapper, Progress, parallel, tracked
from spkengine.model.file import Model
from spkengine.model.speaker_model import Probes, Scorer, SpeakerModel
from spkengine.results import CalibrationReport
from spkengine.scoring.calibration import Calibration, terms
from spkengine.scoring.correction import fit_correction
from spkengine.scoring.index import Pack
from spkengine.stack import Stack
from spkengine.training.augment import coloured_noise
from spkengine.training.channels import Channel
from spkengine.training.corpus import LEAST_SPEAKERS, Speakers, sources
from spkengine.training.tail import Trials, fit_tail

LEAST_SECONDS = 8
"""People with less speech are left out."""

_GROUP_SPEAKERS = 40
_ROUGH_MARGIN = 50**-0.5  # A calibration from so few speakers is fitted anew when there are more.
# As (start, seconds).
_ENROLMENTS = ((0, 5), (0, 30))
_PROBES = ((5, 4), (9, 2), (11, 1), (0, 15))
_AS_RECORDED, _ONE_NOISE = range(2)
# The probes' condition, the enrolments', and how much such strangers count.
_PAIRINGS = (
    (_AS_RECORDED, _AS_RECORDED, 1),
    (_ONE_NOISE, _ONE_NOISE, 0.5),
    (_ONE_NOISE, _AS_RECORDED, 0.25),
    (_AS_RECORDED, _ONE_NOISE, 0.25),
)


@dataclass(frozen=True)
class _Session:
    """One person in one condition."""

    voiceprints: list[Arrays]
    probes: list[Features]


class _Tally:
    """The trials of one subsystem, as they come in group by group."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.strangers: list[Trials] = []
        self.speakers = self.pairs = 0

    def add(self, people: Sequence[list[_Session]], weight: float) -> None:
        if len(people) < 2:
            return
        self.speakers += len(people)
        self.pairs += len(people) * (len(people) - 1) // 2
        probes, enrolled = {}, {}
        for day in (_AS_RECORDED, _ONE_NOISE):
            sessions = list(enumerate(one[day] for one in people))
            probes[day] = self._prepared([(n, probe) for n, one in sessions for probe in one.probes])
            enrolled[day] = self._packed([(n, made) for n, one in sessions for made in one.voiceprints])
        for heard, stored, share in _PAIRINGS:
            self.strangers.append(impostor_trials(probes[heard], enrolled[stored], weight * share))

    def _prepared(self, probes: list[tuple[int, Features]]) -> tuple[Sequence[int], Probes]:
        speaking, features = zip(*probes, strict=True)
        return speaking, self.scorer.probes(features)

    def _packed(self, enrolled: list[tuple[int, Arrays]]) -> tuple[Sequence[int], Pack]:
        claimed, voiceprints = zip(*enrolled, strict=True)
        return claimed, self.scorer.pack(Stack.of(voiceprints))

    def fit(self) -> Calibration | None:
        if self.speakers < LEAST_SPEAKERS:
            return None
        trials, known = Trials.join(self.strangers), self.scorer.calibration
        if not known or known.margin > max(_ROUGH_MARGIN, self.speakers**-0.5):
            return fit_tail(trials, self.speakers, self.pairs)
        # Few speakers can show that strangers are more alike than was thought, but not how the far tail runs.
        excess = (trials.scores - trials.terms @ known.start) * np.exp(-trials.terms @ known.log_spread)
        drawn = np.random.default_rng(0).choice(excess, len(excess), p=trials.weights / trials.weights.sum())
        correction = fit_correction(known.straighten(drawn), self.speakers)
        lowest_rate = min(known.lowest_rate, self.pairs**-2.0)
        return known.model_copy(update={"correction": correction, "lowest_rate": lowest_rate})


def impostor_trials(
    probes: tuple[ArrayLike, Probes], enrolled: tuple[ArrayLike, Pack], weight: float
) -> Trials:
    """Each of the probes against all who are not its speaker. Both sides come with whose each row is."""
    (speaking, prepared), (claimed, pack) = probes, enrolled
    rows, columns = np.nonzero(np.not_equal.outer(speaking, claimed))
    scores = prepared.normalized([pack])[0][rows, columns]
    sides = terms(prepared.side[rows], pack.side[columns])
    return Trials(scores, np.column_stack(sides), np.full(len(rows), weight / len(rows)))


def calibrate(
    model: SpeakerModel, speakers: Speakers, *, progress: Progress | None = None, run: Mapper = parallel
) -> Model:
    """`model` with a calibration fitted to `speakers`, of whom it keeps nothing else.

    One that it has already is only made stricter, as far as they call for. A subsystem that accepts too few of them
    stays as it is.
    """
    require(len(speakers))
    tallies = {name: _Tally(scorer) for name, scorer in model.scorers.items()}
    grouped = groups(list(speakers))
    tasks = [(name, group) for group, (names, _) in enumerate(grouped) for name in names]
    work = partial(_sessions, model, speakers, tasks)
    heard = tracked(work, range(len(tasks)), "Calibrating", progress, run)
    for names, weight in grouped:
        people = list(islice(heard, len(names)))
        for name, tally in tallies.items():
            tally.add([person[name] for person in people if name in person], weight)
    next(heard, None)  # This lets the job end.
    require(max(tally.speakers for tally in tallies.values()))

    subsystems = {
        name: replace(one, calibration=tallies[name].fit() or one.calibration)
        for name, one in model.model.subsystems.items()
    }
    counts = {name: {"speakers": tally.speakers, "pairs": tally.pairs} for name, tally in tallies.items()}
    return replace(model.model, subsystems=subsystems, card=model.model.card | {"calibration": counts})


def report(model: Model) -> CalibrationReport:
    return CalibrationReport(
        backend=model.recipe.backend.name,
        speakers=max(counts["speakers"] for counts in model.card["calibration"].values()),
        lowest_false_accept_rate=max(
            one.calibration.lowest_rate for one in model.subsystems.values() if one.calibration
        ),
    )


def require(speakers: int) -> None:
    if speakers < LEAST_SPEAKERS:
        raise CalibrationError(
            f"a calibration needs {LEAST_SPEAKERS} speakers with {LEAST_SECONDS} s of speech each, not {speakers}"
        )


def groups(names: Sequence[str]) -> list[tuple[list[str], float]]:
    """Those who are tried against each other, and a weight that makes every source count alike."""
    found = []
    for source in sources(names):
        count = -(-len(source) // _GROUP_SPEAKERS)
        found += [
            (source[first::count], min(len(source) / LEAST_SPEAKERS, 1) / count) for first in range(count)
        ]
    return found


def _sessions(
    model: SpeakerModel, speakers: Speakers, tasks: Sequence[tuple[str, int]], index: int
) -> dict[str, list[_Session]]:
    """One person's, by subsystem and then by condition."""
    name, group = tasks[index]
    segments = speakers[name]()
    if not segments or (whole := joined(segments)).speech_seconds < LEAST_SECONDS:
        return {}
    whole = excerpt(whole, *_ENROLMENTS[-1])
    shared, own = np.random.default_rng([0, group]), np.random.default_rng([1, index])
    noise = coloured_noise(own, len(whole.samples), shared.uniform(0, 2))
    channels = {
        _AS_RECORDED: Channel(),
        _ONE_NOISE: Channel(None, noise, shared.uniform(6, 18)),
    }
    played = {day: channel.play(own, whole) for day, channel in channels.items()}

    person = {}
    for name, scorer in model.scorers.items():
        if scorer.accepts(segments):
            sessions = [_session(scorer, segment) for segment in played.values()]
            if all(one.probes and one.voiceprints for one in sessions):
                person[name] = sessions
    return person


def _session(scorer: Scorer, segment: Segment) -> _Session:
    def parts(spans: Sequence[tuple[int, int]]) -> list[Segment]:
        return [part for span in spans if (part := excerpt(segment, *span)).speech_seconds >= 1]

    voiceprints = filter(None, (scorer.enroll([part]) for part in parts(_ENROLMENTS)))
    features = (scorer.extractor.features([part]) for part in parts(_PROBES))
    return _Session(list(voiceprints), [one for one in features if one.utterances])
