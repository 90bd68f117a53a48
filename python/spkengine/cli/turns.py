"""Turns on a terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from spkengine.cli import output

if TYPE_CHECKING:
    from spkengine import Engine, Labelling, Turn


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def people_for(engine: "Engine", format: str) -> list[str]:
    """The names that another could be taken for, in the one format that writes spaces as underscores."""
    from spkengine.reports import confusable

    return confusable(engine.directory().names()) if format == "rttm" else []


def show_table(turns: Sequence["Turn"]) -> None:
    from spkengine.reports import speaker_of

    scored = any(turn.score is not None for turn in turns)
    rows = [
        [clock(turn.start), clock(turn.end), speaker_of(turn)]
        + ["" if turn.score is None else f"{turn.score:.2f}"] * scored
        for turn in turns
    ]
    if rows:
        output.show_table(["Start", "End", "Who"] + ["Score"] * scored, rows)
    show_talk_time(turns)


def show_labelling(labelling: "Labelling") -> None:
    output.say(f"{labelling.source}:")
    show_table(labelling.turns)
    output.say("")


def show_talk_time(turns: Iterable["Turn"], title: str = "Talk time") -> None:
    from spkengine.reports import talk_time_by_speaker

    totals = ", ".join(
        f"{speaker} {clock(seconds)}" for speaker, seconds in talk_time_by_speaker(turns).items()
    )
    output.say(f"{title}: {totals}" if totals else "No speech was heard.")
