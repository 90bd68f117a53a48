"""What a page or a dialog is for, and its keys, from the tooltips of their bindings."""

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.dom import DOMNode

from spkengine.tui import theme
from spkengine.tui.dialogs.report import Report
from spkengine.tui.text import Lines, fit, line
from spkengine.tui.widgets.keybar import HELP_KEYS, key_name


def keys_of(node: DOMNode) -> dict[str, str]:
    """Also those that do nothing at the moment. A class's own word on a key comes before that of its base."""
    keys: dict[str, str] = {}
    for kind in type(node).__mro__:
        for binding in vars(kind).get("BINDINGS", ()):
            if isinstance(binding, Binding) and binding.tooltip and kind.__module__.startswith("spkengine"):
                keys.setdefault(binding.key_display or key_name(binding.key, "Ctrl+"), binding.tooltip)
    return keys


class Help(Report):
    BINDINGS: ClassVar[list[BindingType]] = [Binding(",".join(HELP_KEYS), "cancel", show=False)]

    def __init__(self, title: str, about: str, *groups: dict[str, str]) -> None:
        width = max(len(key) for keys in groups for key in keys)

        def table(keys: Iterable[tuple[str, str]]) -> Lines:
            return [line(fit(line((key, theme.KEY)), width), "  ", does) for key, does in keys]

        tables = [one for keys in groups for one in (Text(), *table(keys.items()))]
        super().__init__(f"Help · {title}", [line(about), *tables] if about else tables[1:])

    def on_mount(self) -> None:
        self.call_after_refresh(self.on_resize)

    def on_resize(self) -> None:
        self.frame.border_subtitle = "↑ ↓ for more" if self.query_one(VerticalScroll).max_scroll_y else None
