"""Finding plugins by name, so that a broken one harms no other."""

import importlib
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, cast

import pluggy

from spkengine.config import GATE, Options, validate
from spkengine.errors import PluginError
from spkengine.plugin import checked, hooks
from spkengine.plugin.contracts import Backend, Feature, Plugin, Vad

Kind = Literal["backend", "feature", "vad"]
KINDS: dict[Kind, type[Plugin]] = {"backend": Backend, "feature": Feature, "vad": Vad}

_BUILT_IN = "spkengine"


@dataclass(frozen=True)
class Entry:
    """A usable plugin. `package` is what to install to get it; a class that was handed over has none."""

    kind: Kind
    plugin: type[Plugin]
    package: str | None

    def create(self, options: dict[str, Any]) -> Plugin:
        plugin = checked.call(self.plugin, self.plugin.variant, options)
        subject = f"options of the {self.kind} {plugin.name!r}"
        config = checked.call(plugin, validate, plugin.Config, options, subject)
        return checked.call(plugin, plugin, config)


@dataclass(frozen=True)
class Fault:
    """Why something in `package` cannot be used. `name` is the plugin's, else its entry point's."""

    package: str
    name: str
    message: str


class Registry:
    """The classes handed over, then the built-in plugins, then those installed.

    Installed packages are imported only when a name is not among the others, or to list them.
    """

    def __init__(self, classes: Iterable[type[Plugin]] = ()) -> None:
        self.classes = tuple(classes)
        self._local = _collect(_BUILT_IN, _BUILT_IN, partial(importlib.import_module, "spkengine.builtin"))
        for plugin in self.classes:
            kinds = [kind for kind, base in KINDS.items() if _is_subclass(plugin, base)]
            if problem := _problem(plugin, kinds[0]) if kinds else "is not a Backend, Feature or Vad class":
                raise PluginError(f"{plugin!r} {problem}")
            self._local.insert(0, Entry(kinds[0], plugin, None))

    def find(self, kind: Kind, name: str, package: str | None = None) -> Entry:
        """The plugin of that name. `package` is the one that had it before, to say what to install."""
        if found := _named(self._local, kind, name) or _named(self._installed, kind, name):
            return found[0]
        faults = self.faults()
        for fault in faults:
            if fault.name == name or fault.package in (package, f"spkengine-{name}"):
                raise PluginError(f"the {kind} {name!r} cannot be used: {fault.message}")
        if package:
            raise PluginError(f"the {kind} {name!r} is not installed: install the package {package}")
        names = ", ".join(sorted(entry.plugin.name for entry in self.entries() if entry.kind == kind))
        broken = "".join(f"; {fault.message}" for fault in faults)
        raise PluginError(f"no {kind} named {name!r} is installed (there are: {names}){broken}")

    def gate(self) -> Vad:
        """The speech gate with its default options."""
        return cast(Vad, self.find("vad", GATE).create({}))

    def entries(self) -> list[Entry]:
        return [item for item in self._local + self._installed if isinstance(item, Entry)]

    def faults(self) -> list[Fault]:
        return [item for item in self._local + self._installed if isinstance(item, Fault)]

    @cached_property
    def _installed(self) -> list[Entry | Fault]:
        from importlib.metadata import entry_points

        found: list[Entry | Fault] = []
        for point in sorted(entry_points(group=hooks.GROUP), key=lambda point: (point.name, point.value)):
            found += _collect(point.dist.name if point.dist else point.module, point.name, point.load)
        return [self._without_clash(item, found) if isinstance(item, Entry) else item for item in found]

    def _without_clash(self, entry: Entry, installed: list[Entry | Fault]) -> Entry | Fault:
        name = entry.plugin.name
        for other in _named(self._local + installed, entry.kind, name):
            if other.package and other.plugin is not entry.plugin:
                clash = f"the {entry.kind} {name!r} of {entry.package} clashes with that of {other.package}"
                return Fault(str(entry.package), name, f"{clash}: rename or uninstall it")
        return entry


def _named(items: list[Entry | Fault], kind: Kind, name: str) -> list[Entry]:
    return [
        item for item in items if isinstance(item, Entry) and (item.kind, item.plugin.name) == (kind, name)
    ]


def _collect(package: str, name: str, load: Callable[[], object]) -> list[Entry | Fault]:
    """Call the hooks of one entry point, in a manager of its own so that its failure stays its own."""
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    try:
        manager.register(load())
        manager.check_pending()
        offered = [
            (kind, plugin)
            for kind in KINDS
            for plugins in getattr(manager.hook, f"spkengine_{kind}s")()
            for plugin in plugins
        ]
    except BaseException as error:
        if checked.is_stop(error):
            raise
        return [Fault(package, name, f"{package} failed to load ({type(error).__name__}: {error})")]
    if not offered:
        return [Fault(package, name, f"{package} offers no plugin: is its hook marked with @hookimpl?")]
    return [
        Fault(package, str(getattr(plugin, "name", name)), f"{plugin!r} of {package} {problem}")
        if (problem := _problem(plugin, kind))
        else Entry(kind, plugin, package)
        for kind, plugin in offered
    ]


def _is_subclass(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)


def _problem(plugin: Any, kind: Kind) -> str | None:
    if not _is_subclass(plugin, KINDS[kind]):
        return f"is not a subclass of spkengine.plugin.{KINDS[kind].__name__}"
    if inspect.isabstract(plugin):
        return f"lacks {', '.join(sorted(plugin.__abstractmethods__))}"
    if not all(isinstance(text := getattr(plugin, key, None), str) and text for key in ("name", "version")):
        return "needs a name and a version, both strings"
    if not _is_subclass(plugin.Config, Options):
        return "has a Config that is not a subclass of spkengine.plugin.Options"
    return None
