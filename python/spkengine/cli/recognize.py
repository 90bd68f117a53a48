"""The commands that decide who speaks."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spkengine.cli import exits, notices, output
from spkengine.cli import options as o

EXIT_CODES = {"accept": 0, "reject": 1, "inconclusive": 3}

Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Spread the work over this Dask cluster, which reads the files.",
    ),
]


def verify(
    name: Annotated[str, Argument(help="Who the speaker claims to be.")],
    file: Annotated[Path, Argument(help="A recording.", readable=False)],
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
    """Check a claimed identity. Exits with 0 accept, 1 reject, 2 error, 3 inconclusive."""
    with o.open_to_recognise(store, config) as engine:
        claim = engine.verify(
            name,
            file,
            false_accept_rate=false_accept_rate,
            threshold=threshold,
            channel=channel,
            track=track,
            rate=rate,
            encoding=encoding,
        )
    code = exits.settle(EXIT_CODES[claim.decision])
    notices.warn_of(claim.warnings)
    (output.say_json if as_json else output.show_decision)(claim)
    return code


def identify(
    files: Annotated[list[Path], Argument(help="Recordings, or folders of them.", readable=False)],
    top: Annotated[int, Option(help="How many candidates to show.")] = 3,
    among: o.Among = None,
    closed_set: o.ClosedSet = False,
    false_accept_rate: o.Rate = None,
    threshold: o.Threshold = None,
    channel: o.Channel = None,
    track: o.Track = None,
    rate: o.RawRate = None,
    encoding: o.RawEncoding = None,
    out: Annotated[Path | None, Option(help="Write the results to this .jsonl file as they come.")] = None,
    resume: Annotated[bool, Option("--resume", help="Pass over the files that --out already has.")] = False,
    scheduler: Scheduler = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    as_json: o.Json = False,
) -> int:
    """Say who speaks in each recording. A bad file is reported, the rest go on, and the exit code is 2."""
    from spkengine.audio import recordings

    counts: Counter[str] = Counter()
    with o.open_to_recognise(store, config) as engine, output.beside(out):
        for result in engine.identify_each(
            list(recordings(o.expanded(files))),
            top=top,
            among=among or None,
            closed_set=closed_set,
            false_accept_rate=false_accept_rate,
            threshold=threshold,
            channel=channel,
            track=track,
            rate=rate,
            encoding=encoding,
            client=scheduler,
            out=out,
            resume=resume,
        ):
            counts["unreadable" if result.error else result.decision] += 1
            notices.warn_of(result.warnings)
            if result.error:
                output.report_error(result.error)
            if as_json:
                output.say_json(result)
            elif not result.error and not out:
                output.show_decision(result, subject=result.source)
        code = exits.settle(exits.ERROR if counts["unreadable"] else 0)
        if out and not as_json:
            output.say(
                f"Wrote {out}: {', '.join(f'{count:,} {kind}' for kind, count in counts.most_common())}"
            )
    return code
