"""Showing a download on standard error."""

import time
from collections.abc import Generator, Iterator
from itertools import chain

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from spkengine_neural import hub
from spkengine_neural.transfer import Piece

_TITLE = "Downloading the speaker network"


def shown(pieces: Iterator[Piece]) -> Generator[Piece, None, None]:
    """Pass them on under a bar, or a line where there is no terminal. Nothing shows until the first has come."""
    first, console = next(pieces), Console(stderr=True, quiet=hub.is_set("HF_HUB_DISABLE_PROGRESS_BARS"))
    pieces = chain([first], pieces)
    if not console.is_interactive:
        console.out(f"{_TITLE}...", highlight=False)
        yield from pieces
        return
    columns = _TITLE, BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(
        *columns,
        console=console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task, drawn = bar.add_task(_TITLE, total=first.total), 0.0
        for piece in pieces:
            if due := time.monotonic() - drawn > 0.1:
                drawn = time.monotonic()
            bar.update(task, advance=len(piece.content), refresh=due)
            yield piece
