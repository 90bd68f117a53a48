"""Turns and identifications as the files that other programs read."""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from spkengine.config import StrPath
from spkengine.errors import ArgumentError
from spkengine.results import Identification, Result, Turn

FORMATS = ("json", "rttm", "csv", "vtt")
UNKNOWN = "unknown"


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
    turns: Iterable[Turn], format: str, *, source: str | None = None, header: bool = True
) -> str:
    """`source` names the recording in RTTM. Without `header`, the text goes on from earlier turns."""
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
            recording = _word(Path(source).stem if source else "live")
            spans = ((f"{turn.start:.3f} {turn.seconds:.3f}", _word(turn.name or UNKNOWN)) for turn in turns)
            return "".join(
                f"SPEAKER {recording} 1 {span} <NA> <NA> {name} <NA> <NA>\n" for span, name in spans
            )
    cues = ((turn, html.escape(turn.name or UNKNOWN, quote=False)) for turn in turns)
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


def _known(format: str, formats: Sequence[str]) -> str:
    if format not in formats:
        raise ArgumentError(f"there is no format {format!r} (there are: {', '.join(formats)})")
    return format


def _json_lines(results: Iterable[Result]) -> str:
    return "".join(f"{result.to_json()}\n" for result in results)


def _csv(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cell(text: str | None) -> str:
    """A spreadsheet would run text that starts as a formula does."""
    return f"'{text}" if text and text[0] in "=+-@\t\r" else text or ""


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _word(text: str) -> str:
    return re.sub(r"\s", "_", text)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1_000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1_000:06.3f}"
