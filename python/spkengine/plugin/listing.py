"""What is installed, for people to choose from."""

import json
from typing import Any

from pydantic_core import to_jsonable_python

from spkengine.plugin.registry import KINDS, Entry, Kind, Registry
from spkengine.results import Result


class OptionInfo(Result):
    name: str
    default: Any = None
    required: bool = False
    description: str | None = None

    def __str__(self) -> str:
        return f"{self.name} (required)" if self.required else f"{self.name}={self.text}"

    @property
    def text(self) -> str:
        """The default, as it would be typed."""
        return self.default if isinstance(self.default, str) else json.dumps(self.default)


class PluginInfo(Result):
    """A plugin, or the `error` that keeps one from being used."""

    name: str
    package: str | None
    kind: Kind | None = None
    version: str | None = None
    summary: str = ""
    options: tuple[OptionInfo, ...] = ()
    error: str | None = None


def list_plugins(registry: Registry | None = None) -> list[PluginInfo]:
    """Backends, features and VADs, each in order of name, and then whatever is broken."""
    registry = registry or Registry()
    entries = sorted(registry.entries(), key=lambda entry: (list(KINDS).index(entry.kind), entry.plugin.name))
    faults = [PluginInfo(name=one.name, package=one.package, error=one.message) for one in registry.faults()]
    return [*map(_describe, entries), *faults]


def _describe(entry: Entry) -> PluginInfo:
    options = [
        OptionInfo(
            name=name,
            required=field.is_required(),
            default=to_jsonable_python(field.get_default(call_default_factory=True), fallback=lambda _: None),
            description=field.description,
        )
        for name, field in entry.plugin.Config.model_fields.items()
    ]
    return PluginInfo(
        kind=entry.kind,
        name=entry.plugin.name,
        package=entry.package,
        version=entry.plugin.version,
        summary=(entry.plugin.__doc__ or "").strip().partition("\n")[0],
        options=tuple(options),
    )
