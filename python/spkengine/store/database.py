"""A SQLite connection that threads and processes can share safely, with errors that users can act on."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from spkengine.errors import StoreError
from spkengine.jobs import checkpoint
from spkengine.store.schema import PAGE_SIZE

T = TypeVar("T")

_PATIENCE_SECONDS = 120
_WAIT_SECONDS = 0.02  # SQLite cannot be interrupted while it waits, so it waits often and briefly.


class Database:
    """Transactions nest: an inner one is part of the outer."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        with _forking:
            _open.add(self)

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connect()
            except sqlite3.Error as error:
                raise self._explained(error) from error

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self.connection() as connection:
            if connection.in_transaction:
                yield connection
                return
            try:
                # Either way the lock is taken here, so that no later statement finds the file busy.
                self._patiently(lambda: connection.execute("BEGIN EXCLUSIVE" if write else "BEGIN"))
                self._patiently(lambda: connection.execute("PRAGMA schema_version").fetchall())
                yield connection
                connection.commit()
            finally:
                connection.rollback()

    def close(self) -> None:
        with self._lock:
            self._disconnect()
            self._closed = True

    def _connect(self) -> sqlite3.Connection:
        if self._closed:
            raise StoreError(f"the store {self.path} is closed")
        if self._connection is None:
            uri = f"{self.path.as_uri()}?mode=rw"
            connection = sqlite3.connect(
                uri, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            # The rollback journal, SQLite's default, leaves no side file in which removed voices could linger.
            for setting in (
                f"page_size = {PAGE_SIZE}",
                "secure_delete = ON",
                "trusted_schema = OFF",
                "temp_store = MEMORY",
            ):
                connection.execute(f"PRAGMA {setting}")
            self._connection = connection
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _patiently(self, attempt: Callable[[], T]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return attempt()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                checkpoint()

    def _explained(self, error: sqlite3.Error) -> StoreError:
        cause = {
            sqlite3.SQLITE_NOTADB: "is not a spkengine store",
            sqlite3.SQLITE_CORRUPT: "is damaged: move it away, and restore a backup",
            sqlite3.SQLITE_FULL: "cannot be written, as the disk is full; nothing was changed",
            sqlite3.SQLITE_IOERR: "cannot be read or written: its disk is full or failing; nothing was changed",
            sqlite3.SQLITE_BUSY: "is kept locked by another program",
            sqlite3.SQLITE_READONLY: "is read-only",
        }.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, f"cannot be used: {error}")
        return StoreError(f"{self.path} {cause}")


# A SQLite connection must not cross a fork. Each is closed just before, and both sides connect anew.
_open: weakref.WeakSet[Database] = weakref.WeakSet()
_held: list[Database] = []
_forking = threading.Lock()


def _before_fork() -> None:
    _forking.acquire()
    _held.extend(_open)
    for database in _held:
        database._lock.acquire()
        database._disconnect()


def _after_fork() -> None:
    while _held:
        _held.pop()._lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
