"""The commands under one name, and the exit code for errors."""

import sys
import traceback
from collections.abc import Callable
from typing import Annotated

import typer

import spkengine
from spkengine.cli import (
    calibrate,
    conversation,
    demo,
    evaluate,
    models,
    people,
    plugins,
    recognize,
    serve,
    train_gate,
    tui,
)
from spkengine.cli.output import ERROR, report_error

PANELS: dict[str, list[Callable[..., None]]] = {
    "Recognise": [
        people.enroll,
        recognize.verify,
        recognize.identify,
        conversation.label,
        conversation.listen,
        tui.tui,
        demo.demo,
        serve.serve,
    ],
    "Store": [
        people.speakers,
        people.rename,
        people.remove,
        people.rebuild,
        people.backup,
        people.restore,
        calibrate.noise,
    ],
    "Models and plugins": [
        models.train,
        train_gate.train_gate,
        calibrate.calibrate,
        evaluate.evaluate,
        plugins.plugins,
        plugins.new_plugin,
    ],
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"spkengine {spkengine.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Enrol people by voice, verify a claimed identity, identify who speaks and label conversations."""


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(
                errors="backslashreplace"
            )  # A terminal that lacks a name's script must not stop a command.
    try:
        app(arguments, prog_name="spkengine")
    except spkengine.SpkEngineError as error:
        report_error(str(error), as_json="--json" in arguments)
        sys.exit(ERROR)
    except Exception:
        traceback.print_exc()
        sys.exit(ERROR)  # Python's own code, 1, would read as a rejected claim.
