"""More to read than a panel has room for."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from spkengine.tui.dialogs.dialog import Dialog
from spkengine.tui.widgets.canvas import Note


class Report(Dialog):
    KEYS: ClassVar[Mapping[str, str]] = {"↑ ↓": "Scroll"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,escape", "cancel", show=False, key_display="Enter", tooltip="Close this")
    ]

    def __init__(self, title: str, paragraphs: Sequence[Text]) -> None:
        super().__init__(title)
        self._paragraphs = paragraphs

    def body(self) -> ComposeResult:
        yield VerticalScroll(Note(*self._paragraphs))
