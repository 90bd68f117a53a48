"""Choosing one of the enrolled people by typing a few letters."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from spkengine.engine.directory import MOST_FOUND
from spkengine.results import Speaker
from spkengine.tui import theme
from spkengine.tui.guard import Guarded
from spkengine.tui.text import apart, line
from spkengine.tui.view import StoreView
from spkengine.tui.widgets.canvas import titled
from spkengine.tui.widgets.fields import Search
from spkengine.tui.widgets.rows import Rows
from spkengine.tui.words import people


def _line(person: Speaker, width: int) -> Text:
    speech = f"{person.speech_seconds:,.0f} s"
    amount = (speech, theme.MUTED) if person.ready else (f"only {speech}", theme.WARNING)
    return apart(line(("● ", theme.colour_of(person.name)), person.name), line(amount), width)


class Finder(Guarded, Widget):
    """`shortcut` tells which characters are the page's keys, for as long as they would match no name."""

    def __init__(
        self,
        title: str,
        view: StoreView,
        moved: Callable[[], object],
        chosen: Callable[[Speaker], object],
        shortcut: Callable[[str], bool] = lambda _: False,
    ) -> None:
        super().__init__(classes="panel")
        self._title, self._view, self._moved = title, view, moved
        self.rows = Rows(_line, moved=moved, chosen=chosen)
        self.search = Search(
            self.rows,
            "Type a name…",
            lambda typed: shortcut(typed) and not self._view.search(self.search.value + typed),
        )

    def compose(self) -> ComposeResult:
        yield self.search
        yield self.rows

    @property
    def person(self) -> Speaker | None:
        return self.rows.current

    def reload(self, name: str | None = None) -> None:
        """List those who match, with the cursor on `name` if that is one of them."""
        view = self._view
        found = view.search(self.search.value)
        self.rows.empty = "No name has those letters." if view.people else "Nobody is enrolled yet."
        self.rows.show(found, view.row_of(name, found))
        everyone, some = people(len(view.people)), f"{len(found):,}" + "+" * (len(found) == MOST_FOUND)
        titled(self, self._title, everyone if found is view.people else f"{some} of {everyone}")
        self._moved()

    def follow(self, view: StoreView) -> None:
        self._view = view
        self.reload(self.person.name if self.person else None)

    def select(self, name: str | None) -> None:
        self.search.clear_quietly()
        self.reload(name)

    def on_field_changed(self) -> None:
        self.reload()

    def on_field_submitted(self) -> None:
        self.rows.action_choose()

    def on_mouse_down(self) -> None:
        self.search.focus()
