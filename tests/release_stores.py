"""The stores that the first release wrote, and what that release answered about them.

Nothing here imports spkengine, so what the code under test does to formats cannot change a fixture.
"""

import hashlib
import json
import lzma
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import safetensors.numpy

FIXTURES = Path(__file__).resolve().parent / "fixtures" / "release-1"

STORES = {
    "default": "gmm-ubm with kept speech: profiles, an avatar, a noise sample and an input device",
    "no-speech": "The same people and settings, with keep_speech=False",
    "calibrated": "gmm-ubm with kept speech, calibrated on a folder of ten voices",
    "vq": "vq with kept speech",
    "denoised": "gmm-ubm with ltsd and noise reduction, so that its scores depend on its noise sample; no speech",
    "neural": "The hub's CAM++, with no speech. Give a copy of the network as the option model_file",
}

_SQLITE_HEADER = 100
_OWN_ROWS = {
    "clips": "digest",
    "pieces": "seconds, speech, flac",
    "voiceprints": "band, checksum, traits, arrays",
}


def released_store(name: str, folder: Path) -> Path:
    """Write one of `STORES` in `folder`, byte for byte as the release did, and return its path."""
    made = _read_json(f"{name}.json")["file"]
    model = shipped_model(made["package"], made["model"])
    path = Path(folder) / f"{name}.db"
    with path.open("xb") as file:
        file.write(lzma.decompress((FIXTURES / "stores" / f"{name}.db.xz").read_bytes()))
    path.chmod(0o600)
    arrays = safetensors.numpy.load_file(model)
    write_arrays(path, {key: arrays[key].tobytes() for key in made["stripped"] if key in arrays})
    if sha256(path.read_bytes()) != made["sha256"]:
        path.unlink()
        raise AssertionError(
            f"{name}.db is not what the release wrote, as {model} no longer has that release's arrays. "
            f"Do not make the store again: put the released {model.name} in {FIXTURES}"
        )
    return path


def released_answers(name: str) -> dict:
    """The store's `backend`, `speakers` and settings, and the release's results of `verify`, `identify` and `label`."""
    return _read_json(f"{name}.json")["answers"]


def shipped_model(package: str, name: str) -> Path:
    """The model file of that name: a copy among the fixtures, else the one anywhere in the installed package."""
    folders = [FIXTURES, *map(Path, find_spec(package).submodule_search_locations)]
    for path in (path for folder in folders for path in folder.rglob(name)):
        return path
    raise AssertionError(f"{package} no longer ships {name}: put the released file in {FIXTURES}")


def write_arrays(store: Path, arrays: Mapping[str, bytes]) -> None:
    """Overwrite arrays of the store's model where they lie, and leave every other byte of the file as it is."""
    with store.open("rb") as file:
        header = file.read(_SQLITE_HEADER)
    with closing(sqlite3.connect(store, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        ((row,),) = db.execute("SELECT rowid FROM model").fetchall()
        with db.blobopen("model", "file", row) as blob:
            for key, start, size in list(_places(blob, arrays)):
                if len(arrays[key]) == size:  # Any other is left out, which the checksum then shows.
                    blob.seek(start)
                    blob.write(arrays[key])
    with store.open("r+b") as file:
        file.write(header)  # SQLite has counted the write there, and noted its own version.


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _places(model: sqlite3.Blob, keys: Iterable[str]) -> Iterator[tuple[str, int, int]]:
    """Where each array starts in a safetensors file, and its size."""
    length = int.from_bytes(model.read(8), "little")
    index = json.loads(model.read(length))
    for key in keys:
        start, end = index[key]["data_offsets"]
        yield key, 8 + length + start, end - start


def _read_json(name: str) -> dict:
    return json.loads((FIXTURES / "stores" / name).read_text("utf-8"))


def add_twins(store: Path, name: str, count: int) -> Path:
    """Give a store of the release `count` more people, each with all that it holds of `name`'s voice."""
    with closing(sqlite3.connect(store)) as db, db:
        (original,) = db.execute("SELECT id FROM speakers WHERE name = ?", [name]).fetchone()
        for twin in (f"twin {number}" for number in range(count)):
            columns = "revision, speech_seconds, clips, band, speech_kept, enrolled_at"
            query = f"INSERT INTO speakers (key, name, {columns}) SELECT ?, ?, {columns} FROM speakers WHERE id = ?"
            id = db.execute(query, (twin, twin, original)).lastrowid
            for table, columns in _OWN_ROWS.items():
                query = f"INSERT INTO {table} (speaker, {columns}) SELECT ?, {columns} FROM {table} WHERE speaker = ?"
                db.execute(query, (id, original))
    return store
