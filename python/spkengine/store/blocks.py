"""Names and voiceprints, kept in blocks: opening reads few rows, and a change rewrites one.

A block holds the people with ids from its `first` up to the next block's. A newcomer starts a block, and the last two
are joined while the later is as large as the earlier, so that few others are written and packed again.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spkengine.errors import DamagedStoreError
from spkengine.names import some_of
from spkengine.scoring.gallery import Block
from spkengine.stack import Stack
from spkengine.store import blobs

MOST_BYTES = 1 << 19

_COLUMNS = "revision, count, size, people, voiceprints"


class Names(Sequence[str]):
    """Lines of UTF-8, decoded as they are asked for: a million strings would take 70 MB."""

    def __init__(self, lines: NDArray[np.uint8]) -> None:
        self._lines = lines

    def __str__(self) -> str:
        return self._lines.tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return iter(str(self).split("\n"))

    def __len__(self) -> int:
        return len(self._breaks) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        row = range(len(self))[index]
        return self._lines[self._breaks.item(row) + 1 : self._breaks.item(row + 1)].tobytes().decode()

    @cached_property
    def _breaks(self) -> NDArray[np.int32]:
        return np.concatenate(
            [[-1], np.flatnonzero(self._lines == ord("\n")), [len(self._lines)]], dtype=np.int32
        )


class People(NamedTuple):
    """A block without its voiceprints."""

    ids: NDArray[np.int64]
    names: Sequence[str]
    speech_seconds: NDArray[np.float64]


def new_revision() -> int:
    """Random rather than counted, so that no other store or backup repeats it. All take the same room."""
    return 1 << 40 | int.from_bytes(os.urandom(5))


def revisions(db: sqlite3.Connection) -> list[tuple[int, int]]:
    """Each block's first id, and a number that changes with it."""
    return db.execute("SELECT first, revision FROM blocks ORDER BY first").fetchall()


