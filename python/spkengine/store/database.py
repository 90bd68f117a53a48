"""A SQLite connection to whatever store is at a path now, which threads and processes can share."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from spkengine.errors import DamagedStoreError, StoreError
from spkengine.jobs import checkpoint
from spkengine.store import journals, schema

MEMORY = ":memory:"
"""In place of a path: a store that is in no file, and ends with its engine."""

_PATIENCE_SECONDS = 120
_LONGEST_WAIT = 0.02
_SETTINGS = (
    # The rollback journal, SQLite's default, leaves no side file in which removed voices could linger.
    f"page_size = {schema.PAGE_SIZE}",
    "secure_delete = ON",
    "trusted_schema = OFF",
    "temp_store = MEMORY",
    # A write is done once its journal is deleted, so that too must reach the disk.
    "synchronous = EXTRA",
    "fullfsync = ON",
)


class Database:
    """Transactions nest: an inner one is part of the outer. Each outer one looks at the path anew.

    A store of an older format is migrated first or, if it is not to be changed, read through tables in memory.
    """

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self._read_only = read_only
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._file: Path | None = None  # `path` without its links, after which SQLite names the journal.
        self._seen: tuple[int, ...] = ()
        self._inside = self._overlaid = self._closed = False
        with _forking:
            _open.add(self)

    @contextmanager
    def transaction(self, *, write: bool = False, blank: bool = False) -> Iterator[sqlite3.Connection]:
        """With `blank`, the file may be an empty one."""
        with self._lock:
            outermost = not self._inside
            try:
                if outermost:
                    self._patiently(lambda: self._begin(write, blank))
                    self._inside = True
                assert self._connection
                yield self._connection
                if outermost and write:
                    self._patiently(self._commit)
            except sqlite3.Error as error:
                raise self._explained(error) from error
            finally:
                if outermost:
                    self._inside = False
                    self._roll_back()

    def close(self) -> None:
        with self._lock:
            self._disconnect()
            self._closed = True

    def _begin(self, write: bool, blank: bool) -> bool:
        """Take the lock, so that no later statement finds the file busy. False if it is to be tried again."""
        self._roll_back()
        db = self._connect()
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        application, version = (
            db.execute(f"PRAGMA {key}").fetchone()[0] for key in ("application_id", "user_version")
        )
        if application != schema.APPLICATION_ID:
            if self._status()[2:3] not in ((), (0,)):
                raise StoreError(f"{self.path} is not a spkengine store")
            if not blank:
                raise self._missing()
        elif version > schema.FORMAT:
            raise StoreError(f"{self.path} has store format {version}: it needs a newer spkengine")
        elif version < schema.FORMAT and (write or not self._overlaid):
            self._migrate(db, write)
            return False
        elif write:
            journals.stamp(db)
        return True

    def _migrate(self, db: sqlite3.Connection, write: bool) -> None:
        from spkengine.store.migration import migrate

        self._roll_back()
        try:
            db.execute("BEGIN IMMEDIATE")
            migrate(db, self.path, in_place=True)
        except sqlite3.OperationalError as error:
            if write or _code(error) not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise
            self._roll_back()
            db.execute("BEGIN")
            migrate(db, self.path, in_place=False)
            self._overlaid = True
        self._patiently(self._commit)

    def _commit(self) -> bool:
        assert self._connection
        if self._status()[:2] != self._seen[:2]:
            raise StoreError(f"{self.path} was moved or replaced meanwhile: nothing was changed")
        self._connection.commit()
        return True

    def _roll_back(self) -> None:
        try:
            if self._connection:
                self._connection.rollback()
        except sqlite3.Error:  # As when its journal has followed a file that was moved. That will undo it.
            self._disconnect()

    def _status(self) -> tuple[int, ...]:
        """Which file is at the path, its size, and when it was last changed; nothing if there is none."""
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return ()
        except OSError as error:
            raise StoreError(f"cannot open the store {self.path}: {error.strerror}") from None
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _connect(self) -> sqlite3.Connection:
        if self._closed:
            raise StoreError(f"the store {self.path} is closed")
        # SQLite would not notice another file, and can miss other contents that were copied over this one.
        if self._connection and self._file and self._status() == self._seen:
            journals.reunite(self._file, search=False)
            return self._connection
        self._disconnect()
        known, self._seen, self._file = self._seen[:2], self._status(), self.path.resolve()
        journals.reunite(self._file, search=self._seen[:2] != known)
        if not self._seen:
            raise self._missing()
        uri = journals.uri(self._file, "mode=ro" if self._read_only else "mode=rw")
        db = sqlite3.connect(uri, 0, isolation_level=None, check_same_thread=False, uri=True)
        try:
            for setting in _SETTINGS:
                db.execute(f"PRAGMA {setting}")
        except BaseException:
            db.close()
            raise
        self._connection = db
        return db

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection, self._overlaid = None, False

    def _let_go(self) -> None:
        """Of what must not cross a fork."""
        self._disconnect()

    def _patiently(self, attempt: Callable[[], bool]) -> None:
        """SQLite's own waiting cannot be interrupted, and would not look at the path again."""
        deadline, wait = time.monotonic() + _PATIENCE_SECONDS, 0.0002
        while True:
            try:
                if attempt():
                    return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                checkpoint()
                time.sleep(wait := min(2 * wait, _LONGEST_WAIT))

    def _missing(self) -> StoreError:
        return StoreError(f"there is no store at {self.path}: enrol somebody first, or check the path")

    def _explained(self, error: sqlite3.Error) -> StoreError:
        if _code(error) == sqlite3.SQLITE_CORRUPT:
            return DamagedStoreError(f"{self.path} is damaged: move it away, and restore a backup")
        cause = {
            sqlite3.SQLITE_NOTADB: "is not a spkengine store",
            sqlite3.SQLITE_FULL: "cannot be written, as the disk is full; nothing was changed",
            sqlite3.SQLITE_IOERR: "cannot be read or written: its disk is full or failing; nothing was changed",
            sqlite3.SQLITE_BUSY: "is kept locked by another program",
            sqlite3.SQLITE_READONLY: "is read-only",
        }.get(_code(error), f"cannot be used: {error}")
        return StoreError(f"{self.path} {cause}")


class MemoryDatabase(Database):
    """One connection for good, since the data is in it. It holds no lock on any file, so it can cross a fork."""

    def __init__(self) -> None:
        super().__init__(Path(MEMORY))
        self._connection = sqlite3.connect(MEMORY, isolation_level=None, check_same_thread=False)
        self._connection.execute("PRAGMA temp_store = MEMORY")

    def _begin(self, write: bool, blank: bool) -> bool:
        if not self._connection:
            raise StoreError("the store in memory is closed")
        self._connection.execute("BEGIN")
        return True

    def _status(self) -> tuple[int, ...]:
        return ()

    def _let_go(self) -> None:
        pass


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


# A SQLite connection must not cross a fork. Each is closed just before, and both sides connect anew.
_open: weakref.WeakSet[Database] = weakref.WeakSet()
_held: list[Database] = []
_forking = threading.Lock()


def _before_fork() -> None:
    _forking.acquire()
    _held.extend(_open)
    for database in _held:
        database._lock.acquire()
        database._let_go()


def _after_fork() -> None:
    while _held:
        _held.pop()._lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
