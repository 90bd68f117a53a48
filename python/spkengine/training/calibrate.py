"""Fit a model's calibration to some speakers, by trying them against each other.

Strangers are people of one source: as recorded, all in one kind of noise, and with noise on one side only,
and with little speech and with much on either side.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from spkengine.errors import CalibrationError
from spkengine.jobs import Mapper, Progress, tracked
from spkengine.model.calibration import Calibration, terms
from spkengine.model.file import Model
from spkengine.model.normalization import normalize
from spkengine.model.portable import PortableRecognizer
from spkengine.model.recognizer import Recognizer
from spkengine.model.scorer import Gallery, Probes, Scorer, Voiceprint
from spkengine.pipeline.bands import BANDS, Band
from spkengine.pipeline.listener import Speech
from spkengine.pipeline.pieces import Piece, band_of
from spkengine.plugin.registry import Registry
from spkengine.training.augment import coloured_noise
from spkengine.training.channels import Channel, microphone
from spkengine.training.corpus import LEAST_SPEAKERS, Speakers, excerpt, joined, sources
from spkengine.training.tail import Trials, fit_tail

LEAST_SECONDS = 8
"""People with less speech are left out."""

_GROUP_SPEAKERS = 40
# As (start, seconds). The first three probes share no speech with the first enrolment.
_ENROLMENTS = ((0, 5), (0, 30))
_PROBES = ((5, 4), (9, 2), (11, 1), (0, 15))
_AS_RECORDED, _ELSEWHERE, _ONE_NOISE = range(3)
# The probes' condition, the enrolments', and how much such strangers count.
_MEETINGS = (
    (_AS_RECORDED, _AS_RECORDED, 1),
    (_ONE_NOISE, _ONE_NOISE, 0.5),
    (_ONE_NOISE, _AS_RECORDED, 0.25),
    (_AS_RECORDED, _ONE_NOISE, 0.25),
)


@dataclass(frozen=True)
class _Heard:
    """One person in one band and one condition. Probes are under their place in `_PROBES`."""

    voiceprints: list[Voiceprint]
    probes: dict[int, Speech]


_Person = dict[Band, list[_Heard]]
"""By band, then by condition."""


class _Tally:
    """The trials of one band, as they come in group by group."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.strangers: list[Trials] = []
        self.targets: list[Trials] = []
        self.speakers = self.pairs = 0

    def add(self, people: Sequence[list[_Heard]], weight: float) -> None:
        if len(people) < 2:
            return
        self.speakers += len(people)
        self.pairs += len(people) * (len(people) - 1) // 2
        recorded = {heard for heard, _, _ in _MEETINGS}
        probes = {
            day: self._prepared(
                [(n, probe) for n, one in enumerate(people) for probe in one[day].probes.values()]
            )
            for day in recorded
        }
        enrolled = {
            day: self._packed([(n, made) for n, one in enumerate(people) for made in one[day].voiceprints])
            for day in recorded
        }
        for heard, stored, share in _MEETINGS:
            self.strangers.append(self._try(probes[heard], enrolled[stored], weight * share, same=False))
        # Another day's microphone or noise, for the wrong-person check.
        later = [(n, one[day].probes[0]) for n, one in enumerate(people) for day in (_ELSEWHERE, _ONE_NOISE)]
        first = [(n, one[_AS_RECORDED].voiceprints[0]) for n, one in enumerate(people)]
        self.targets.append(self._try(self._prepared(later), self._packed(first), weight, same=True))

    def _prepared(self, probes: list[tuple[int, Speech]]) -> tuple[Sequence[int], Probes]:
        speaking, speech = zip(*probes, strict=True)
        return speaking, self.scorer.prepare(speech)

    def _packed(self, enrolled: list[tuple[int, Voiceprint]]) -> tuple[Sequence[int], Gallery]:
        claimed, voiceprints = zip(*enrolled, strict=True)
        return claimed, self.scorer.pack(voiceprints)

    def _try(
        self,
        probes: tuple[Sequence[int], Probes],
        enrolled: tuple[Sequence[int], Gallery],
        weight: float,
        same: bool,
    ) -> Trials:
        (speaking, prepared), (claimed, gallery) = probes, enrolled
        rows, columns = np.nonzero(np.equal.outer(speaking, claimed) == same)
        scores = normalize(self.scorer.raw(prepared, gallery), prepared.traits, gallery.traits)[rows, columns]
        weights = np.full(len(rows), weight / len(rows))
        return Trials(scores, np.column_stack(terms(prepared.traits[rows], gallery.traits[columns])), weights)

    def fit(self) -> Calibration | None:
        if self.speakers < LEAST_SPEAKERS:
            return None
        return fit_tail(Trials.join(self.strangers), Trials.join(self.targets), self.speakers, self.pairs)


