"""The commands that decide who speaks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from spkengine.cli import options as o
from spkengine.cli import output

_EXIT_CODES = {"accept": 0, "reject": 1, "inconclusive": 3}


def verify(
    name: Annotated[str, Argument(help="Who the speaker claims to be.")],
    file: Annotated[Path, Argument(help="A recording.", readable=False)],
    false_accept_rate: o.Rate = None,
    threshold: o.Threshold = None,
    channel: o.Channel = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    as_json: o.Json = False,
) -> None:
    """Check a claimed identity. Exits with 0 accept, 1 reject, 2 error, 3 inconclusive."""
    with o.open_engine(store, config) as engine:
        claim = engine.verify(
            name, file, false_accept_rate=false_accept_rate, threshold=threshold, channel=channel
        )
    (output.say_json if as_json else output.show_decision)(claim)
    raise Exit(_EXIT_CODES[claim.decision])


def identify(
    files: Annotated[list[Path], Argument(help="Recordings, or folders of them.", readable=False)],
    top: Annotated[int, Option(help="How many candidates to show.")] = 3,
    among: o.Among = None,
    closed_set: o.ClosedSet = False,
    false_accept_rate: o.Rate = None,
    threshold: o.Threshold = None,
    channel: o.Channel = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    as_json: o.Json = False,
) -> None:
    """Say who speaks in each recording. A bad file is reported, the rest go on, and the exit code is 2."""
    from spkengine.audio import recordings

    failed = False
    with o.open_engine(store, config) as engine:
        for result in engine.identify_each(
            recordings(files),
            top=top,
            among=among or None,
            closed_set=closed_set,
            false_accept_rate=false_accept_rate,
            threshold=threshold,
            channel=channel,
        ):
            if result.error:
                failed = True
                output.report_error(result.error)
            if as_json:
                output.say_json(result)
            elif not result.error:
                output.show_decision(result, subject=result.source)
    if failed:
        raise Exit(output.ERROR)
