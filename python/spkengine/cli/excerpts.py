"""Which part of a recording `enroll` takes: one of its speakers, or a stretch of time."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from spkengine import names
from spkengine.cli import output
from spkengine.cli.turns import clock
from spkengine.errors import ArgumentError

if TYPE_CHECKING:
    from spkengine import Turn

_PANEL = "Part of one recording"
_SHOWN_TURNS = 4
_TIME = re.compile(r"(?:\d{1,6}:(?:[0-5]?\d:)?[0-5]?\d|\d{1,9})(?:\.\d*)?|\.\d+")

Speaker = Annotated[
    str | None,
    Option(
        "--speaker",
        metavar="LABEL",
        help='Only this voice, as `label FILE` calls it: "Speaker 2", or just 2.',
        rich_help_panel=_PANEL,
    ),
]
Speakers = Annotated[
    str | None,
    Option("--speakers", metavar="N[-M]", help="As it was given to `label`.", rich_help_panel=_PANEL),
]
Start = Annotated[
    str | None, Option("--start", metavar="TIME", help="Seconds, m:ss or h:mm:ss.", rich_help_panel=_PANEL)
]
End = Annotated[str | None, Option("--end", metavar="TIME", help="Likewise.", rich_help_panel=_PANEL)]


def check(
    files: list[Path], speaker: str | None, speakers: str | None, start: str | None, end: str | None
) -> None:
    timed = start is not None or end is not None
    if speakers is not None and speaker is None:
        raise ArgumentError("--speakers counts the voices that --speaker chooses from: give that too")
    if timed and speaker is not None:
        raise ArgumentError("give either --speaker, or --start and --end")
    if (timed or speaker is not None) and (len(files) != 1 or os.path.isdir(files[0])):  # noqa: PTH112
        raise ArgumentError("--speaker, --start and --end choose a part of one recording: give one file")


def stretch(start: str | None, end: str | None) -> list[tuple[float, float | None]] | None:
    from spkengine.frontend.spans import checked_spans

    if start is None and end is None:
        return None
    span = 0 if start is None else _seconds("--start", start), None if end is None else _seconds("--end", end)
    checked_spans([span])  # Now, before a store is made for it.
    return [span]


def turns_of(speaker: str, file: Path, label: Callable[..., list["Turn"]]) -> list["Turn"]:
    """`label` labels the file. A voice goes by its number even once it has a name, perhaps a wrong one."""
    from spkengine.diarization.naming import number_of, stranger
    from spkengine.reports import speaker_of

    def among(turns: list["Turn"], wanted: str) -> list["Turn"]:
        return [turn for turn in turns if names.fold(speaker_of(turn)) == names.fold(wanted)]

    turns, number = label(), number_of(names.fold(speaker))
    own = among(turns, stranger(number) if number else speaker) or among(turns, speaker)
    if not own and number and any(turn.name for turn in turns):
        own = among(label(threshold=sys.float_info.max), stranger(number))
    if own:
        return own
    labels = ", ".join(dict.fromkeys(map(speaker_of, turns)))
    heard = f"there are: {labels}" if labels else "no speech was heard"
    raise ArgumentError(f"there is no speaker {speaker!r} in {file} ({heard})")


def show_taken(own: list["Turn"]) -> None:
    """So that a label from another labelling, as of a whole folder, does not pass unnoticed."""
    times = ", ".join(f"{clock(turn.start)}-{clock(turn.end)}" for turn in own[:_SHOWN_TURNS])
    more = f" and in {output.counted(len(own) - _SHOWN_TURNS, 'more turn')}" * (len(own) > _SHOWN_TURNS)
    output.say(f"Took the voice at {times}{more}")


def _seconds(option: str, text: str) -> float:
    from spkengine.cues import seconds_of

    if not _TIME.fullmatch(text.strip()):
        raise ArgumentError(f"{option} is a time such as 75.5, 1:15.5 or 0:01:15, not {text!r}")
    return seconds_of(text)
