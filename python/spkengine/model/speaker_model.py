"""A model at work: segments in, and a voiceprint or a probe out."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spkengine import kernels
from spkengine.arrays import Arrays, Samples, Scores
from spkengine.errors import ModelError
from spkengine.frontend.features import Extractor, Features
from spkengine.frontend.segments import Segment
from spkengine.lazy import lazy
from spkengine.model.file import MAIN, Model, Subsystem
from spkengine.plugin import Backend, Plugin, VectorBackend, checked
from spkengine.plugin.registry import Registry
from spkengine.scoring.calibration import Calibration
from spkengine.scoring.cohort import SECONDS, Side, against_cohort, normalize, side_information
from spkengine.scoring.gallery import Probe
from spkengine.scoring.index import Index, Pack
from spkengine.stack import Stack

SIDE = "@side"
"""Where a voiceprint has its side information, among the backend's arrays, whose names are identifiers."""


class SpeakerModel(ABC):
    """It holds nobody, and threads can share it. It is pickled as what it was made from."""

    def __init__(self, model: Model, registry: Registry, noise: Samples | None = None) -> None:
        """`noise` is a recording of the room."""
        self.model, self.recipe, self.registry, self.noise = model, model.recipe, registry, noise

    def __reduce__(self) -> tuple[Callable[..., "SpeakerModel"], tuple[Any, ...]]:
        return _unpickled, (type(self), self.model, self.registry.classes, self.noise)

    @cached_property
    def extractor(self) -> Extractor:
        return self.recipe.create_extractor(self.registry, self.noise)

    @cached_property
    def calibration(self) -> Calibration | None:
        """That of the subsystem which can promise least."""
        found = [one.calibration for one in self.model.subsystems.values() if one.calibration]
        return max(found, key=lambda one: one.lowest_rate, default=None)

    @cached_property
    def additive(self) -> bool:
        """Whether a person's voiceprint is best merged from those of their clips."""
        return self.recipe.create_backend(self.registry).additive

    @cached_property
    def identity(self) -> tuple[str, str]:
        """What its voiceprints depend on: the recipe, and a checksum of the arrays that all speakers share."""
        checksum = hashlib.sha256()
        for _, subsystem in sorted(self.model.subsystems.items()):
            for key in sorted(subsystem.shared):
                checksum.update(key.encode() + subsystem.shared[key].tobytes())
        return self.recipe.anonymous(), checksum.hexdigest()[:16]

    @property
    @abstractmethod
    def scorers(self) -> Mapping[str, "Scorer"]:
        """One for each subsystem, which are trained and calibrated apart."""

    @abstractmethod
    def enroll(self, segments: Sequence[Segment]) -> Arrays | None:
        """The voiceprint of the person who speaks; none if the VAD keeps no frame."""

    @abstractmethod
    def merge(self, voiceprints: Sequence[Arrays]) -> Arrays | None:
        """One voiceprint for several of one person, if the backend can make it without their speech."""

    @abstractmethod
    def renormalize(self, voiceprints: Stack) -> Stack:
        """The same voiceprints, measured against this model's cohort."""

    @abstractmethod
    def pack(self, voiceprints: Stack) -> Any:
        """Lay voiceprints out for this model's probes."""

    def index(self, packs: Sequence[Any]) -> Index | None:
        """What finds the best of the people in `packs` without calibrating them all, if the model allows that."""
        return None

    @abstractmethod
    def probe(self, segments: Sequence[Segment]) -> Probe:
        """One clip. It can be scored if it has `LEAST_SECONDS` of speech."""

    @abstractmethod
    def as_probe(self, voiceprint: Arrays) -> Probe | None:
        """A voiceprint in a clip's place, if the backend's can stand there."""


def _unpickled(
    kind: type[SpeakerModel], model: Model, plugins: Sequence[type[Plugin]], noise: Samples | None
) -> SpeakerModel:
    registry = Registry(plugins)
    if differences := model.recipe.installed(registry).differences(model.recipe):
        raise ModelError(f"a worker's plugins are not those of the model, in which {'; '.join(differences)}")
    return kind(model, registry, noise)


