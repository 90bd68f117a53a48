"""Keeping each rollback journal with the store that it was written for.

SQLite finds a journal by the store's name. If a writer is killed and the file is then moved or replaced, it would roll
one store's pages into another, and leave the first half written. So every write first changes a random stamp: the
journal then holds the old stamp, and only its own store has that, as its current stamp or as the previous one.
"""

import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

SUFFIX = "-journal"

_MARK = "stamp:"
_STAMP = re.compile(rf"{_MARK}([0-9a-f]{{32}})".encode())
_NONE_YET = "0" * 32  # What the journal of a store's making stands for.
_FIRST_PAGE_WITHIN = 1 << 17  # A journal's header fills a sector, of at most 64 KB.


def begin_stamping(db: sqlite3.Connection) -> None:
    db.execute(f"CREATE TABLE stamps AS SELECT '{_MARK}{_NONE_YET}' AS current, '' AS previous")
    stamp(db)


def stamp(db: sqlite3.Connection) -> None:
    """The first change of each write."""
    fresh = _MARK + os.urandom(16).hex()
    db.execute("UPDATE stamps SET previous = substr(current, ?), current = ?", (len(_MARK) + 1, fresh))


def uri(path: Path, query: str) -> str:
    """SQLite takes no host in a URI, so that of a Windows share goes into the path."""
    return f"{re.sub('^file://(?!/)', 'file:////', path.as_uri())}?{query}"


def reunite(store: Path, *, search: bool) -> None:
    """Take away a journal that lies under `store`'s name and is another's. With `search`, also fetch its own."""
    own = Path(f"{store}{SUFFIX}")
    with suppress(OSError):  # The folder may be read-only, or somebody else as quick.
        if os.path.exists(own) and (found := _stray(own)):  # noqa: PTH110 - this is on every call's way
            owner = next((path for path in store.parent.iterdir() if _owns(path, found)), None)
            if owner:
                own.replace(f"{owner}{SUFFIX}")
            else:
                own.unlink()
        for name in os.listdir(store.parent) if search else ():  # noqa: PTH208 - the folder may be large
            if name.endswith(SUFFIX) and (found := _stray(store.with_name(name))) and _owns(store, found):
                store.with_name(name).replace(own)


def _stray(journal: Path) -> str | None:
    """Its stamp, if the file that it is named after does not have that."""
    found = _stamp_in(journal)
    named_after = Path(str(journal).removesuffix(SUFFIX))
    # A writer may have gone on to another journal meanwhile, so it is read again.
    return found if found and _has(named_after, found) is False and _stamp_in(journal) == found else None


def _owns(store: Path, wanted: str) -> bool:
    return wanted != _NONE_YET and bool(_has(store, wanted))


def _stamp_in(journal: Path) -> str | None:
    start = b""
    with suppress(OSError):
        if journal.is_file():
            with journal.open("rb") as file:
                start = file.read(_FIRST_PAGE_WITHIN)
    if start[:1].strip(b"\0") and start[16:20] == bytes(
        4
    ):  # Its header is written, and the file had no pages.
        return _NONE_YET
    return found[1].decode() if (found := _STAMP.search(start)) else None


def _has(store: Path, wanted: str) -> bool | None:
    """None if the file is too far from whole to tell.

    SQLite does the reading, since closing the file in any other way would drop this process's locks on it.
    """
    unmade = None if wanted == _NONE_YET else False
    try:
        if not store.is_file() or not store.stat().st_size:
            return unmade
        with closing(sqlite3.connect(uri(store, "immutable=1"), uri=True)) as db:
            db.execute("PRAGMA writable_schema = ON")  # Or a half-written file would be refused.
            return any(wanted in text for row in db.execute("SELECT * FROM stamps") for text in row)
    except sqlite3.Error as error:
        return {sqlite3.SQLITE_ERROR: False, sqlite3.SQLITE_NOTADB: unmade}.get(error.sqlite_errorcode)
