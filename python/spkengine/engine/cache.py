"""A store's model and gallery, held ready for scoring and kept in step with the file."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, groupby

from spkengine import names
from spkengine.engine.impostors import MOST_COMPARED, all_trials
from spkengine.errors import ModelError
from spkengine.model.choose import speaker_model
from spkengine.model.recipe import Recipe
from spkengine.model.speaker_model import SpeakerModel
from spkengine.plugin.registry import Registry
from spkengine.scoring.correction import Correction
from spkengine.scoring.gallery import Block, Gallery
from spkengine.scoring.impostors import fitted
from spkengine.store import State, Store, blocks, trials
from spkengine.store.listing import Listing, Page

_REMEMBERED_PEOPLE = 1_024  # Over all the galleries of chosen people.
_REMEMBERED_BLOCKS = 64  # Beside those of the largest gallery so far.
_RUN_PEOPLE, _MOST_RUN_BLOCKS = 65_536, 128

Key = tuple[int, int]
"""A block's first id and its revision."""


class Cache:
    """Every call first asks the store whether anything has changed, so others' changes count at once.

    The store's own lock guards what is held here.
    """

    def __init__(self, store: Store, registry: Registry, asked: Recipe | None) -> None:
        """`asked` is the store's recipe as the user gave it, who may know better where a file has moved to."""
        self._store, self._registry, self._asked = store, registry, asked
        self._state: State | None = None
        self._model: SpeakerModel | None = None
        self._blocks: dict[Key, Block] = {}
        self._galleries: dict[frozenset[str] | None, Gallery] = {}
        self._room, self._has_everyone = _REMEMBERED_BLOCKS, False
        self._runs: dict[tuple[Key, ...], Block] = {}
        self._pages: dict[Key, Page] = {}
        self._standing: tuple[Correction, int] | None = None

    def model(self) -> SpeakerModel:
        with self._store.transaction() as db:
            state, before = self._store.state(), self._state
            if self._model is None or before is None or state.model_revision != before.model_revision:
                self._model = self._load()
                self._blocks.clear()
                self._runs.clear()
            if state != before:
                self._galleries.clear()
                self._standing = None
                if self._blocks:
                    self._blocks = {
                        key: self._blocks[key] for key in blocks.revisions(db) if key in self._blocks
                    }
                self._state = state
            return self._model

    def _load(self) -> SpeakerModel:
        model = self._store.model()
        fits = self._asked and not self._asked.differences(model.recipe)
        recipe = self._asked if self._asked and fits else model.recipe.installed(self._registry)
        if differences := recipe.differences(model.recipe):
            raise ModelError(
                f"a plugin has changed since the voiceprints in {self._store.path} were made "
                f"(there, {'; '.join(differences)}): run `spkengine rebuild`"
            )
        return speaker_model(replace(model, recipe=recipe), self._registry, self._store.noise())

    def current(self, among: Iterable[str] | None = None) -> tuple[SpeakerModel, Gallery]:
        """The model and, of the same moment, everyone or those named."""
        chosen = None if among is None else {names.key(name): name for name in among}
        key = None if chosen is None else frozenset(chosen)
        with self._store.transaction():
            model = self.model()
            if key not in self._galleries:
                if sum(len(held or ()) for held in self._galleries) > _REMEMBERED_PEOPLE:
                    self._galleries = {held: one for held, one in self._galleries.items() if held is None}
                self._galleries[key] = self._everyone() if chosen is None else self._some(chosen.values())
            return model, self._galleries[key]

    def at_hand(self) -> tuple[SpeakerModel, Gallery]:
        """`current`, but only some of a large store's people, unless all have been read and are quickly searched."""
        with self._store.transaction() as db:
            model = self.model()
            if self._has_everyone and (everyone := self.current()[1]).index(model):
                return model, everyone
            self._make_room(listed := blocks.sample(db, MOST_COMPARED))
            return model, Gallery(map(self._block, listed), *self.standing())

    def listing(self) -> Listing:
        with self._store.transaction() as db:
            listing = Listing(db, self._pages)
            self._pages = listing.pages
            return listing

    def standing(self) -> tuple[Correction, int]:
        """The store's correction, and the number of its people."""
        with self._store.transaction() as db:
            model = self.model()
            if not self._standing:
                # A store of format 1 that cannot be written has no trials, and must not be less strict for that.
                correction = trials.correction(db) or fitted(all_trials(self._store, model))
                self._standing = correction, blocks.count(db)
            return self._standing

    def _everyone(self) -> Gallery:
        with self._store.transaction() as db:
            listed = blocks.revisions(db)
        self._has_everyone = True
        self._make_room(listed)
        runs = [tuple(run) for _, run in groupby(listed, lambda key: key[0] // _RUN_PEOPLE)]
        # The last run changes with every enrolment, and one of many blocks has large voiceprints.
        self._runs = {run: self._runs[run] for run in runs[:-1] if run in self._runs}
        for run in runs[:-1]:
            if run not in self._runs and len(run) <= _MOST_RUN_BLOCKS:
                self._runs[run] = self._gathered(run)
        held = ([self._runs[run]] if run in self._runs else map(self._block, run) for run in runs)
        return Gallery(chain.from_iterable(held), *self.standing())

    def _gathered(self, run: tuple[Key, ...]) -> Block:
        """A few large arrays, which NumPy puts in huge pages, are searched a fifth faster than many small ones."""
        whole, views = blocks.gathered(list(map(self._block, run)))
        self._blocks.update(zip(run, views, strict=True))
        return whole

    def _make_room(self, listed: list[Key]) -> None:
        self._room = max(self._room, len(listed) + _REMEMBERED_BLOCKS)

    def _some(self, chosen: Iterable[str]) -> Gallery:
        people = []
        with self._store.transaction() as db:
            for id in sorted(self._store.get(name).id for name in chosen):
                block = self._block(blocks.holding(db, id))
                people.append(block[block.ids.searchsorted([id])])
        return Gallery([Block.join(people)], *self.standing())

    def _block(self, key: Key) -> Block:
        if key not in self._blocks:
            if len(self._blocks) >= self._room:
                del self._blocks[next(iter(self._blocks))]
            with self._store.transaction() as db:
                self._blocks[key] = blocks.read(db, key[0])
        return self._blocks[key]
