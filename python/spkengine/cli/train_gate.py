"""The command that trains the speech gate."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spkengine.cli import exits, output
from spkengine.cli import options as o


def train_gate(
    speech: Annotated[Path, Argument(help="A folder of fairly clean utterances, from many speakers.")],
    noise: Annotated[Path, Option(metavar="DIR", help="Sounds in which nobody speaks.")],
    impulses: Annotated[Path, Option(metavar="DIR", help="Impulse responses of rooms and loudspeakers.")],
    out: Annotated[Path, Option(help="The weights file to write.")] = Path("gate.safetensors"),
    replace: o.Replace = False,
    steps: Annotated[
        int | None, Option(help="Batches to learn from, if not as for the shipped gate.")
    ] = None,
    seed: Annotated[int, Option(help="Decides every random choice.")] = 0,
    as_json: o.Json = False,
) -> None:
    """Train the speech gate on your own speech and noise. Use the file as the `gate` VAD's `weights`."""
    from spkengine.training import gate

    steps = gate.STEPS if steps is None else steps
    with output.progress_bar() as progress, exits.committing():
        gate.train_gate(speech, noise, impulses, out, progress, steps=steps, seed=seed, replace=replace)
    with output.beside(out):
        if as_json:
            output.say_fields(file=out, steps=steps, seed=seed)
        else:
            output.say(f"Wrote {out}")
