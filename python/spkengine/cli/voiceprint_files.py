"""Voiceprints in files: the lines of JSON that `embed` writes, what `Voiceprint` saves, and NumPy arrays."""

import base64
import io
import json
import os
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from typer import echo

from spkengine.audio.folders import SUFFIXES
from spkengine.errors import ArgumentError, VoiceprintError
from spkengine.files import Output, private_draft
from spkengine.voiceprint import MAGIC, Voiceprint

_MAGIC_AS_TEXT = base64.b64encode(MAGIC[:3])
_LONGEST = 1 << 26  # In bytes: far more than any voiceprint, so that a wrong file is not read whole.


@dataclass(frozen=True)
class Entry:
    """A voiceprint, or the `error` that is in its place."""

    voiceprint: Voiceprint | None
    name: str | None = None
    source: str | None = None
    error: str | None = None

    def line(self) -> bytes:
        fields: dict[str, Any] = {"name": self.name, "source": self.source, "error": self.error}
        if one := self.voiceprint:
            fields |= {
                "backend": one.backend,
                "speech_seconds": one.speech_seconds,
                # By way of text, which has only the digits that a float32 needs.
                "vector": None if one.vector is None else list(map(float, one.vector.astype(str))),
                "voiceprint": one.to_text(),
            }
        return f"{json.dumps(fields, separators=(',', ':'))}\n".encode()


def voice_in(file: Path) -> Voiceprint | Path:
    """The voiceprint that `file` holds, or else `file`, as a recording.

    What is named as a recording is one, so that an upload cannot bring a voiceprint. So is a pipe, which cannot be
    looked into and then read again.
    """
    if file.suffix.lower() in (".npy", ".npz"):
        raise VoiceprintError(f"{file} has only vectors: keep voiceprints in a .jsonl file to compare them")
    if file.suffix.lower() in SUFFIXES or not os.path.isfile(file):  # noqa: PTH113 - it never raises
        return file
    with _opened(file) as stream:
        if not stream.read(8).removeprefix(BOM_UTF8).startswith((MAGIC, _MAGIC_AS_TEXT, b'{"', b"{\n")):
            return file
    first, *others = islice(read(file), 2)
    if others:
        raise VoiceprintError(f"{file} has several voiceprints, and each side of a comparison is one")
    return first[1]


def read(file: Path) -> Iterator[tuple[str | None, Voiceprint]]:
    """Each voiceprint, with the name that it has there. `-` is standard input."""
    with _opened(file) as stream:
        first = stream.readline(_LONGEST).removeprefix(BOM_UTF8)
        if first.startswith(MAGIC):
            with _blaming(str(file)):
                saved = Voiceprint.from_bytes(first + stream.read(_LONGEST))
            yield None, saved
            return
        for number, line in enumerate(chain([first], iter(lambda: stream.readline(_LONGEST), b"")), 1):
            if line.strip():
                with _blaming(f"{file}, line {number}"):
                    found = _parsed(line.strip())
                yield found


def _parsed(line: bytes) -> tuple[str | None, Voiceprint]:
    if line.startswith(_MAGIC_AS_TEXT):
        return None, Voiceprint.from_text(line.decode("ascii", "replace"))
    try:
        fields = json.loads(line)
        name, text = fields.get("name"), None if fields.get("error") else fields["voiceprint"]
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise VoiceprintError(
            "this is not a voiceprint on one line, as `spkengine embed` writes it"
        ) from None
    if text is None:
        raise VoiceprintError(f"no voiceprint was made ({fields.get('error')})")
    return name, Voiceprint.from_text(text)


def _opened(file: Path) -> AbstractContextManager[IO[bytes]]:
    try:
        return nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb")
    except OSError as error:
        raise VoiceprintError(f"cannot read {file}: {error.strerror}") from None


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except VoiceprintError as error:
        raise VoiceprintError(f"{place}: {error}") from None


def writer(out: Path | None, inputs: Iterable[Path | None]) -> Callable[[Iterable[Entry]], None]:
    """For `out`, by its extension, or else for standard output. Call it before the work, to refuse a bad path."""
    if out is None:
        return _print
    target = Output(out, inputs=inputs, private=True)

    def write(entries: Iterable[Entry]) -> None:
        if (suffix := out.suffix.lower()) in (".npy", ".npz"):
            target.write(_numpy(entries, suffix))
        else:
            with target.explained(), private_draft(out) as draft, draft.open("wb") as file:
                file.writelines(entry.line() for entry in entries)

    return write


def _print(entries: Iterable[Entry]) -> None:
    for entry in entries:
        echo(entry.line(), nl=False)


def _numpy(entries: Iterable[Entry], suffix: str) -> bytes:
    """A row for each entry, so that one which failed does not move the others: its row is NaN."""
    labels, vectors, seconds = [], {}, []
    for row, entry in enumerate(entries):
        labels.append(entry.name or entry.source)
        seconds.append(entry.voiceprint.speech_seconds if entry.voiceprint else 0)
        if one := entry.voiceprint:
            if one.vector is None:
                raise ArgumentError(
                    f"the voiceprints of {one.backend!r} are not vectors: write a .jsonl file"
                )
            vectors[row] = one.vector
    if not vectors:
        raise ArgumentError("there is no voiceprint to write")
    found = np.array(list(vectors.values()))
    matrix = np.full((len(labels), found.shape[1]), np.nan, np.float32)
    matrix[list(vectors)] = found
    file = io.BytesIO()
    if suffix == ".npy":
        np.save(file, matrix)
    else:
        np.savez(file, vectors=matrix, labels=np.array(labels), speech_seconds=np.array(seconds, float))
    return file.getvalue()
