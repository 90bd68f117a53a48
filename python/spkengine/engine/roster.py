"""A store's model and speakers, held ready for scoring and kept in step with the file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spkengine import names
from spkengine.config import Config
from spkengine.errors import ModelError
from spkengine.model.choose import choose_recipe
from spkengine.model.recipe import Recipe
from spkengine.model.recognizer import Recognizer
from spkengine.model.scorer import Gallery
from spkengine.pipeline.bands import BANDS, Band
from spkengine.pipeline.listener import LEAST_SECONDS
from spkengine.pipeline.pieces import Piece
from spkengine.plugin.registry import Registry
from spkengine.store import Store
from spkengine.store.store import GalleryRow, State

_SHARD = 256  # Speakers are packed in runs of this many, so that one change repacks only its own run.
_REMEMBERED_LINEUPS = 256


@dataclass(frozen=True)
class Group:
    """Speakers who are compared in one band."""

    names: list[str]
    speech_seconds: list[float]
    gallery: Gallery

    @classmethod
    def join(cls, groups: Sequence[Self]) -> Self:
        return cls(
            [name for group in groups for name in group.names],
            [seconds for group in groups for seconds in group.speech_seconds],
            Gallery.join([group.gallery for group in groups]),
        )


Groups = dict[Band, Group]


class Lineup:
    """The speakers that a probe is to be compared with, as they were at one moment."""

    def __init__(self, recognizer: Recognizer, groups: Groups) -> None:
        self.recognizer = recognizer
        self.groups = groups
        self.names = [name for group in groups.values() for name in group.names]
        self.speech_seconds = [seconds for group in groups.values() for seconds in group.speech_seconds]

    @property
    def lowest_rate(self) -> float | None:
        """The lowest false-accept rate per candidate that can be promised; none without a calibration."""
        found = [self.recognizer.model.bands[band].calibration for band in self.groups]
        return max((one.lowest_rate for one in found if one), default=None) if all(found) else None

    def score(self, pieces: Sequence[Piece]) -> tuple[float, NDArray[np.float64] | None]:
        """The probe's seconds of speech and, if they are enough, a score for each of `names`."""
        seconds, rows = 0.0, []
        for band, group in self.groups.items():
            speech, scorer = self.recognizer.listener.speech(pieces, band), self.recognizer.scorer(band)
            seconds = speech.seconds
            if seconds < LEAST_SECONDS:
                return seconds, None
            rows.append(scorer.score(scorer.prepare([speech]), group.gallery)[0])
        return seconds, np.concatenate(rows, dtype=np.float64) if rows else None


class Roster:
    """Every call first asks the store whether anything has changed, so others' changes count at once.

    The store's own lock guards what is held here.
    """

    def __init__(self, store: Store, registry: Registry, asked: Recipe | None) -> None:
        self._store = store
        self._registry = registry
        self._asked = asked
        self._state: State | None = None
        self._recognizer: Recognizer | None = None
        self._shards: dict[tuple[Band, int], tuple[int, Groups]] = {}
        self._lineups: dict[tuple[Band, frozenset[str] | None], Lineup] = {}

    def recognizer(self) -> Recognizer:
        with self._store.transaction():
            state, before = self._store.state(), self._state
            if self._recognizer is None or before is None or state.model_revision != before.model_revision:
                self._recognizer = self._load()
                self._shards.clear()
            if state != before:
                self._lineups.clear()
                self._state = state
            return self._recognizer

    def _load(self) -> Recognizer:
        model = self._store.model()
        if self._asked and not self._asked.differences(model.recipe):
            recipe = self._asked  # It may know better where a file has moved to.
        else:
            recipe = choose_recipe(Config(), self._registry, model.recipe)
        if differences := recipe.differences(model.recipe):
            raise ModelError(
                f"a plugin has changed since the voiceprints in {self._store.path} were made "
                f"(there, {'; '.join(differences)}): run `spkengine rebuild`"
            )
        return Recognizer(replace(model, recipe=recipe), self._registry)

    def lineup(self, band: Band, among: Iterable[str] | None = None) -> Lineup:
        """Everyone, or those named, for a probe of `band`."""
        chosen = None if among is None else {names.key(name): name for name in among}
        key = band, None if chosen is None else frozenset(chosen)
        with self._store.transaction():
            recognizer = self.recognizer()
            if key not in self._lineups:
                if chosen is None:
                    groups = self._everyone(recognizer, band)
                else:
                    ids = sorted(self._store.get(name).id for name in chosen.values())
                    groups = _pack(
                        recognizer, [row for id in ids for row in self._store.gallery(band, id, id)]
                    )
                if sum(len(held or ()) for _, held in self._lineups) > _REMEMBERED_LINEUPS:
                    self._lineups = {k: lineup for k, lineup in self._lineups.items() if k[1] is None}
                self._lineups[key] = Lineup(recognizer, groups)
            return self._lineups[key]

    def _everyone(self, recognizer: Recognizer, band: Band) -> Groups:
        current = self._store.shards(_SHARD)
        self._shards = {
            (of, first): shard
            for (of, first), shard in self._shards.items()
            if shard[0] == current.get(first)
        }
        for first, revision in current.items():
            if (band, first) not in self._shards:
                rows = self._store.gallery(band, first, first + _SHARD - 1)
                self._shards[band, first] = revision, _pack(recognizer, rows)
        shards = [self._shards[band, first][1] for first in current]
        by_band = {of: [groups[of] for groups in shards if of in groups] for of in BANDS}
        return {of: Group.join(groups) for of, groups in by_band.items() if groups}


def _pack(recognizer: Recognizer, rows: Sequence[GalleryRow]) -> Groups:
    by_band = {band: [row for row in rows if row.band == band] for band in BANDS}
    return {
        band: Group(
            [row.name for row in rows],
            [row.speech_seconds for row in rows],
            recognizer.scorer(band).pack([row.voiceprint for row in rows]),
        )
        for band, rows in by_band.items()
        if rows
    }