class Scorer(SpeakerModel):
    """One way from frames to scores: the backend, then the cohort, then the calibration."""

    subsystem = MAIN
    telephone = False
    """Whether all that it hears is like a telephone line, so that training should simulate some."""

    @property
    def scorers(self) -> Mapping[str, "Scorer"]:
        return {self.subsystem: self}

    @property
    def learnt(self) -> Subsystem:
        return self.model.subsystems[self.subsystem]

    @cached_property
    def calibration(self) -> Calibration | None:
        return self.learnt.calibration

    @cached_property
    def backend(self) -> Backend:
        backend = self.recipe.create_backend(self.registry)
        checked.fetch(backend)
        checked.call(backend, backend.load, self.learnt.shared)
        return backend

    @cached_property
    def _cohort(self) -> tuple[Any, int]:
        cohort = self.learnt.cohort
        return checked.call(self.backend, self.backend.pack, cohort) if cohort else None, len(cohort)

    def accepts(self, segments: Sequence[Segment]) -> bool:
        """Whether it has anything to learn from speech that was recorded so."""
        return True

    def enroll(self, segments: Sequence[Segment]) -> Arrays | None:
        features = self.extractor.features(segments)
        if not features.utterances:
            return None
        side = side_information([features.seconds], features.snr_db, features.narrowband)[0]
        return self.renormalize(Stack.of([checked.enroll(self.backend, features.utterances) | {SIDE: side}]))[
            0
        ]

    def merge(self, voiceprints: Sequence[Arrays]) -> Arrays | None:
        arrays, sides = split(Stack.of(voiceprints))
        seconds = sides[:, SECONDS]
        merged = (
            arrays[0] if len(arrays) == 1 else checked.merge(self.backend, list(arrays), seconds.tolist())
        )
        side = np.average(sides, axis=0, weights=seconds)
        side[SECONDS] = seconds.sum()
        return None if merged is None else self.renormalize(Stack.of([merged | {SIDE: side}]))[0]

    def renormalize(self, voiceprints: Stack) -> Stack:
        arrays, side = split(voiceprints)
        prepared = checked.call(self.backend, self.backend.prepare_voiceprints, arrays)
        return Stack({**arrays.columns, SIDE: self.measured(side, prepared, enrolled=True)}, len(side))

    def measured(self, side: Side, prepared: Any, *, enrolled: bool) -> Side:
        """`side`, with what the cohort says of what was `prepared`."""
        usual, (packed, size) = self.learnt.usual, self._cohort
        if usual and self._by_cosine(packed):
            likeness = checked.call(self.backend, usual.likeness_of, prepared, packed, size)
            return usual.measured(side, likeness, enrolled=enrolled)
        return against_cohort(side, self.cohort_scores(prepared, len(side)), usual, enrolled=enrolled)

    def _by_cosine(self, packed: Any) -> bool:
        """Whether the core's search of `packed` gives the backend's own scores."""
        return isinstance(packed, kernels.VectorGallery) and type(self.backend).score is VectorBackend.score

    def cohort_scores(self, prepared: Any, rows: int) -> Scores | None:
        """The backend's own scores (rows, cohort), if there is a cohort and anything was prepared."""
        packed, size = self._cohort
        return (
            checked.score(self.backend, prepared, packed, (rows, size))
            if size and prepared is not None
            else None
        )

    def pack(self, voiceprints: Stack) -> Pack:
        arrays, side = split(voiceprints)
        return Pack(checked.call(self.backend, self.backend.pack, arrays), side)

    def index(self, packs: Sequence[Pack]) -> Index | None:
        # S-norm gives each person a spread too, which the core's ranking does not take.
        ranked = (self.learnt.usual or not self.learnt.cohort) and self._by_cosine(packs[0].packed)
        return Index(packs, self.learnt.usual, self.calibration) if ranked else None

    def probe(self, segments: Sequence[Segment]) -> "Probes":
        return self.probes([self.extractor.features(segments)])

    def probes(self, clips: Sequence[Features]) -> "Probes":
        def prepare() -> Any:
            frames = [np.concatenate(clip.utterances) for clip in clips]
            return checked.call(self.backend, self.backend.prepare, frames)

        recordings = zip(*((clip.seconds, clip.snr_db, clip.narrowband) for clip in clips), strict=True)
        return Probes(self, prepare, side_information(*recordings))

    def as_probe(self, voiceprint: Arrays) -> "Probes | None":
        arrays, side = split(Stack.of([voiceprint]))
        prepared = checked.call(self.backend, self.backend.prepare_voiceprints, arrays)
        return None if prepared is None else Probes(self, lambda: prepared, side)


def split(voiceprints: Stack) -> tuple[Stack, Side]:
    """The backend's own arrays, and the side information."""
    arrays = {key: column for key, column in voiceprints.columns.items() if key != SIDE}
    return Stack(arrays, len(voiceprints)), np.asarray(voiceprints.columns[SIDE])


@dataclass(eq=False)
class Probes:
    """A scorer's `Probe`. The backend is not called until a score is wanted."""

    model: Scorer
    prepare: Callable[[], Any]
    recording: Side

    @property
    def seconds(self) -> float:
        return round(float(self.recording[:, SECONDS].min()), 2)

    @lazy
    def prepared(self) -> Any:
        return self.prepare()

    @lazy
    def side(self) -> Side:
        return self.model.measured(self.recording, self.prepared, enrolled=False)

    def normalized(self, packs: Sequence[Pack]) -> tuple[Scores, Side]:
        """Scores relative to the cohort, and the side information of the people in `packs`."""
        backend = self.model.backend
        raw = [
            checked.score(backend, self.prepared, pack.packed, (len(self.recording), len(pack.side)))
            for pack in packs
        ]
        speakers = np.concatenate([pack.side for pack in packs])
        return normalize(np.concatenate(raw, axis=1), self.side, speakers, self.model.learnt.usual), speakers

    def score(self, packs: Sequence[Pack]) -> Scores:
        (scores, speakers), calibration = self.normalized(packs), self.model.calibration
        return calibration.apply(scores, self.side, speakers) if calibration else scores
