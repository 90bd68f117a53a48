"""The command that says who is speaking, live."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option, echo

from spkengine.cli import options as o
from spkengine.cli import output
from spkengine.cli.turns import clock, people_for, show_talk_time
from spkengine.errors import AudioError

if TYPE_CHECKING:
    from spkengine import Audio, Turn
    from spkengine.audio import Reading


def listen(
    context: Context,
    source: Annotated[
        Literal["-"] | None,
        Argument(help="- for audio on standard input, as it also is when that is a pipe."),
    ] = None,
    device: Annotated[str | None, Option(help="The microphone, by its number or part of its name.")] = None,
    seconds: Annotated[float | None, Option(help="Stop after this much audio; else Ctrl-C stops.")] = None,
    format: Annotated[
        Literal["table", "json", "rttm", "csv", "vtt", "srt"] | None,
        Option(help="How to write the turns.", show_default="table"),
    ] = None,
    among: o.Among = None,
    closed_set: o.ClosedSet = False,
    false_accept_rate: o.LabelRate = None,
    threshold: o.Threshold = None,
    channel: o.Channel = None,
    track: o.Track = None,
    rate: o.RawRate = None,
    encoding: o.RawEncoding = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    as_json: o.Json = False,
) -> None:
    """Say who is speaking, live, from the microphone or from standard input."""
    from spkengine import reports
    from spkengine.audio import Reading

    chosen = "json" if as_json else format or "table"
    piped = bool(source or rate or encoding or track is not None) or (device is None and _has_input())
    reading, written = Reading(channel, track, rate, encoding), 0

    def write(turns: list["Turn"], *, header: bool = False) -> None:
        nonlocal written
        if chosen != "table" and (turns or header):
            text = reports.render_turns(turns, chosen, header=header, people=people, first=written + 1)
            echo(text.encode(), nl=False)
            written += len(turns)

    with o.open_to_label(context, store, config) as engine:
        conversation = engine.listen(
            among=among or None,
            closed_set=closed_set,
            false_accept_rate=false_accept_rate,
            threshold=threshold,
            channel=channel,
        )
        people = people_for(engine, chosen)
        write([], header=True)
        said, failure = None, None
        try:
            for chunk in _piped(reading) if piped else _spoken(device or engine.input_device):
                write(conversation.feed(chunk))
                if (
                    chosen == "table"
                    and (turn := conversation.current)
                    and (turn.start, turn.speaker) != said
                ):
                    said = turn.start, turn.speaker
                    output.say(f"{clock(turn.start):>9}  {reports.speaker_of(turn)}")
                if seconds is not None and conversation.seconds >= seconds:
                    break
        except KeyboardInterrupt:
            pass  # The ordinary way to stop.
        except AudioError as error:
            failure = error  # What was heard until then is written first.
        write(conversation.finish())
    if chosen == "table" and (conversation.turns or not failure):
        show_talk_time(conversation.turns)
    if failure:
        raise failure


def _has_input() -> bool:
    """Whether standard input is a pipe or a file, and not a terminal or the null device."""
    import os
    import stat

    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)


def _piped(reading: "Reading") -> Iterator["Audio"]:
    from spkengine.audio.pipe import piped

    return piped(sys.stdin.fileno(), reading)


def _spoken(device: str | None) -> Iterator["Audio"]:
    from spkengine.audio.microphone import Microphone

    with Microphone(device, lambda text: output.warn(text, err=True)) as microphone:
        echo("Listening. Ctrl-C stops.", err=True)
        yield from microphone.blocks()
