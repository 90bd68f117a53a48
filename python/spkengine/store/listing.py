"""Everyone in a store at one moment, in about 40 bytes each: a person's row is made when it is asked for."""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from spkengine import names
from spkengine.errors import DamagedStoreError
from spkengine.store import blocks
from spkengine.store.store import SpeakerRow

_FACTS = "revision, clips, last_clip, speech_kept, enrolled_at"
_NO_PROFILE = None, None


@dataclass(frozen=True, eq=False)
class Page:
    """The people of one block. Those who were added together share the `usual` facts, and the `others` are by id."""

    people: blocks.People
    usual: tuple[Any, ...]
    others: dict[int, tuple[Any, ...]]

    @cached_property
    def loose_names(self) -> bytes:
        """A line for each, in UTF-8."""
        return names.loose(str(self.people.names)).encode()


class Listing:
    """In the order of enrolment."""

    def __init__(self, db: sqlite3.Connection, known: Mapping[tuple[int, int], Page]) -> None:
        """Of the `pages` of an earlier listing, those that are still `known` to be so are not read again."""
        self.pages = {key: known.get(key) or _page(db, key[0]) for key in blocks.revisions(db)}
        self._pages = list(self.pages.values())
        self._starts = list(accumulate((len(page.people.ids) for page in self._pages), initial=0))
        self._profiles = {row[0]: row[1:] for row in db.execute("SELECT speaker, age, sex FROM profiles")}
        self._avatars = {id for (id,) in db.execute("SELECT speaker FROM avatars")}

    def __len__(self) -> int:
        return self._starts[-1]

    def names(self) -> Iterator[str]:
        return (name for page in self._pages for name in page.people.names)

    def rows(self) -> Iterator[SpeakerRow]:
        return map(self.row, range(len(self)))

    def row(self, place: int) -> SpeakerRow:
        index = bisect_right(self._starts, place) - 1
        page, row = self._pages[index], place - self._starts[index]
        ids, listed, seconds = page.people
        id = ids.item(row)
        facts: tuple[Any, ...]
        facts = *page.others.get(id, page.usual), *self._profiles.get(id, _NO_PROFILE), id in self._avatars
        return SpeakerRow(listed[row], seconds.item(row), id, *facts)


def _page(db: sqlite3.Connection, first: int) -> Page:
    people = blocks.people(db, first)
    if not (usual := db.execute(f"SELECT {_FACTS} FROM speakers WHERE id = ?", (first,)).fetchone()):
        raise DamagedStoreError("the list of people in the store is damaged: restore it from a backup")
    query = f"SELECT id, {_FACTS} FROM speakers WHERE id BETWEEN ? AND ? AND revision != ?"
    others = db.execute(query, (first, int(people.ids[-1]), usual[0]))
    return Page(people, usual, {row[0]: row[1:] for row in others})
