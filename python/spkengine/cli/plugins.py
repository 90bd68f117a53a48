"""The commands about plugins."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from spkengine.cli import options as o
from spkengine.cli import output


def plugins(store: o.Store = None, as_json: o.Json = False) -> None:
    """List the installed backends, features and VADs with their options, and any that are broken."""
    from spkengine.plugin.listing import list_plugins

    found = list_plugins()
    if as_json:
        for plugin in found:
            output.say_json(plugin)
        return
    output.show_table(
        ["Kind", "Name", "Package", "What it is", "Options"],
        [
            [one.kind, one.name, one.package, one.summary, "\n".join(map(str, one.options))]
            for one in found
            if not one.error
        ],
    )
    for plugin in found:
        if plugin.error:
            output.warn(plugin.error)


def new_plugin(
    name: Annotated[str, Argument(help="What users will choose it by, such as my-backend.")],
    kind: Annotated[
        Literal["backend", "embedding", "feature", "vad"],
        Option(help="What it plugs in as. An embedding is a backend around a model that gives a vector."),
    ] = "backend",
    parent: Annotated[Path, Option("--in", metavar="DIR", help="Where to make its folder.")] = Path(),
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Start a plugin: a small working package with a test, in ./spkengine-NAME."""
    from spkengine import scaffold

    folder = scaffold.new_plugin(name, kind, parent)
    if as_json:
        output.say_fields(folder=folder, kind=kind)
        return
    quoted = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    output.say(f"Wrote {folder}. Its README goes on from here:")
    output.say(f"  pip install --editable {quoted}")
    output.say("  spkengine plugins")
