"""Turns and identifications as the files that other programs read."""

import csv
import html
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from spkengine.config import StrPath
from spkengine.errors import ArgumentError
from spkengine.names import CONTROL, printable, shown
from spkengine.results import Identification, Result, Turn

FORMATS = ("json", "rttm", "csv", "vtt")
UNKNOWN = "unknown"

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


def talk_time(turns: Iterable[Turn]) -> dict[str | None, float]:
    """Seconds for each name, most first. `None` is everybody unknown."""
    totals: dict[str | None, float] = {}
    for turn in turns:
        totals[turn.name] = round(totals.get(turn.name, 0) + turn.seconds, 2)
    return dict(sorted(totals.items(), key=lambda total: -total[1]))


def render_turns(
    turns: Iterable[Turn],
    format: str,
    *,
    source: str | None = None,
    header: bool = True,
    people: Iterable[str] = (),
) -> str:
    """Without `header`, the text goes on from earlier turns.

    For RTTM, `source` names the recording, and `people` are any others whose names may stand beside these, in
    earlier turns or in other files: `Ann Lee` is written `Ann_Lee` only while nobody else is.
    """
    match _known(format, FORMATS):
        case "json":
            return _json_lines(turns)
        case "csv":
            rows = [
                [f"{turn.start:.2f}", f"{turn.end:.2f}", _cell(turn.name), _number(turn.score)]
                for turn in turns
            ]
            return _csv([["start", "end", "name", "score"]] * header + rows)
        case "rttm":
            return _rttm(list(turns), source, people)
    cues = ((turn, html.escape(printable(shown(turn.name, UNKNOWN)), quote=False)) for turn in turns)
    return "WEBVTT\n" * header + "".join(
        f"\n{_clock(turn.start)} --> {_clock(turn.end)}\n<v {name}>{name}\n" for turn, name in cues
    )


def render_identifications(results: Iterable[Identification], format: str) -> str:
    if _known(format, ("csv", "json")) == "json":
        return _json_lines(results)
    rows = [
        [
            _cell(one.source),
            one.decision,
            _cell(one.name),
            _number(one.score),
            _number(one.threshold),
            _cell(one.reason),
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


def _json_lines(results: Iterable[Result]) -> str:
    return "".join(json_line(result.to_json()) for result in results)


def _csv(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cell(text: str | None) -> str:
    """A spreadsheet would run text that starts as a formula does. A `'` before it keeps it text."""
    cell = printable(text or "")
    return f"'{cell}" if _NOT_A_CELL.match(cell) else cell


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _rttm(turns: list[Turn], source: str | None, people: Iterable[str]) -> str:
    recording = _escaped(Path(source).stem if source else "live").replace(" ", "_")
    escaped = {name: _escaped(shown(name, UNKNOWN)) for name in {*people, *(turn.name for turn in turns)}}
    bearers = Counter(text.replace(" ", "_") for text in escaped.values())
    words = {
        name: text.replace(" ", "_" if bearers[text.replace(" ", "_")] == 1 else "%20")
        for name, text in escaped.items()
    }
    return "".join(
        f"SPEAKER {recording} 1 {turn.start:.3f} {turn.seconds:.3f} <NA> <NA> {words[turn.name]} <NA> <NA>\n"
        for turn in turns
    )


def _escaped(text: str) -> str:
    """As in a URL, but only what an RTTM reader would trip on. Spaces are left."""
    return _NOT_IN_A_WORD.sub(lambda found: "".join(f"%{byte:02X}" for byte in os.fsencode(found[0])), text)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1_000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1_000:06.3f}"