def count(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT total(count) FROM blocks").fetchone()[0])


def sample(db: sqlite3.Connection, people: int) -> list[tuple[int, int]]:
    """`revisions` of blocks that hold everyone, or else about so many from all over and the latest to come."""
    rows = db.execute("SELECT first, revision, count FROM blocks ORDER BY first").fetchall()
    later = np.cumsum([0, *(row[2] for row in reversed(rows))])[::-1]
    step = -(-later[0] // people)
    return [row[:2] for at, row in enumerate(rows) if at % step == 0 or later[at + 1] < people // 8]


def holding(db: sqlite3.Connection, id: int) -> tuple[int, int]:
    """The same for the block of one person."""
    row = db.execute(
        "SELECT first, revision FROM blocks WHERE first <= ? ORDER BY first DESC", (id,)
    ).fetchone()
    if row is None:
        raise DamagedStoreError("somebody's voiceprint is missing from the store: restore it from a backup")
    return int(row[0]), int(row[1])


def people(db: sqlite3.Connection, first: int) -> People:
    try:
        arrays = blobs.read_arrays(
            *db.execute("SELECT people FROM blocks WHERE first = ?", (first,)).fetchone()
        )
    except ValueError as error:
        raise DamagedStoreError("some names in the store are damaged: restore it from a backup") from error
    return People(arrays["ids"], Names(arrays["names"]), arrays["speech_seconds"])


def read(db: sqlite3.Connection, first: int) -> Block:
    listed, query = people(db, first), "SELECT voiceprints FROM blocks WHERE first = ?"
    try:
        return Block(*listed, blobs.read_stack(*db.execute(query, (first,)).fetchone()))
    except ValueError as error:
        raise DamagedStoreError(
            f"the voiceprints of {some_of(listed.names)} are damaged: restore a backup, or run `spkengine rebuild`"
        ) from error


def after(db: sqlite3.Connection, id: int) -> Block | None:
    """The people who follow that id, as many as share a block."""
    query = """SELECT first FROM blocks WHERE first >= (SELECT coalesce(max(first), 0) FROM blocks WHERE first <= ?)
               ORDER BY first LIMIT 2"""
    for (first,) in db.execute(query, (id,)).fetchall():
        if (ids := people(db, first).ids)[-1] > id:
            return read(db, first)[int(ids.searchsorted(id, "right")) :]
    return None


def gathered(blocks: Sequence[Block]) -> tuple[Block, list[Block]]:
    """All of `blocks` as one, and each of them again as a view of that."""
    texts = [str(block.names).encode() for block in blocks]
    lines, stack = np.frombuffer(b"\n".join(texts), np.uint8), Stack.join(one.voiceprints for one in blocks)
    ids, seconds = (
        np.concatenate([one.ids for one in blocks]),
        np.concatenate([one.speech_seconds for one in blocks]),
    )
    rows = pairwise(accumulate(map(len, blocks), initial=0))
    spans = pairwise(accumulate((len(text) + 1 for text in texts), initial=0))
    views = []
    for (first, end), (start, stop) in zip(rows, spans, strict=True):
        own = Stack({key: column[first:end] for key, column in stack.columns.items()}, end - first)
        views.append(Block(ids[first:end], Names(lines[start : stop - 1]), seconds[first:end], own))
    return Block(ids, Names(lines), seconds, stack), views


def replace(db: sqlite3.Connection, id: int, person: Block | None) -> None:
    """Change or drop one person."""
    first = holding(db, id)[0]
    block = read(db, first)
    row = int(block.ids.searchsorted(id))
    _swap(db, [first], Block.join([block[:row], *filter(None, [person]), block[row + 1 :]]))


def append(db: sqlite3.Connection, block: Block) -> None:
    """Add people whose ids are above all others."""
    joined, count = [], len(block)
    size = count * _bytes_each(block)
    for first, others, their_size in db.execute(
        "SELECT first, count, size FROM blocks ORDER BY first DESC LIMIT 32"
    ):
        if others > count or size + their_size > MOST_BYTES:
            break
        joined.append(first)
        count, size = count + others, size + their_size
    _swap(db, joined, Block.join([*(read(db, first) for first in reversed(joined)), block]))


def extend(db: sqlite3.Connection, blocks: Iterable[Block]) -> None:
    """`append` for many, however they come, in blocks that are about full."""
    for block in _regrouped(blocks):
        append(db, block)


def _bytes_each(block: Block) -> int:
    return 32 + sum(array.nbytes for array in block.voiceprints[0].values())


def _regrouped(blocks: Iterable[Block]) -> Iterator[Block]:
    held: list[Block] = []
    count = most = 0
    for block in blocks:
        most = most or max(MOST_BYTES // _bytes_each(block), 1)
        held.append(block)
        count += len(block)
        while count >= most:
            whole = Block.join(held)
            yield whole[:most]
            held, count = [whole[most:]], count - most
    if count:
        yield Block.join(held)


def _swap(db: sqlite3.Connection, old: Sequence[int], block: Block) -> None:
    # Where a row keeps its size, an update writes only the pages that differ.
    same = bool(block) and block.ids[0] in old
    db.executemany(
        "DELETE FROM blocks WHERE first = ?", [(one,) for one in old if not same or one != block.ids[0]]
    )
    if block:
        names = np.frombuffer("\n".join(block.names).encode(), np.uint8)  # No name has a control character.
        listed = blobs.write_arrays(
            {"ids": block.ids, "names": names, "speech_seconds": block.speech_seconds}
        )
        voiceprints = blobs.write_stack(block.voiceprints)
        db.execute(
            f"UPDATE blocks SET ({_COLUMNS}) = (?, ?, ?, ?, ?) WHERE first = ?"
            if same
            else f"INSERT INTO blocks ({_COLUMNS}, first) VALUES (?, ?, ?, ?, ?, ?)",
            (new_revision(), len(block), len(voiceprints), listed, voiceprints, int(block.ids[0])),
        )
