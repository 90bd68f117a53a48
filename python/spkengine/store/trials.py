"""The store's own impostor trials, and the correction that follows from them."""

import sqlite3
import zlib
from collections.abc import Mapping

import numpy as np

from spkengine.scoring.correction import Correction
from spkengine.scoring.impostors import MOST_PROBES, TRIAL, Trials, fitted

_KEY = "correction"


def correction(db: sqlite3.Connection) -> Correction | None:
    """None if the trials have yet to be made, as in a store that was of format 1."""
    row = db.execute("SELECT value FROM settings WHERE key = ?", (_KEY,)).fetchone()
    return row and Correction.model_validate_json(row[0])


def rank(id: int) -> int:
    """The people of lowest rank keep their trials, which makes those a fair sample of a store of any size."""
    return zlib.crc32(id.to_bytes(8)) * 2_654_435_761 % 2**32


def speakers(db: sqlite3.Connection) -> list[int]:
    """Those whose trials are kept."""
    return [id for (id,) in db.execute("SELECT speaker FROM trials")]


def replace(db: sqlite3.Connection, made: Mapping[int, Trials]) -> None:
    """Drop all the trials for these, which are under the ids of those who spoke."""
    db.execute("DELETE FROM trials")
    update(db, made)


def update(db: sqlite3.Connection, made: Mapping[int, Trials], *, forget: int | None = None) -> None:
    """Add trials, after dropping all that `forget` had a part in."""
    held = {id: np.frombuffer(blob, TRIAL) for id, blob in db.execute("SELECT speaker, trials FROM trials")}
    kept = {id: own for id, own in held.items() if id != forget}
    if forget is not None:
        kept |= {id: own[others] for id, own in kept.items() if not (others := own["id"] != forget).all()}
    kept |= made
    kept = {id: kept[id] for id in sorted(kept, key=rank)[:MOST_PROBES]}
    db.executemany("DELETE FROM trials WHERE speaker = ?", [(id,) for id in held.keys() - kept.keys()])
    changed = [(id, own.tobytes()) for id, own in kept.items() if own is not held.get(id)]
    db.executemany("REPLACE INTO trials VALUES (?, ?)", changed)
    db.execute("REPLACE INTO settings VALUES (?, ?)", (_KEY, fitted(kept).model_dump_json()))
