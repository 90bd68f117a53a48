"""Trial lists in the styles of VoxCeleb and Kaldi, as people type them or save them from a spreadsheet."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from spkengine.errors import TrialsError

_LABELS = dict.fromkeys(("1", "1.0", "target", "tgt", "true", "yes", "same"), True) | dict.fromkeys(
    ("0", "0.0", "nontarget", "non-target", "imp", "impostor", "false", "no", "different"), False
)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # But not a spreadsheet's #REF! or #N/A.
_FORMS = "`1 a.wav b.wav` (0 for different people) or `a b target` (or nontarget)"


class Trial(NamedTuple):
    enrolled: tuple[Path, ...]
    probe: Path
    target: bool


def read_trials(path: Path, root: Path | None = None) -> list[Trial]:
    """Recordings are paths below `root`, by default the list's folder, or ids from a `wav.scp` in it."""
    index, probe_first = _Index(root or path.parent), False
    trials: list[Trial] = []
    rows = list(_rows(path))
    # With ids such as 0 and 1 both ends of a row can read as labels, so all rows together decide.
    labelled = [[len(fields) >= 3 and fields[end].lower() in _LABELS for _, fields in rows] for end in (0, 2)]
    end = 0 if sum(labelled[0]) > sum(labelled[1]) else 2
    for (number, fields), is_trial in zip(rows, labelled[end // 2], strict=True):
        where = f"{path}, line {number}"
        if (
            not trials
            and not any(map(index.find, fields))
            and (not is_trial or "same" in map(str.lower, fields))
        ):
            # A title or a header, in which a column may be called "same".
            probe_first = len(fields) >= 3 and fields[end == 0].lower().startswith(("test", "probe"))
            continue
        if is_trial:
            target = _LABELS[fields.pop(end).lower()]
            fields = fields[1::-1] if probe_first else fields
            trials.append(Trial(index.enrolment(fields[0], where), index.recording(fields[1], where), target))
        else:
            raise TrialsError(f"{where}: {' '.join(fields)!r} is not a trial, which is written {_FORMS}")
    if not trials:
        raise TrialsError(f"{path} has no trials, which are written {_FORMS}")
    return trials


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TrialsError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TrialsError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.replace("\xa0", " ").strip(" \t\ufeff\x1a")) and not _COMMENT.match(line):
            yield number, line


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in _lines(path):
        try:
            readings = [_fields(line, delimiter) for delimiter in "\t;,|"] + [
                _fields(line.expandtabs(1), " ")
            ]
        except csv.Error as error:
            raise TrialsError(f"{path}, line {number}: {error}") from None
        if all(readings):  # A row of empty cells has no fields by its own delimiter.
            yield number, next((fields for fields in readings if len(fields) >= 3), max(readings, key=len))


def _fields(line: str, delimiter: str) -> list[str]:
    cells = (cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    return [cell for cell in cells if cell]


@dataclass
class _Index:
    root: Path

    def enrolment(self, name: str, where: str) -> tuple[Path, ...]:
        return tuple(self.recording(one, where) for one in self._speakers.get(name, name).split("\n"))

    def recording(self, name: str, where: str) -> Path:
        if self._recordings.get(name, "").endswith("|"):
            raise TrialsError(f"{where}: wav.scp gives {name} as a command, which is never run: give a file")
        if path := self.find(name):
            return path
        raise TrialsError(f"{where}: there is no recording {name!r} in {self.root} (see --root)")

    def find(self, name: str) -> Path | None:
        name = self._recordings.get(name, name).replace("\\", "/")
        spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        paths = (folder / spelling for folder in (self.root, Path()) for spelling in spellings)
        return next(filter(os.path.isfile, paths), None)

    @cached_property
    def _recordings(self) -> dict[str, str]:
        return self._table("wav.scp")

    @cached_property
    def _speakers(self) -> dict[str, str]:
        return {name: re.sub(r"\s+", "\n", ids) for name, ids in self._table("spk2utt").items()}

    def _table(self, name: str) -> dict[str, str]:
        lines = _lines(self.root / name) if (self.root / name).is_file() else ()
        return {row[0]: row[1] for _, line in lines if len(row := line.split(None, 1)) == 2}
