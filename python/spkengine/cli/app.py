"""The commands under one name."""

import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer

import spkengine
from spkengine.cli import exits, help
from spkengine.names import printable

PANELS = {
    "Recognise": {
        "enroll": ["enroll"],
        "recognize": ["verify", "identify"],
        "label": ["label"],
        "listen": ["listen"],
        "find": ["find"],
        "tui": ["tui"],
        "demo": ["demo"],
        "serve": ["serve"],
    },
    "Voiceprints": {"voiceprints": ["compare", "embed", "voiceprints", "add-voiceprints"]},
    "Store": {
        "people": ["speakers", "clips", "rename", "remove", "rebuild", "backup", "restore"],
        "calibrate": ["noise"],
    },
    "Models and plugins": {
        "models": ["train"],
        "train_gate": ["train-gate"],
        "calibrate": ["calibrate"],
        "evaluate": ["evaluate"],
        "plugins": ["plugins", "new-plugin"],
    },
}
"""The commands of each panel of the help, under their modules."""


class _Commands(help.Group):
    def invoke(self, ctx: Any) -> Any:
        from spkengine.cli import notices

        try:
            with notices.shown():
                return super().invoke(ctx)
        except Exception as mistake:
            # Typer repeats an argument that it does not expect, which may be a file's name.
            if "message" in (fields := vars(mistake)):
                fields["message"] = printable(fields["message"])
            raise


def _app(arguments: list[str]) -> typer.Typer:
    """Only the command that `arguments` name is loaded, if they name one: it then starts sooner."""
    app = typer.Typer(
        cls=_Commands,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_root)
    known = [
        (name, module, panel) for panel, some in PANELS.items() for module in some for name in some[module]
    ]
    for name, module, panel in [one for one in known if one[0] in arguments[:1]] or known:
        command = getattr(import_module(f"spkengine.cli.{module}"), name.replace("-", "_"))
        app.command(cls=help.Command, rich_help_panel=panel)(exits.guarded(command))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"spkengine {spkengine.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Enrol people by voice, verify a claimed identity, identify who speaks and label conversations."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command inside another program, whose handling of Ctrl-C is put back after."""
    given, handler = sys.argv[1:] if arguments is None else arguments, signal.getsignal(signal.SIGINT)
    code = exits.code_of(lambda: dispatch(given), given)
    if signal.getsignal(signal.SIGINT) is not handler:
        signal.signal(signal.SIGINT, handler)
    sys.exit(code)


def dispatch(arguments: list[str]) -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(
                errors="backslashreplace"
            )  # A terminal that lacks a name's script must not stop a command.
    _app(arguments)(arguments, prog_name="spkengine")
