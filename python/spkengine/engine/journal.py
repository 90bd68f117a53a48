"""A batch's results as a file of JSON lines, from which an interrupted batch goes on."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import tee
from pathlib import Path
from typing import Generic, Self, TypeVar
from urllib.parse import quote, unquote_to_bytes

from pydantic import BaseModel

from spkengine.audio import AudioInput, describe
from spkengine.errors import ArgumentError
from spkengine.files import Output, is_stream
from spkengine.reports import format_of, json_line
from spkengine.results import Identification, Labelling

R = TypeVar("R", Identification, Labelling)


class _Line(BaseModel):
    source: str | None
    file: str | None = None
    """The way from the journal's folder to the recording, as in a URL, where `source` is not that."""


class Journal(Generic[R]):
    """Each line is written before its result is passed on. Earlier lines are known by the file that they lead to."""

    def __init__(self, path: Path, resume: bool, kind: type[R]) -> None:
        self._kind: type[R] = kind
        self._opening = f'{{"{next(iter(kind.model_fields))}":'.encode()
        self._streamed = is_stream(path)
        if not self._streamed:
            format_of(path, ["json"])
        elif resume:
            raise ArgumentError(f"{path} cannot be read back, so there is nothing to resume from")
        self._output, self._resume = Output(path), resume
        self._folder = Path(os.path.realpath(path)).parent
        self._earlier: dict[Hashable, list[int]] = defaultdict(list)  # Where each file's lines start.

    def __enter__(self) -> Self:
        with ExitStack() as stack, self._output.explained():
            self._file = stack.enter_context(self._output.appending())
            if not self._streamed:
                self._take_up()
            self._opened = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _take_up(self) -> None:
        path = self._output.path
        if self._file.seek(0, os.SEEK_END) and not self._resume:
            raise ArgumentError(f"{path} is not empty: go on with it (--resume, resume=True), or remove it")
        start = self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n") and self._opening.startswith(line[: len(self._opening)]):
                self._file.truncate(start)  # The run was killed as it wrote this.
                break
            try:
                self._kind.model_validate_json(line)
                self._earlier[_identity(self._recording(_Line.model_validate_json(line)))].append(start)
            except ValueError:
                raise ArgumentError(f"line {number:,} of {path} is not a result of this command") from None
            start += len(line)

    def _recording(self, line: _Line) -> Path:
        if line.file:
            return self._folder / os.fsdecode(unquote_to_bytes(line.file))
        beside = self._folder / (line.source or "")
        # Version 0.1.0 wrote no `file`, wherever it was run from.
        return beside if os.path.lexists(beside) else Path(line.source or "")

    def complete(
        self,
        audio: Iterable[AudioInput],
        answers: Callable[[Iterable[AudioInput]], Iterator[R]],
        recall: Callable[[str, R], None] | None = None,
    ) -> Iterator[R]:
        """A result for each of `audio`, in order. Only those that have no line yet go to `answers`.

        `recall` is first shown all those that have one.
        """
        if recall:
            audio = list(audio)
            for clip in map(_path, audio):
                if places := self._earlier.get(_identity(clip)):
                    recall(clip, self._read(clip, places[0]))
        ahead, behind = tee((clip, self._place(clip)) for clip in map(_path, audio))
        missing = (clip for clip, place in ahead if place is None)
        fresh = answers(list(missing) if isinstance(audio, Sequence) else missing)
        for clip, place in behind:
            yield self._write(clip, next(fresh)) if place is None else self._read(clip, place)

    def _place(self, clip: str) -> int | None:
        places = self._earlier.get(_identity(clip)) if self._earlier else None
        return places.pop(0) if places else None

    def _read(self, clip: str, place: int) -> R:
        with self._output.explained():
            self._file.seek(place)
            earlier = self._kind.model_validate_json(self._file.readline())
        return earlier.model_copy(update={"source": describe(clip)})

    def _write(self, clip: str, result: R) -> R:
        text = result.to_json()
        if not self._streamed and (way := self._way_to(clip)):
            text = f'{text[:-1]},"file":{json.dumps(way)}}}'
        with self._output.explained():
            if not self._streamed:
                self._file.seek(0, os.SEEK_END)
            self._file.write(json_line(text).encode())
            self._file.flush()
        return result

    def _way_to(self, clip: str) -> str | None:
        """Relative, so that the results can be moved along with the recordings."""
        way = _real(clip)
        if os.path.normpath(self._folder / describe(clip)) == way:
            return None
        with suppress(ValueError):  # On Windows no way leads to another drive.
            way = os.path.relpath(way, self._folder)
        return quote(os.fsencode(way))


def _path(clip: AudioInput) -> str:
    if not isinstance(clip, str | os.PathLike):
        raise ArgumentError(
            f"results are written under their files' paths, and {type(clip).__name__} has none"
        )
    return os.fspath(clip)


def _identity(path: str | Path) -> Hashable:
    """The same by every path to one file. One that has gone, or has no number, is known by where it is."""
    with suppress(OSError, ValueError):
        if (found := Path(path).stat()).st_ino:
            return found.st_dev, found.st_ino
    return _real(path)


def _real(path: str | Path) -> str:
    try:
        return os.path.realpath(path)
    except ValueError:  # No file can have such a name, which is that input's error and not the batch's.
        return os.fspath(path)
