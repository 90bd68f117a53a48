"""Which part of a recording `enroll` takes: one of its speakers, or a stretch of time."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from spkengine import names
from spkengine.errors import ArgumentError

if TYPE_CHECKING:
    from spkengine import Turn

_PANEL = "Part of one recording"
_TIME = re.compile(r"(?:\d{1,6}:(?:[0-5]?\d:)?[0-5]?\d|\d{1,9})(?:\.\d*)?|\.\d+")

Speaker = Annotated[
    str | None,
    Option(
        "--speaker",
        metavar="LABEL",
        help='Only this voice, as `label FILE` calls it now: "Speaker 2", or just 2.',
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


def turns_of(speaker: str, turns: list["Turn"], file: Path) -> list["Turn"]:
    from spkengine.diarization.naming import stranger
    from spkengine.reports import speaker_of

    # RTTM writes Speaker_2.
    number = re.fullmatch(r"(?:speaker[ _]?)?(\d{1,9})", names.fold(speaker))
    labels = list(dict.fromkeys(map(speaker_of, turns)))
    for wanted in [stranger(int(number[1])), speaker] if number else [speaker]:
        if own := [turn for turn in turns if names.fold(speaker_of(turn)) == names.fold(wanted)]:
            return own
    heard = f"there are: {', '.join(labels)}" if labels else "no speech was heard"
    raise ArgumentError(f"there is no speaker {speaker!r} in {file} ({heard})")


def renumbering(own: list["Turn"], turns: list["Turn"], file: Path) -> str | None:
    """Strangers are numbered without those who have names, so a second `--speaker` could take the wrong one."""
    strangers = list(dict.fromkeys(turn.speaker for turn in turns if turn.name is None))
    if own[0].name is not None or own[0].speaker == strangers[-1]:
        return None
    return (
        f"the strangers after {own[0].speaker} in {file} now have lower numbers: "
        "label it again before you name another"
    )


def _seconds(option: str, text: str) -> float:
    from spkengine.cues import seconds_of

    if not _TIME.fullmatch(text.strip()):
        raise ArgumentError(f"{option} is a time such as 75.5, 1:15.5 or 0:01:15, not {text!r}")
    return seconds_of(text)
