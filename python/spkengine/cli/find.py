"""The command that looks for one person in many recordings."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from spkengine.cli import archive, exits, output, turns
from spkengine.cli import options as o

_NOT_FOUND = 1


def find(
    name: Annotated[str, Argument(help="Somebody who is enrolled.")],
    files: Annotated[list[Path], Argument(help="Recordings, or folders of them.", readable=False)],
    format: Annotated[
        Literal["table", "json", "rttm", "csv"], Option(help="How to print the turns.")
    ] = "table",
    false_accept_rate: o.Rate = None,
    threshold: o.Threshold = None,
    channel: o.Channel = None,
    track: o.Track = None,
    rate: o.RawRate = None,
    encoding: o.RawEncoding = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    as_json: o.Json = False,
) -> int:
    """List every file and time at which a person speaks. Exits with 0 found, 1 not found, 2 error.

    A bad file is reported, the rest go on, and the exit code is 2.
    """
    chosen, recordings = "json" if as_json else format, archive.recordings_in(o.expanded(files))
    printed = archive.Printed(recordings, chosen)
    with o.open_to_recognise(store, config) as engine:
        name = engine.speaker(name).name
        search = partial(
            engine.find,
            name,
            false_accept_rate=false_accept_rate,
            threshold=threshold,
            channel=channel,
            track=track,
            rate=rate,
            encoding=encoding,
        )
        failure = printed.take(engine, search)
    found = [one for one in printed.labellings if one.turns]
    code = exits.settle(failure or (0 if found else _NOT_FOUND))
    if chosen == "table":
        searched = output.counted(len(recordings) - len(printed.labellings) + len(found), "recording")
        seconds = turns.clock(sum(turn.seconds for one in found for turn in one.turns))
        output.say(
            f"{name} speaks for {seconds} in {len(found):,} of {searched}"
            if found
            else f"{name} was not found in {searched}"
        )
    return code
