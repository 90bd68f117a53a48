"""The commands about plugins."""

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
