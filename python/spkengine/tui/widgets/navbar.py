"""The names of the pages, along the top."""

from textual import events

from spkengine.tui import theme
from spkengine.tui.text import Lines, apart, line, muted
from spkengine.tui.widgets.canvas import Canvas

_ROOM_FOR_NAME = 92
_ROOM_FOR_STORE = 110


class NavBar(Canvas):
    _tabs: tuple[range, ...] = ()

    def draw(self, width: int, height: int) -> Lines:
        host = self.host
        text, self._tabs = line((" spkengine " * (width >= _ROOM_FOR_NAME), "bold"), " "), ()
        for number, page in enumerate(host.pages, 1):
            start, end = text.cell_len, "●" if page.listening else " "
            if page is host.page:
                text.append(f" F{number} {page.TITLE}{end}", f"{theme.KEY} reverse")
            else:
                text.append_text(line(muted(f" F{number} "), page.TITLE, (end, theme.BAD)))
            self._tabs += (range(start, text.cell_len),)
        if width < _ROOM_FOR_STORE:
            return [text]
        store = muted(f"{host.engine.path.name} · {host.view.recipe.backend.name} ")
        store.truncate(width - text.cell_len - 2, overflow="ellipsis")
        return [apart(text, store, width)]

    def on_click(self, event: events.Click) -> None:
        for index, tab in enumerate(self._tabs):
            if event.x in tab:
                self.host.action_go(index)
