"""Widgets that draw their own lines."""

from collections.abc import Callable

from rich.style import Style
from rich.text import Text
from textual.content import Content
from textual.events import Event
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from spkengine.tui.guard import Fault, Guarded
from spkengine.tui.text import CONSOLE, Lines, printable, wrap


def strip_of(text: Text, width: int, base: Style) -> Strip:
    return Strip(text.render(CONSOLE)).adjust_cell_length(width, base).apply_style(base)


def titled(widget: Widget, title: str, subtitle: str = "") -> None:
    """Put plain text in a border, where Textual would take a string for markup."""
    for edge, text in (("border_title", printable(title)), ("border_subtitle", printable(subtitle))):
        # Setting one redraws the whole widget.
        if (getattr(widget, edge) or "") != Content(text).markup:
            setattr(widget, edge, Content(text) if text else None)


class Outdated(Event):
    """Asks the app to draw every canvas of its frame and pages anew."""


class Canvas(Guarded, Widget):
    """Shows what `draw` gives, and keeps that until `redraw` or a change of size."""

    _drawn: tuple[Size, list[Strip]] | None = None

    def draw(self, width: int, height: int) -> Lines:
        raise NotImplementedError

    def redraw(self) -> None:
        self._drawn = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        size = self.size
        if not self._drawn or self._drawn[0] != size:
            try:
                lines = self.draw(*size)[: size.height] if size else []
            except Exception as error:
                lines = []
                self.app.post_message(Fault(error))
            base = self.rich_style
            self._drawn = (
                size,
                [*(strip_of(one, size.width, base) for one in lines), Strip.blank(size.width, base)],
            )
        strips = self._drawn[1]
        return strips[min(y, len(strips) - 1)]


class Panel(Canvas):
    """A framed canvas that its page draws."""

    def __init__(self, title: str, draw: Callable[[int, int], Lines], *, id: str | None = None) -> None:
        super().__init__(id=id, classes="panel padded")
        self._draw = draw
        titled(self, title)

    def draw(self, width: int, height: int) -> Lines:
        return self._draw(width, height)


class Note(Canvas):
    """Paragraphs, as high as they need."""

    DEFAULT_CSS = "Note { height: auto; }"

    def __init__(self, *paragraphs: Text) -> None:
        super().__init__()
        self._paragraphs = paragraphs

    def show(self, *paragraphs: Text) -> None:
        self._paragraphs, self._drawn = paragraphs, None
        self.clear_cached_dimensions()
        self.refresh(layout=True)

    def draw(self, width: int, height: int) -> Lines:
        return [one for text in self._paragraphs for one in wrap(text, width)]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.draw(width, 0))
