"""A batch's results as a file of JSON lines, from which an interrupted batch goes on."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import tee
from pathlib import Path
from typing import Self

from spkengine.audio import AudioInput, describe
from spkengine.errors import ArgumentError
from spkengine.reports import format_of
from spkengine.results import Identification

_OPENING = b'{"reason":'


class Journal:
    """Each line is written before its result is passed on. Earlier lines are known by their `source`."""

    def __init__(self, path: Path, resume: bool) -> None:
        format_of(path, ["json"])
        self._path, self._resume = path, resume
        self._earlier: dict[str | None, list[int]] = defaultdict(list)  # Where each source's lines start.

    def __enter__(self) -> Self:
        with self._explained():
            self._file = self._path.open("a+b")
            try:
                self._take_up()
            except BaseException:
                self._file.close()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._explained():
            self._file.close()

    def _take_up(self) -> None:
        if self._file.seek(0, os.SEEK_END) and not self._resume:
            raise ArgumentError(
                f"{self._path} is not empty: go on with it (--resume, resume=True), or remove it"
            )
        start = self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n") and _OPENING.startswith(line[: len(_OPENING)]):
                self._file.truncate(start)  # The run was killed as it wrote this.
                break
            try:
                self._earlier[Identification.model_validate_json(line).source].append(start)
            except ValueError:
                raise ArgumentError(f"line {number:,} of {self._path} is not a result of identify") from None
            start += len(line)

    def complete(
        self, audio: Iterable[AudioInput], answers: Callable[[Iterable[AudioInput]], Iterator[Identification]]
    ) -> Iterator[Identification]:
        """A result for each of `audio`, in order. Only those that have no line yet go to `answers`."""
        ahead, behind = tee((clip, self._place(clip)) for clip in audio)
        missing = (clip for clip, place in ahead if place is None)
        fresh = answers(list(missing) if isinstance(audio, Sequence) else missing)
        for _, place in behind:
            yield self._write(next(fresh)) if place is None else self._read(place)

    def _place(self, clip: AudioInput) -> int | None:
        if not isinstance(clip, str | os.PathLike):
            raise ArgumentError(
                f"results are written under their files' paths, and {type(clip).__name__} has none"
            )
        places = self._earlier.get(describe(clip))
        return places.pop(0) if places else None

    def _read(self, place: int) -> Identification:
        with self._explained():
            self._file.seek(place)
            return Identification.model_validate_json(self._file.readline())

    def _write(self, result: Identification) -> Identification:
        with self._explained():
            self._file.seek(0, os.SEEK_END)
            self._file.write(f"{result.to_json()}\n".encode())
            self._file.flush()
        return result

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ArgumentError(f"cannot write {self._path}: {error.strerror or error}") from None
