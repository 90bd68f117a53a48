"""Copies of a store, made and put back while others use it. A backup is itself a store."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from spkengine.errors import StoreError
from spkengine.files import is_stream, private_draft
from spkengine.jobs import checkpoint
from spkengine.store.store import Store

_PAGES_PER_STEP = 4_096


def _copy(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    def step(status: int, *_: int) -> None:
        if status != sqlite3.SQLITE_DONE:  # The last step has committed, so it is too late to stop.
            checkpoint()

    source.backup(target, pages=_PAGES_PER_STEP, progress=step, sleep=0.01)


def back_up(store: Store, path: Path) -> None:
    if os.path.lexists(path) and not is_stream(path):
        raise StoreError(f"{path} already exists, and a backup replaces nothing: give a new name")
    try:
        with private_draft(path) as draft, closing(sqlite3.connect(draft)) as copy, store.transaction() as db:
            _copy(db, copy)
    except OSError as error:
        raise StoreError(f"cannot write the backup {path}: {error.strerror}") from None


def restore(store: Store, path: Path) -> None:
    """Make `store` what the backup at `path` is, in one step, once all of that has been found sound."""
    with closing(Store.open(path, None)) as backup:
        if backup.path.samefile(store.path):
            raise StoreError(f"{path} is the store itself")
        with backup.transaction() as source:
            if source.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise StoreError(f"{path} is damaged: nothing was restored")
            backup.model()
            for speaker in backup.speakers():
                backup.voiceprints(speaker.id)
            with store.database.connection() as target:
                _copy(source, target)
