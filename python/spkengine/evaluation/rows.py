"""Text files of rows, as people type them or save them from a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from spkengine.errors import TrialsError

_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # But not a spreadsheet's #REF! or #N/A.


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """Those that are neither empty nor comments, each with its number."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TrialsError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TrialsError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.replace("\xa0", " ").strip(" \t\ufeff\x1a")) and not _COMMENT.match(line):
            yield number, line


def rows(path: Path, width: int, *, comment: str | None = None) -> Iterator[tuple[int, list[str]]]:
    """The cells of each line, by the first delimiter that fills `width` of them. Some may be empty."""
    for number, line in lines(path):
        if comment and line.startswith(comment):
            continue
        try:
            readings = [_cells(line, delimiter) for delimiter in "\t;,|"] + [_cells(line.expandtabs(1), " ")]
        except csv.Error as error:
            raise TrialsError(f"{path}, line {number}: {error}") from None
        if all(map(any, readings)):  # A row of empty cells has none filled by its own delimiter.
            yield number, max(readings, key=lambda cells: min(sum(map(bool, cells)), width))


def seconds(cell: str, where: str) -> float:
    """A comma can only be a decimal one here: nothing that writes these files groups the thousands."""
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", cell):
        raise TrialsError(f"{where}: {cell!r} is not a number of seconds from 0 up, such as 12.5")
    return float(cell.replace(",", "."))


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
