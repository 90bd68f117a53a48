"""A list with a cursor that draws only the rows in view, so its length costs nothing."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from spkengine.tui import theme
from spkengine.tui.guard import Guarded
from spkengine.tui.text import fit, line, muted, wrap
from spkengine.tui.widgets.canvas import strip_of
from spkengine.tui.work import ignore

T = TypeVar("T")

STEPS = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10}


class Rows(Guarded, ScrollView, Generic[T], can_focus=True, inherit_bindings=False):
    """`draw(item, width)` gives an item's line. `moved` follows the cursor, and `chosen` is Enter or a click.

    Both are plain calls, so that keys typed in a burst find the page as the earlier ones left it.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"step({step})", show=False) for key, step in STEPS.items()),
        Binding("home", f"step({-(10**9)})", show=False),
        Binding("end", f"step({10**9})", show=False),
        Binding("enter", "choose", show=False),
    ]
    CLICKS_TO_CHOOSE = 2

    def __init__(
        self,
        draw: Callable[[T, int], Text],
        *,
        moved: Callable[[], object] = ignore,
        chosen: Callable[[T], object] = ignore,
        empty: str = "",
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._draw, self._moved, self._chosen = draw, moved, chosen
        self.empty = empty
        self.items: Sequence[T] = ()
        self.cursor = 0

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show(self, items: Sequence[T], cursor: int = 0) -> None:
        self.items = items
        self.virtual_size = Size(0, len(items))
        self.place(cursor)

    def place(self, cursor: int) -> None:
        """Move the cursor without calling `moved`."""
        self.cursor = min(max(cursor, 0), max(len(self.items) - 1, 0))
        self.refresh()
        self._reveal()
        self.call_after_refresh(self._reveal)

    def _reveal(self) -> None:
        if self.size:
            self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, force=True, immediate=True)

    def on_resize(self) -> None:
        self._reveal()

    def action_step(self, step: int) -> None:
        self.place(self.cursor + step)
        self._moved()

    def action_choose(self) -> None:
        if self.items:
            self._chosen(self.items[self.cursor])

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := offset.y + self.scroll_offset.y) < len(self.items):
            self.action_step(index - self.cursor)
            if event.chain == self.CLICKS_TO_CHOOSE:
                self.action_choose()

    @property
    def shows_cursor(self) -> bool:
        return True

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if index < len(self.items):
            here = index == self.cursor and self.shows_cursor
            text = line(
                ("▸" if here else " ", theme.KEY), fit(self._draw(self.items[index], width - 2), width - 1)
            )
            if here:
                text.stylize_before("reverse" if self.app.no_color else f"bold on {theme.RAISED}")
        else:
            hint = [] if self.items else [Text(), *wrap(muted(self.empty), width - 2)]
            text = line(" ", hint[y]) if y < len(hint) else Text()
        return strip_of(text, width, self.rich_style)
