"""Turns and identifications as the files that other programs read."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from spkengine.config import StrPath
from spkengine.cues import Cue, render_cues
from spkengine.errors import ArgumentError
from spkengine.names import CONTROL, printable, shown
from spkengine.results import Identification, Labelling, Result, Turn

FORMATS = ("json", "rttm", "csv", "vtt", "srt")
FORMATS_OF_MANY = ("json", "rttm", "csv")
"""Those in which one file can hold the turns of several recordings."""

K = TypeVar("K")

_TURN_COLUMNS = ["start", "end", "name", "score", "speaker"]

# What pandas, and so pyannote, reads as no value at all.
_MISSING = r"(?:#N/A|#N/A N/A|#NA|-?1\.#IND|-?1\.#QNAN|-?NaN|-?nan|<NA>|N/A|NA|NULL|None|n/a|null)\Z"
_NOT_A_CELL = re.compile(rf"'*(?:[=+\-@]|{_MISSING})")
_NOT_IN_A_WORD = re.compile(
    "|".join(
        [
            CONTROL.pattern,
            r"[^\S ]",
            r"%(?=[0-9A-Fa-f]{2})",  # It would read as one of these escapes.
            '^"',  # It would open a quotation that takes in the lines after.
            rf"^(?={_MISSING}).",
            r"(?<=^Speaker)_(?=\d+\Z)",  # It would read as a stranger's label.
        ]
    )
)


def format_of(path: StrPath, formats: Sequence[str] = FORMATS) -> str:
    """The format that a file's extension names."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    return _known("json" if suffix == "jsonl" else suffix, formats)


def speaker_of(turn: Turn) -> str:
    """`turn.speaker`, with a mark on a person who is enrolled under a name such as "Speaker 2"."""
    return shown(turn.name, turn.speaker)


def talk_time(turns: Iterable[Turn]) -> dict[str | None, float]:
    """Seconds for each name, most first. `None` is everybody unknown."""
    return _totals(turns, lambda turn: turn.name)


def talk_time_by_speaker(turns: Iterable[Turn]) -> dict[str, float]:
    """Seconds for each person and each stranger, most first, under what `speaker_of` calls them."""
    return _totals(turns, speaker_of)


def render_turns(
    turns: Iterable[Turn],
    format: str,
    *,
    source: str | None = None,
    header: bool = True,
    people: Iterable[str] = (),
    first: int = 1,
) -> str:
    """As `json` lines, `rttm`, `csv`, `vtt` or `srt`. Without `header`, the text goes on from earlier turns.

    For RTTM, `source` names the recording, and `people` are any others whose names may stand beside these, in
    earlier turns or in other files: `Ann Lee` is written `Ann_Lee` only while nobody else is.
    For SRT, `first` is the number of the first cue.
    """
    match _known(format, FORMATS):
        case "json":
            return _json_lines(turns)
        case "csv":
            return _csv([_TURN_COLUMNS] * header + [_turn_cells(turn) for turn in turns])
        case "rttm":
            return _rttm(list(turns), Path(source).stem if source else "live", people)
    cues = (Cue(turn.start, turn.end, speaker_of(turn), "") for turn in turns)
    return render_cues(cues, format, header=header, first=first)


def render_labelling(
    labelling: Labelling, format: str, *, recording: str, header: bool = True, people: Iterable[str] = ()
) -> str:
    """One recording's part of a file of many: a line of `json`, `csv` with a `source` column, or `rttm`.

    `recording` is its name in RTTM. The rest is as for `render_turns`.
    """
    match _known(format, FORMATS_OF_MANY):
        case "json":
            return _json_lines([labelling])
        case "csv":
            rows = [[*_turn_cells(turn), csv_cell(labelling.source)] for turn in labelling.turns]
            return _csv([[*_TURN_COLUMNS, "source"]] * header + rows)
    return _rttm(labelling.turns, recording, people)


def render_identifications(results: Iterable[Identification], format: str) -> str:
    if _known(format, ("csv", "json")) == "json":
        return _json_lines(results)
    rows = [
        [
            csv_cell(one.source),
            one.decision,
            csv_cell(one.name),
            _number(one.score),
            _number(one.threshold),
            csv_cell(one.reason),
        ]
        for one in results
    ]
    return _csv([["source", "decision", "name", "score", "threshold", "reason"], *rows])


def json_line(text: str) -> str:
    """Compact JSON as a line that a terminal does not obey and no reader splits. Its values stay the same."""
    return CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def _known(format: str, formats: Sequence[str]) -> str:
    if format not in formats:
        raise ArgumentError(f"there is no format {format!r} (there are: {', '.join(formats)})")
    return format


def _totals(turns: Iterable[Turn], key: Callable[[Turn], K]) -> dict[K, float]:
    totals: dict[K, float] = {}
    for turn in turns:
        totals[key(turn)] = round(totals.get(key(turn), 0) + turn.seconds, 2)
    return dict(sorted(totals.items(), key=lambda total: -total[1]))


def _turn_cells(turn: Turn) -> list[str]:
    times = f"{turn.start:.2f}", f"{turn.end:.2f}"
    return [*times, csv_cell(turn.name), _number(turn.score), csv_cell(speaker_of(turn))]


def _json_lines(results: Iterable[Result]) -> str:
    return "".join(json_line(result.to_json()) for result in results)


def _csv(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def csv_cell(text: str | None) -> str:
    """A spreadsheet would run text that starts as a formula does. A `'` before it keeps it text."""
    cell = printable(text or "")
    return f"'{cell}" if _NOT_A_CELL.match(cell) else cell


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def confusable(people: Iterable[str]) -> list[str]:
    """The only ones that matter as `people` for RTTM, which writes spaces as underscores."""
    return [name for name in people if "_" in name]


def _rttm(turns: Sequence[Turn], recording: str, people: Iterable[str]) -> str:
    recording = _escaped(recording).replace(" ", "_")
    speakers = {*(shown(name, name) for name in people), *map(speaker_of, turns)}
    escaped = {name: _escaped(name) for name in speakers}
    bearers = Counter(text.replace(" ", "_") for text in escaped.values())
    words = {
        name: text.replace(" ", "_" if bearers[text.replace(" ", "_")] == 1 else "%20")
        for name, text in escaped.items()
    }
    return "".join(
        f"SPEAKER {recording} 1 {turn.start:.3f} {turn.seconds:.3f} <NA> <NA> "
        f"{words[speaker_of(turn)]} <NA> <NA>\n"
        for turn in turns
    )


def _escaped(text: str) -> str:
    """As in a URL, but only what an RTTM reader would trip on. Spaces are left."""
    return _NOT_IN_A_WORD.sub(lambda found: "".join(f"%{byte:02X}" for byte in os.fsencode(found[0])), text)
