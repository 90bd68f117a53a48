"""The commands that say who speaks when."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, echo

from spkengine.cli import exits, output
from spkengine.cli import options as o
from spkengine.errors import ArgumentError, AudioError
from spkengine.files import Output
from spkengine.names import shown

if TYPE_CHECKING:
    from spkengine import Audio, Engine, Turn

Format = Annotated[
    Literal["table", "json", "rttm", "csv", "vtt"] | None,
    Option("--format", help="How to write the turns.", show_default="table"),
]
Rate = Annotated[
    float | None,
    Option(
        "--false-accept-rate", help="The chance that a stranger's turn is given a name.", show_default="0.1"
    ),
]


def label(
    file: Annotated[Path, Argument(help="A recording of any length.", readable=False)],
    format: Format = None,
    out: Annotated[Path | None, Option(help="Write to this file, in the format of its extension.")] = None,
    among: o.Among = None,
    closed_set: o.ClosedSet = False,
    false_accept_rate: Rate = None,
    threshold: o.Threshold = None,
    channel: o.Channel = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    as_json: o.Json = False,
) -> None:
    """Say who speaks when in a recording."""
    from spkengine import reports

    chosen = "json" if as_json else format or (reports.format_of(out) if out else "table")
    if out and chosen == "table":
        raise ArgumentError(f"--out takes one of the formats: {', '.join(reports.FORMATS)}")
    target = out and Output(out, inputs=[file, config, o.store_path(store)])
    with o.open_to_recognise(store, config) as engine:
        turns = engine.label(
            file,
            among=among or None,
            closed_set=closed_set,
            false_accept_rate=false_accept_rate,
            threshold=threshold,
            channel=channel,
        )
        people = _people(engine, chosen)
    if chosen == "table":
        output.show_table(["Start", "End", "Who", "Score"], map(_row, turns))
        _show_talk_time(turns)
        return
    text = reports.render_turns(turns, chosen, source=str(file), people=people).encode()
    if target:
        with exits.committing():
            target.write(text)
    else:
        echo(text, nl=False)


def listen(
    source: Annotated[
        Literal["-"] | None,
        Argument(help="- for audio on standard input, as it also is when that is a pipe."),
    ] = None,
    device: Annotated[str | None, Option(help="The microphone, by its number or part of its name.")] = None,
    rate: Annotated[
        int | None, Option(metavar="HZ", help="Standard input is raw 16-bit mono at this rate.")
    ] = None,
    seconds: Annotated[float | None, Option(help="Stop after this much audio; else Ctrl-C stops.")] = None,
    format: Format = None,
    among: o.Among = None,
    closed_set: o.ClosedSet = False,
    false_accept_rate: Rate = None,
    threshold: o.Threshold = None,
    channel: o.Channel = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    as_json: o.Json = False,
) -> None:
    """Say who is speaking, live, from the microphone or from standard input."""
    from spkengine import reports

    chosen = "json" if as_json else format or "table"
    piped = bool(source or rate) or (device is None and _has_input())

    def write(turns: list["Turn"], *, header: bool = False) -> None:
        if chosen != "table" and (turns or header):
            echo(reports.render_turns(turns, chosen, header=header, people=people).encode(), nl=False)

    with o.open_to_recognise(store, config) as engine:
        conversation = engine.listen(
            among=among or None,
            closed_set=closed_set,
            false_accept_rate=false_accept_rate,
            threshold=threshold,
            channel=channel,
        )
        people = _people(engine, chosen)
        write([], header=True)
        said, failure = None, None
        try:
            for chunk in _piped(rate) if piped else _spoken(device or engine.input_device):
                write(conversation.feed(chunk))
                if chosen == "table" and (turn := conversation.current) and (turn.start, turn.name) != said:
                    said = turn.start, turn.name
                    output.say(f"{_clock(turn.start):>9}  {_who(turn.name)}")
                if seconds is not None and conversation.seconds >= seconds:
                    break
        except KeyboardInterrupt:
            pass  # The ordinary way to stop.
        except AudioError as error:
            failure = error  # What was heard until then is written first.
        write(conversation.finish())
    if chosen == "table" and (conversation.turns or not failure):
        _show_talk_time(conversation.turns)
    if failure:
        raise failure


def _people(engine: "Engine", format: str) -> list[str]:
    """Everyone's name, for the one format in which a name is written by who else there is."""
    return [person.name for person in engine.speakers()] if format == "rttm" else []


def _who(name: str | None) -> str:
    return shown(name, "(unknown)")


def _has_input() -> bool:
    """Whether standard input is a pipe or a file, and not a terminal or the null device."""
    import os
    import stat

    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)


def _piped(rate: int | None) -> Iterator["Audio"]:
    from spkengine.audio.pipe import piped

    return piped(sys.stdin.fileno(), rate)


def _spoken(device: str | None) -> Iterator["Audio"]:
    from spkengine.audio.microphone import Microphone

    with Microphone(device, lambda text: output.warn(text, err=True)) as microphone:
        echo("Listening. Ctrl-C stops.", err=True)
        yield from microphone.blocks()


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _row(turn: "Turn") -> list[str]:
    return [
        _clock(turn.start),
        _clock(turn.end),
        _who(turn.name),
        "" if turn.score is None else f"{turn.score:.2f}",
    ]


def _show_talk_time(turns: list["Turn"]) -> None:
    from spkengine.reports import talk_time

    totals = ", ".join(f"{_who(name)} {_clock(seconds)}" for name, seconds in talk_time(turns).items())
    output.say(f"Talk time: {totals}" if totals else "No speech was heard.")
