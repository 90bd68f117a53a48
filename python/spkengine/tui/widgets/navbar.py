"""The names of the pages, along the top."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Protocol

from textual import events

from spkengine.tui import theme
from spkengine.tui.text import Lines, apart, line, muted
from spkengine.tui.widgets.canvas import Canvas

_ROOM_FOR_NAME = 92
_ROOM_FOR_STORE = 110


class Tab(Protocol):
    TITLE: ClassVar[str]
    display: bool
    listening: bool


class NavBar(Canvas):
    def __init__(self, pages: Sequence[Tab], store: Callable[[], str]) -> None:
        super().__init__()
        self._pages, self._store = pages, store
        self._tabs: tuple[range, ...] = ()

    def draw(self, width: int, height: int) -> Lines:
        text, self._tabs = line((" spkengine " * (width >= _ROOM_FOR_NAME), "bold"), " "), ()
        for number, page in enumerate(self._pages, 1):
            start, end = text.cell_len, "●" if page.listening else " "
            if page.display:
                text.append(f" F{number} {page.TITLE}{end}", f"{theme.KEY} reverse")
            else:
                text.append_text(line(muted(f" F{number} "), page.TITLE, (end, theme.BAD)))
            self._tabs += (range(start, text.cell_len),)
        if width < _ROOM_FOR_STORE:
            return [text]
        store = muted(f"{self._store()} ")
        store.truncate(width - text.cell_len - 2, overflow="ellipsis")
        return [apart(text, store, width)]

    async def on_click(self, event: events.Click) -> None:
        for index, tab in enumerate(self._tabs):
            if event.x in tab:
                await self.run_action(f"app.go({index})")