def calibrate(
    model: Model,
    speakers: Speakers,
    registry: Registry,
    *,
    progress: Progress | None = None,
    run: Mapper | None = None,
) -> Model:
    """`model` with a calibration fitted to `speakers`, of whom it keeps nothing else.

    If they were all recorded in the narrow band, the wide band keeps the calibration that it had.
    """
    _require(len(speakers))
    recognizer = PortableRecognizer(model, registry)
    tallies = {band: _Tally(recognizer.scorer(band)) for band in BANDS}
    groups = _groups(list(speakers))
    tasks = [(name, group) for group, (names, _) in enumerate(groups) for name in names]
    hear = partial(_hear, recognizer, speakers, tasks)
    heard = tracked(hear, range(len(tasks)), "Calibrating", progress, run or recognizer.mapper)
    for names, weight in groups:
        people = list(islice(heard, len(names)))
        for band, tally in tallies.items():
            tally.add([person[band] for person in people if band in person], weight)
    next(heard, None)  # This lets the job end.
    _require(tallies["narrow"].speakers)

    bands = {
        band: replace(part, calibration=tallies[band].fit() or part.calibration)
        for band, part in model.bands.items()
    }
    counts = {band: {"speakers": tally.speakers, "pairs": tally.pairs} for band, tally in tallies.items()}
    return replace(model, bands=bands, card=model.card | {"calibration": counts})


def _require(speakers: int) -> None:
    if speakers < LEAST_SPEAKERS:
        raise CalibrationError(
            f"a calibration needs {LEAST_SPEAKERS} speakers with {LEAST_SECONDS} s of speech each, not {speakers}"
        )


def _groups(names: Sequence[str]) -> list[tuple[list[str], float]]:
    """Those who are tried against each other, and a weight that makes every source count alike."""
    groups = []
    for source in sources(names):
        count = -(-len(source) // _GROUP_SPEAKERS)
        groups += [
            (source[first::count], min(len(source) / LEAST_SPEAKERS, 1) / count) for first in range(count)
        ]
    return groups


def _hear(
    recognizer: Recognizer, speakers: Speakers, tasks: Sequence[tuple[str, int]], index: int
) -> _Person:
    name, group = tasks[index]
    pieces = speakers[name]()
    if not pieces or (whole := joined(pieces)).speech_seconds < LEAST_SECONDS:
        return {}
    whole = excerpt(whole, *_ENROLMENTS[-1])
    shared, own = np.random.default_rng([0, group]), np.random.default_rng([1, index])
    noise = coloured_noise(own, len(whole.samples), shared.uniform(0, 2))
    channels = {
        _AS_RECORDED: Channel(),
        _ELSEWHERE: Channel(microphone(own, echoes=index % 2 == 0)),
        _ONE_NOISE: Channel(None, noise, shared.uniform(6, 18)),
    }
    played = {day: channel.play(own, whole) for day, channel in channels.items()}

    person: _Person = {}
    bands: Sequence[Band] = list(BANDS) if band_of(pieces) == "wide" else ["narrow"]
    for band in bands:
        heard = [_describe(recognizer, piece, band, day) for day, piece in played.items()]
        if all((one.voiceprints or day == _ELSEWHERE) and 0 in one.probes for day, one in enumerate(heard)):
            person[band] = heard
    return person


def _describe(recognizer: Recognizer, piece: Piece, band: Band, day: int) -> _Heard:
    def parts(spans: Sequence[tuple[float, float]]) -> dict[int, Speech]:
        excerpts = {place: excerpt(piece, *span) for place, span in enumerate(spans)}
        long_enough = {place: part for place, part in excerpts.items() if part.speech_seconds >= 1}
        heard = {place: recognizer.listener.speech([part], band) for place, part in long_enough.items()}
        return {place: speech for place, speech in heard.items() if speech.utterances}

    if day == _ELSEWHERE:  # Only the wrong-person check goes there.
        return _Heard([], parts(_PROBES[:1]))
    return _Heard(list(map(recognizer.scorer(band).enroll, parts(_ENROLMENTS).values())), parts(_PROBES))
