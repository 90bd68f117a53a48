"""NIST's files for diarization: RTTM says who speaks when, and UEM which stretches are to be scored."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from spkengine.audio.folders import is_hidden
from spkengine.errors import TrialsError
from spkengine.evaluation.rows import rows, seconds
from spkengine.results import Turn

_TURN = "`SPEAKER meeting 1 START DURATION <NA> <NA> NAME <NA> <NA>`, with no space in the recording's name"
_STRETCH = "`meeting 1 START END`"
_NOTHING = ("<NA>", "")
_OTHER_TYPES = frozenset(
    "SPKR-INFO SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P".split()  # noqa: SIM905
)


def recording_id(name: str) -> str:
    """The same for a file's name and for the word that stands for it in an RTTM, ours included."""
    return unicodedata.normalize("NFC", unquote(name)).replace(" ", "_")


def files_in(path: Path, suffix: str) -> list[Path]:
    """Those of a folder that have `suffix`, as corpora keep one for each recording."""
    return sorted(
        file for file in path.rglob("*") if file.suffix.lower() == suffix and not is_hidden(file.name)
    )


def read_rttm(path: Path) -> dict[str, list[Turn]]:
    """The turns of each recording, from a file or a folder of them."""
    turns: dict[str, list[Turn]] = {}
    for where, cells in _records(path, ".rttm", 6):
        if (kind := cells[0].upper()) in _OTHER_TYPES:
            continue
        # Some programs write a name with its spaces, which pushes the last two fields along.
        name = " ".join(takewhile(lambda cell: cell not in _NOTHING, cells[7 : max(8, len(cells) - 2)]))
        if kind != "SPEAKER" or not name or not cells[1]:
            raise TrialsError(f"{where}: {' '.join(cells)!r} is not a turn, which is written {_TURN}")
        start = seconds(cells[3], where)
        turn = Turn(
            start=start,
            end=start + seconds(cells[4], where),
            name=None,
            speaker=unicodedata.normalize("NFC", name),
        )
        turns.setdefault(recording_id(cells[1]), []).append(turn)
    return turns


def read_uem(path: Path) -> dict[str, list[tuple[float, float]]]:
    """The stretches of each recording, from a file or a folder of them."""
    stretches: dict[str, list[tuple[float, float]]] = {}
    for where, cells in _records(path, ".uem", 4):
        if len(cells) < 4 or any(cells[4:]):
            raise TrialsError(f"{where}: {' '.join(cells)!r} is not a stretch, which is written {_STRETCH}")
        start, end = seconds(cells[2], where), seconds(cells[3], where)
        if end < start:
            raise TrialsError(f"{where}: the stretch ends before it starts; it is written {_STRETCH}")
        stretches.setdefault(recording_id(cells[0]), []).append((start, end))
    if not stretches:
        raise TrialsError(f"{path} has no stretches, which are written {_STRETCH}")
    return stretches


def _records(path: Path, suffix: str, width: int) -> Iterator[tuple[str, list[str]]]:
    """Each row with its place, less NIST's `;;` comments and any title or header."""
    if not (files := files_in(path, suffix) if path.is_dir() else [path]):
        raise TrialsError(f"the folder {path} has no {suffix} files")
    for file in files:
        every = list(rows(file, width, comment=";;"))
        # Where no row has times, the file is of another kind, and its first row is refused.
        first = next((index for index, (_, cells) in enumerate(every) if _is_record(cells)), 0)
        for number, cells in every[first:]:
            yield f"{file}, line {number}", cells


def _is_record(cells: list[str]) -> bool:
    """Whether it is meant as one, well formed or not."""
    numbers = sum(bool(re.fullmatch(r"[\d.,:+-]*\d", cell)) for cell in cells)
    return numbers >= 2 or "<NA>" in cells
