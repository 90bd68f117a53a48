"""A store's people at one moment, to be listed and searched with no wait for the disk, even a million of them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import overload

import numpy as np
from numpy.typing import NDArray

from spkengine import names
from spkengine.results import Speaker
from spkengine.store import SpeakerRow
from spkengine.store.listing import Listing

MOST_FOUND = 2_000


class People(Sequence[Speaker]):
    """Some of a `Directory`, in some order. A `Speaker` is made when it is asked for."""

    def __init__(self, speaker: Callable[[int], Speaker], places: NDArray[np.intp]) -> None:
        self._speaker, self.places = speaker, places

    def __len__(self) -> int:
        return len(self.places)

    @overload
    def __getitem__(self, index: int) -> Speaker: ...
    @overload
    def __getitem__(self, index: slice) -> "People": ...
    def __getitem__(self, index: int | slice) -> "Speaker | People":
        if isinstance(index, slice):
            return People(self._speaker, self.places[index])
        return self._speaker(self.places.item(index))


class Directory(People):
    """Everyone, in the order of enrolment."""

    def __init__(self, listing: Listing, speaker: Callable[[SpeakerRow], Speaker]) -> None:
        super().__init__(lambda place: speaker(listing.row(place)), np.arange(len(listing)))
        self._listing = listing

    def names(self) -> Iterator[str]:
        return self._listing.names()

    def by_name(self) -> People:
        """Everyone in order of name, which takes a second for a million."""
        keys = list(map(names.fold, self.names()))
        return People(self._speaker, np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp))

    def prepare_search(self) -> None:
        """Do now what the first `place` or `search` would have to."""
        self._holding(b"\n")

    def place(self, name: str) -> int | None:
        """That of whoever has this name, in any spelling of it."""
        alike = self._holding(b"\n %b\n" % _typed(name))
        return next((place for place in alike if names.fold(self[place].name) == names.fold(name)), None)

    def search(self, typed: str) -> People:
        """Up to `MOST_FOUND` whose names hold `typed`, whatever its case and accents.

        The very name comes first, then names that begin with it, then those with a word that does.
        """
        part = _typed(typed)
        ways = [b"\n %b\n" % part, b"\n " + part, b" " + part, part]
        found: dict[int, bytes] = {}
        # Each way finds some of what the next does, so the names are read to their end only once.
        for way in reversed(ways):
            found |= (some := self._holding(way))
            if len(some) < MOST_FOUND:
                break

        def rank(place: int) -> tuple[int, bool, bytes]:
            best = [way in found[place] for way in ways].index(True)
            return best, not best and names.fold(self[place].name) != names.fold(typed), found[place]

        return People(self._speaker, np.array(sorted(found, key=rank)[:MOST_FOUND], np.intp))

    def _holding(self, part: bytes) -> dict[int, bytes]:
        """The places and the lines of the first `MOST_FOUND` who have `part` in theirs."""
        text, starts = self._lines

        def spans() -> Iterator[tuple[int, int]]:
            end = 0
            while (at := text.find(part, end)) >= 0 and (end := text.find(b"\n", at + 1)) >= 0:
                yield text.rfind(b"\n", 0, at + 1), end + 1

        found = dict(islice(spans(), MOST_FOUND))
        places = starts.searchsorted(list(found)).tolist()
        return {place: text[start:end] for place, (start, end) in zip(places, found.items(), strict=True)}

    @cached_property
    def _lines(self) -> tuple[bytes, NDArray[np.intp]]:
        """What is searched, in which each name follows a line break and a space, and where each line starts."""
        pages = (page.loose_names for page in self._listing.pages.values())
        text = b"\n".join([b"", *pages]).replace(b"\n", b"\n ") + b"\n"
        return text, np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))


def _typed(text: str) -> bytes:
    return " ".join(names.loose(text).strip().splitlines()).encode(errors="replace")
