"""Results on a terminal. Users' text is never read as markup or as a control code."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from spkengine.files import descriptor_of
from spkengine.names import printable

if TYPE_CHECKING:
    from rich.progress import Progress as Bars

    from spkengine.jobs import Progress
    from spkengine.results import Enrollment, Identification, Result, Verification

_VERDICTS = {
    "accept": ("ACCEPTED", "green"),
    "reject": ("REJECTED", "red"),
    "identified": ("IDENTIFIED", "green"),
    "unknown": ("UNKNOWN", "red"),
    "inconclusive": ("INCONCLUSIVE", "yellow"),
}

_bars: "Bars | None" = None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def say(text: str) -> None:
    typer.echo(printable(text))


def say_json(result: "Result") -> None:
    from spkengine.reports import json_line

    typer.echo(json_line(result.to_json()).encode(), nl=False)  # UTF-8, whatever the terminal's encoding.


def say_fields(**fields: Any) -> None:
    """As JSON. A path is written as in results."""
    from spkengine.audio import describe

    typer.echo(json.dumps(fields, default=describe))


def beside(file: Path | None) -> AbstractContextManager[object]:
    """What is said in this block goes to standard error if `file` is standard output, so as not to spoil it."""
    return redirect_stdout(sys.stderr if file and descriptor_of(file) == 1 else sys.stdout)


def warn(message: str, *, err: bool = False) -> None:
    typer.echo(f"  {typer.style('warning:', 'yellow')} {printable(message)}", err=err)


def warn_of_folders(folder: Path | None) -> None:
    """Name the sub-folders of a folder of speakers that will play no part."""
    from spkengine.audio import unsaid
    from spkengine.audio.folders import passed_over, speaker_folders

    if folder and folder.is_dir():  # Files that are passed over are named when the work itself lists them.
        for fault in passed_over(folder, speaker_folders(folder, unsaid)).values():
            warn(fault, err=True)


def report_error(message: str) -> None:
    typer.echo(f"{typer.style('error:', 'red', bold=True)} {printable(message)}", err=True)


def show_decision(result: "Verification | Identification", *, subject: str | None = None) -> None:
    word, colour = _VERDICTS[result.decision]
    verdict = typer.style(word, colour, bold=True) + (f" {printable(result.name)}" if result.name else "")
    typer.echo(f"{printable(subject) + ': ' if subject else ''}{verdict}: {printable(result.reason)}")
    for rank, candidate in enumerate(getattr(result, "candidates", ()), 1):
        say(f"  {rank}. {candidate.score:6.2f}  {candidate.name}")


def show_enrollment(result: "Enrollment") -> None:
    filled = int(20 * result.fraction)
    if result.fraction == 1:
        advice = "ready"
    else:
        missing = f"{result.recommended_seconds - result.speech_seconds:.0f} s more"
        advice = (
            f"ready; {missing} is recommended" if result.ready else f"too little to decide by; add {missing}"
        )
    say(
        f"{result.name}: [{'#' * filled}{'.' * (20 - filled)}] {result.speech_seconds:.1f} s of speech, {advice}"
    )


def show_columns(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table whose cells are never folded, which is quick at any length."""
    from rich.cells import cell_len

    cells = [list(columns), *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "   ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
    typer.echo("\n".join([typer.style(lines[0], bold=True), *lines[1:]]))


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(column, overflow="fold") for column in columns), box=SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(
            *(Text("\n".join(map(printable, str("" if cell is None else cell).split("\n")))) for cell in row)
        )
    console = Console(width=None if sys.stdout.isatty() else 400)
    with console.capture() as drawn:  # Rich would answer a broken pipe by exiting with 1.
        console.print(table)
    typer.echo(drawn.get(), nl=False, color=console.is_terminal)


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar for each stage on standard error, or a line for each where that is no terminal."""
    stages: dict[str, int] = {}
    if not sys.stderr.isatty():

        def announce(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = total
                typer.echo(f"{printable(stage)}...", err=True)

        yield announce
        return

    from rich.console import Console
    from rich.progress import Progress, TaskID

    # The bars are up only while a stage runs: before and between, a download may draw its own.
    def update(stage: str, done: int, total: int) -> None:
        global _bars
        if not _bars:
            _bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            _bars.start()
        if stage not in stages:
            stages[stage] = _bars.add_task(stage, total=total)
        _bars.update(TaskID(stages[stage]), completed=done, total=total)
        if _bars.finished:
            _take_down_bars()
            stages.clear()

    try:
        yield update
    finally:
        _take_down_bars()


@contextmanager
def above_bars() -> Iterator[None]:
    """What is said in this block does not run into a progress bar."""
    if _bars:
        _bars.stop()
    yield
    if _bars:
        _bars.start()


def _take_down_bars() -> None:
    global _bars
    if _bars:
        _bars.stop()
    _bars = None
