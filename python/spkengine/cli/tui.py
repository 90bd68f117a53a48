"""The command that opens the terminal app."""

import sys

from spkengine.cli import options as o
from spkengine.errors import ArgumentError


def has_terminal() -> bool:
    """The app reads standard input and draws on standard error; output that is piped is meant to be read."""
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def tui(store: o.Store = None, config: o.ConfigFile = None) -> None:
    """Open the terminal app: verify, enrol, identify and follow a conversation."""
    if not has_terminal():
        raise ArgumentError(
            "the app needs a terminal: in a script, use `spkengine verify` and the other commands"
        )
    from spkengine.tui import SpkEngineApp
    from spkengine.tui.notices import diverted

    news: list[str] = []  # Printed now, it would be hidden by the app at once.
    with diverted(news.append), o.open_engine(store, config, create=True) as engine:
        SpkEngineApp(engine, news=news).launch()
