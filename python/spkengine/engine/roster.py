"""A store's model and speakers, held ready for scoring and kept in step with the file."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from spkengine import names
from spkengine.config import Config
from spkengine.errors import ModelError
from spkengine.model.choose import choose_recipe
from spkengine.model.lineup import Lineup
from spkengine.model.recipe import Recipe
from spkengine.model.recognizer import Recognizer
from spkengine.pipeline.bands import Band
from spkengine.plugin.registry import Registry
from spkengine.store import Store
from spkengine.store.store import State

_SHARD = 256  # Speakers are packed at most this many at a time, so that one change repacks few others.
_REMEMBERED_SPEAKERS = 1_024  # Over all the lineups of chosen speakers.


class _Run(NamedTuple):
    """The speakers whose ids are from `first` to `last`, packed together."""

    first: int
    last: int
    revision: int
    lineup: Lineup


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
        self._shards: dict[Band, dict[int, list[_Run]]] = {}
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
        return Recognizer(replace(model, recipe=recipe), self._registry, self._store.noise())

    def lineup(self, band: Band, among: Iterable[str] | None = None) -> Lineup:
        """Everyone, or those named, for a probe of `band`."""
        chosen = None if among is None else {names.key(name): name for name in among}
        key = band, None if chosen is None else frozenset(chosen)
        with self._store.transaction():
            recognizer = self.recognizer()
            if key not in self._lineups:
                if sum(len(held or ()) for _, held in self._lineups) > _REMEMBERED_SPEAKERS:
                    self._lineups = {k: lineup for k, lineup in self._lineups.items() if k[1] is None}
                if chosen is None:
                    self._lineups[key] = self._everyone(recognizer, band)
                else:
                    ids = sorted(self._store.get(name).id for name in chosen.values())
                    members = [member for id in ids for member in self._store.members(band, id, id)]
                    self._lineups[key] = Lineup.pack(recognizer, members)
            return self._lineups[key]

    def _everyone(self, recognizer: Recognizer, band: Band) -> Lineup:
        held, shards = self._shards.get(band, {}), {}
        for first, last, revision in self._store.shards(_SHARD):
            runs = held.get(first, [])
            if not runs or sum(run.revision for run in runs) != revision:
                runs = self._repacked(recognizer, band, runs, first, last)
            shards[first] = runs
        self._shards[band] = shards
        return Lineup.join(recognizer, [run.lineup for runs in shards.values() for run in runs])

    def _repacked(
        self, recognizer: Recognizer, band: Band, runs: list[_Run], first: int, last: int
    ) -> list[_Run]:
        """Keep the runs that have not changed, as long as each is longer than all that follows it.

        So a newcomer repacks only a few others on average, and a shard is never in more than a few runs.
        """

        def lasts(run: _Run) -> bool:
            longer = last - run.last <= run.last - run.first
            return longer and self._store.revision_of(run.first, run.last) == run.revision

        kept = list(takewhile(lasts, runs))
        first = kept[-1].last + 1 if kept else first
        if first > last:
            return kept
        lineup = Lineup.pack(recognizer, self._store.members(band, first, last))
        return [*kept, _Run(first, last, self._store.revision_of(first, last), lineup)]
