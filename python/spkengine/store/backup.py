"""Copies of a store, made and put back while others use it. A backup is itself a store."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from spkengine.errors import ArgumentError, DamagedStoreError, StoreError
from spkengine.files import is_stream, private_draft
from spkengine.jobs import checkpoint
from spkengine.store import blocks, schema
from spkengine.store.listing import Listing
from spkengine.store.store import Store

_PAGES_PER_STEP = 4_096


def back_up(store: Store, path: Path) -> int:
    """Return how many people were copied."""
    if os.path.lexists(path) and not is_stream(path):
        raise StoreError(f"{path} already exists, and a backup replaces nothing: give a new name")
    try:
        with private_draft(path) as draft, closing(sqlite3.connect(draft)) as copy, store.transaction() as db:
            db.backup(copy, pages=_PAGES_PER_STEP, progress=lambda *_: checkpoint())
            return int(db.execute("SELECT count(*) FROM speakers").fetchone()[0])
    except OSError as error:
        raise StoreError(f"cannot write the backup {path}: {error.strerror}") from None


def restore(store: Store, path: Path, *, replace: bool) -> int:
    """Make `store` what the backup at `path` is, once all of that has been found sound, and count its people."""
    # The backup is held from the check to the end of the copy, and is never changed, even by a migration.
    with closing(Store(path, read_only=True)) as backup, backup.transaction() as source:
        if store.path.exists() and backup.path.samefile(store.path):
            raise StoreError(f"{path} is the store itself")
        try:
            people = _check(backup)
        except DamagedStoreError as error:
            raise StoreError(f"nothing was restored, as {str(error).rpartition(': ')[0]}") from None
        try:
            _copy(source, store, replace)
        except DamagedStoreError:
            if not replace:
                raise
            store.path.resolve().unlink()  # Its tables cannot even be emptied.
            _copy(source, store, replace)
        return people


def _check_pages(store: Store) -> None:
    with store.transaction() as db:
        if db.execute("PRAGMA main.integrity_check(1)").fetchone() != ("ok",):
            raise DamagedStoreError(f"{store.path} is damaged: move it away, and restore a backup")


def _check(backup: Store) -> int:
    with backup.transaction() as db:
        _check_pages(backup)
        backup.state(), backup.recipe(), backup.model(), backup.noise()
        for first, _ in blocks.revisions(db):
            blocks.read(db, first)
        if (people := blocks.count(db)) != db.execute("SELECT count(*) FROM speakers").fetchone()[0]:
            raise DamagedStoreError(f"the list of people in {backup.path} is damaged: restore a backup")
        for speaker in Listing(db, {}).rows():
            checkpoint()
            for clip in backup.clips(speaker) if speaker.last_clip else ():
                backup.speech(speaker, [clip], float("inf"))
            if speaker.has_avatar:
                backup.avatar(speaker.name)
    return people


def _copy(source: sqlite3.Connection, store: Store, replace: bool) -> None:
    with store.making(), store.change(model=True) as db:
        if not replace and blocks.revisions(db):
            raise ArgumentError(
                f"people are enrolled in {store.path}: add --replace to drop them for the backup's"
            )
        _check_pages(store)
        for table in schema.TABLES:
            db.execute(f"DELETE FROM {table}")
            rows = source.execute(f"SELECT * FROM {table}")
            db.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", _stoppable(rows)
            )


def _stoppable(rows: sqlite3.Cursor) -> Iterator[Any]:
    for row in rows:
        checkpoint()
        yield row
