"""Boxes to type in."""

from collections.abc import Callable, Mapping
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Input, Label

from spkengine.tui.guard import Guarded
from spkengine.tui.text import printable
from spkengine.tui.widgets.rows import STEPS, Rows


class Field(Guarded, Input):
    class Changed(Input.Changed, events.Event):
        """An event, so that its handlers are guarded."""

    class Submitted(Input.Submitted, events.Event):
        """An event, so that its handlers are guarded."""

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(printable(value), placeholder=printable(placeholder), compact=True)
        self.cursor_blink = False

    def put(self, value: str) -> None:
        self.value = printable(value)
        self.cursor_position = len(self.value)

    def clear_quietly(self) -> None:
        with self.prevent(self.Changed):
            self.put("")


class Search(Field):
    """Narrows a list, and steers it with the arrows. A character that it `lets_pass` goes to the key bindings."""

    def __init__(
        self, rows: Rows[Any], placeholder: str, lets_pass: Callable[[str], bool] = lambda _: False
    ) -> None:
        super().__init__(placeholder=placeholder)
        self._rows, self._lets_pass = rows, lets_pass
        rows.can_focus = False

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return super().check_consume_key(key, character) and not self._lets_pass(character or "")

    def on_key(self, event: events.Key) -> None:
        if event.key in STEPS:
            event.stop()
            self._rows.action_step(STEPS[event.key])
        elif event.is_printable and self._lets_pass(event.character or ""):
            event.prevent_default()


class Fields(Widget):
    """Labelled boxes, one below the other. The arrows move among them."""

    def __init__(self, fields: Mapping[str, Field], *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._fields = fields

    def compose(self) -> ComposeResult:
        for label, field in self._fields.items():
            yield Label(printable(label), markup=False)
            yield field

    def on_key(self, event: events.Key) -> None:
        if event.key in ("up", "down"):
            event.stop()
            (self.screen.focus_next if event.key == "down" else self.screen.focus_previous)()
