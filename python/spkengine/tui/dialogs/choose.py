"""A question with a few answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult

from spkengine.tui.dialogs.dialog import Dialog
from spkengine.tui.text import paragraphs
from spkengine.tui.widgets.canvas import Note
from spkengine.tui.widgets.menu import Item, Menu


class Choose(Dialog):
    """Does what is chosen, once it has closed."""

    ENTER = "Choose"
    KEYS: ClassVar[Mapping[str, str]] = {
        "↑ ↓": "Move among the answers",
        "Enter": "Take the marked answer; so does a click",
    }

    def __init__(
        self, title: str, question: str | Sequence[str], answers: Sequence[Item], cursor: int = 0
    ) -> None:
        super().__init__(title)
        self._question, self._cursor = [question] if isinstance(question, str) else question, cursor
        self._menu = Menu(items=[replace(one, do=partial(self.close, one.do)) for one in answers])

    def body(self) -> ComposeResult:
        yield Note(*paragraphs(self._question))
        yield self._menu

    def on_mount(self) -> None:
        self._menu.place(self._cursor)
