"""Picking files and folders, by browsing or by typing a path."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from spkengine.audio.folders import is_hidden
from spkengine.files import user_path
from spkengine.tui import theme
from spkengine.tui.dialogs.dialog import Dialog
from spkengine.tui.session import Session
from spkengine.tui.text import fit, line, muted
from spkengine.tui.widgets.canvas import Note, titled
from spkengine.tui.widgets.fields import Search
from spkengine.tui.widgets.rows import Rows
from spkengine.tui.words import count

Suffixes = Collection[str] | None
"""`None` is any file."""
IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")


@dataclass(frozen=True)
class Entry:
    label: str
    path: Path
    kind: Literal["file", "folder", "whole"]


def _listing(folder: Path, part: str, suffixes: Suffixes, whole: bool) -> list[Entry]:
    """What in `folder` has `part` in its name. A name typed in full is listed whatever its extension."""
    found, key = [], part.casefold()
    with os.scandir(folder) as entries:
        for one in entries:
            if key not in one.name.casefold() or (is_hidden(one.name) and not part.startswith(".")):
                continue
            path = folder / one.name
            if os.path.isdir(one):  # noqa: PTH112 - it never raises
                found.append(Entry(f"{one.name}/", path, "folder"))
            elif suffixes is None or path.suffix.lower() in suffixes or (suffixes and one.name == part):
                found.append(Entry(one.name, path, "file"))
    found.sort(key=lambda one: (one.path.name != part, one.kind == "file", one.label.casefold()))
    ways = [Entry("Use this whole folder", folder, "whole")] * whole + [Entry("../", folder.parent, "folder")]
    return found if part else ways + found


class FilePicker(Dialog):
    """Gives `use` one file; or with `many`, the files that were marked, or a folder."""

    ENTER = "Open"
    KEYS: ClassVar[Mapping[str, str]] = {
        "Letters": "Narrow the list, or type or paste a whole path",
        "↑ ↓": "Move in the list; ../ is the folder above",
        "Enter": "Open the file, or go into the folder",
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", "Mark", tooltip="Mark a file, where several can be opened")
    ]

    def __init__(
        self,
        session: Session,
        title: str,
        use: Callable[[list[Path]], object],
        suffixes: Suffixes,
        many: bool,
    ) -> None:
        super().__init__(title)
        self.session, self._title, self._use, self._suffixes, self._many = session, title, use, suffixes, many
        self._marked: dict[Path, None] = {}
        self._enter_waits = False
        self._place = Note()
        self._rows = Rows(self._line, chosen=self._choose)
        self._search = Search(
            self._rows, "Type a few letters, or a whole path…", lambda typed: typed == " " and self._marking
        )

    @property
    def _marking(self) -> bool:
        """Space is a key of its own until a name is being typed."""
        return self._many and self._suffixes != () and self._search.value[-1:] in ("", "/", os.sep)

    def body(self) -> ComposeResult:
        yield self._place
        yield self._search
        yield self._rows

    def on_mount(self) -> None:
        self._search.select_on_focus = False
        self._folder = self.session.folder
        self.on_field_changed()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "mark" or self._marking

    def on_field_changed(self) -> None:
        # A file that is dropped on a terminal arrives in quotes.
        typed, base = self._search.value.strip().strip("'\""), self._folder
        head, part = (typed, "") if os.path.basename(typed) in ("..", "~") else os.path.split(typed)  # noqa: PTH119

        def look(_: object) -> tuple[Path, list[Entry]]:
            folder = (base / user_path(head)).resolve()
            return folder, _listing(folder, part, self._suffixes, self._many)

        if self.job:
            self.job.cancel()
        self.job = self.session.start(look, lambda found: self._show(*found), self._fail, label="Reading")

    def _show(self, folder: Path, entries: list[Entry]) -> None:
        shown = str(folder)
        self._place.show(muted(shown if len(shown) < 64 else f"…{shown[-62:]}"))
        self._rows.empty = "Nothing here matches."
        self._rows.show(entries, int(len(entries) > 1 and entries[0].label == "../"))
        if self._enter_waits:
            self._enter_waits = False
            self.on_field_submitted()

    def _fail(self, error: BaseException) -> None:
        self._enter_waits = False
        self._rows.empty = self.session.notices.explain(error)
        self._rows.show(())

    def _line(self, entry: Entry, width: int) -> Text:
        style = {"file": "", "folder": theme.ACCENT, "whole": theme.GOOD}[entry.kind]
        marked = entry.kind != "whole" and entry.path in self._marked
        return fit(line(("✓ " if marked else "  ", theme.GOOD), (entry.label, style)), width)

    def on_field_submitted(self) -> None:
        if self.job and self.job.active:
            self._enter_waits = True
        elif self._marked and (self._rows.current is None or self._rows.current.kind != "folder"):
            self._give(list(self._marked))
        else:
            self._rows.action_choose()

    def action_mark(self) -> None:
        if (entry := self._rows.current) and entry.kind == "file":
            if self._marked.pop(entry.path, True):
                self._marked[entry.path] = None
            marked = f"{count(len(self._marked), 'file')} marked" if self._marked else ""
            titled(self.frame, self._title, marked)
        self._rows.action_step(1)

    def _choose(self, entry: Entry) -> None:
        if entry.kind != "folder":
            self._give([entry.path])
            return
        self._folder = entry.path
        if self._search.value:
            self._search.put("")
        else:
            self.on_field_changed()

    def _give(self, paths: list[Path]) -> None:
        self.session.folder = paths[-1].parent
        self.close(lambda: self._use(paths))
