"""Things to do, each beside the key that does it at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.text import Text

from spkengine.tui import theme
from spkengine.tui.text import apart, fit, line, muted
from spkengine.tui.widgets.canvas import titled
from spkengine.tui.widgets.rows import Rows


@dataclass(frozen=True)
class Item:
    label: str
    do: Callable[[], object]
    key: str = ""
    detail: str = ""


class Menu(Rows[Item]):
    CLICKS_TO_CHOOSE = 1

    def __init__(self, title: str = "", items: Sequence[Item] = ()) -> None:
        super().__init__(self._line, chosen=lambda item: item.do(), classes="panel" if title else None)
        self.items = items
        titled(self, title)

    def on_mount(self) -> None:
        self.show(self.items)

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus

    def _line(self, item: Item, width: int) -> Text:
        label = line(item.label)
        if item.detail:
            column = max(line(one.label).cell_len for one in self.items if one.detail)
            label = line(fit(label, min(column, width * 2 // 3)), "  ", muted(item.detail))
        return apart(label, line((item.key, theme.KEY)), width)
