"""Speakers: who is enrolled, their profiles, and the store that holds them."""

from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from spkengine.engine import Engine, profiles
from spkengine.errors import ArgumentError
from spkengine.files import user_path
from spkengine.results import Speaker
from spkengine.tui.dialogs.files import IMAGES
from spkengine.tui.pages.clips import list_clips
from spkengine.tui.pages.page import LeaveStore, Page, Refer
from spkengine.tui.profile import age_from, card
from spkengine.tui.session import Session
from spkengine.tui.text import Lines, middle
from spkengine.tui.view import StoreView
from spkengine.tui.widgets.canvas import Panel, titled
from spkengine.tui.widgets.fields import Field
from spkengine.tui.widgets.finder import Finder
from spkengine.tui.widgets.menu import Item, Menu
from spkengine.tui.widgets.verdict import welcome
from spkengine.tui.words import people
from spkengine.tui.work import Job


class SpeakersPage(Page):
    TITLE = "Speakers"
    ABOUT = "Everyone who is enrolled, and the store: the file that holds them. Type to find a person."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+l", "edit", "Edit", tooltip="Rename the person, or edit their profile"),
        Binding("ctrl+o", "open", "Open a store", tooltip="Open another store"),
        Binding("ctrl+s", "back_up", "Back up", tooltip="Copy the store to a backup file"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.panel = Panel("Profile", self._draw)
        self.menu = Menu(
            "This person",
            [
                Item("Rename, or edit the profile…", self.action_edit, "^L"),
                Item("Choose a picture…", self._with(self._choose_picture)),
                Item("Remove the picture", self._with(lambda person: self._set_picture(person, None))),
                Item("Add more speech", self._with(partial(self._refer, "Enrol"))),
                Item(
                    "Clips: list, or take one back…", self._with(lambda person: list_clips(self, person.name))
                ),
                Item("Verify", self._with(partial(self._refer, "Verify"))),
                Item("Remove…", self._with(self._remove)),
            ],
        )
        self.store_menu = Menu(
            "Store",
            [
                Item("Open another store…", self.action_open, "^O"),
                Item("Start a new store…", lambda: self._leave(self._create)),
                Item("Back up…", self.action_back_up, "^S"),
                Item("Restore a backup…", self._restore),
            ],
        )
        self.finder = Finder(
            "Speakers", session.view, self.panel.redraw, lambda _: self.screen.set_focus(self.menu)
        )

    def compose(self) -> ComposeResult:
        yield self.finder
        yield Vertical(self.panel, self.menu, self.store_menu)

    def store_changed(self) -> None:
        self.finder.follow(self.session.view)
        titled(self.store_menu, f"Store · {self.session.engine.path.name}")

    def clear(self) -> None:
        self.finder.select(None)

    def _draw(self, width: int, height: int) -> Lines:
        if person := self.finder.person:
            face = self.session.avatars.draw(person.name, min(height, (width - 28) // 2, 13))
            return middle(card(face, person, width), height)
        return [] if self.session.view.people else welcome(width, height)

    def _with(self, act: Callable[[Speaker], object]) -> Callable[[], object]:
        nobody = partial(self.notices.say, "Nobody is chosen.", "warning")
        return lambda: act(self.finder.person) if self.finder.person else nobody()

    def _refer(self, page: str, person: Speaker) -> None:
        self.app.post_message(Refer(page, person.name))

    def action_edit(self) -> None:
        self._with(self._edit)()

    def _edit(self, person: Speaker) -> None:
        engine = self.session.engine

        def save(typed: dict[str, str], _: Job) -> Speaker:
            age, sex = age_from(typed["Age"]), profiles.checked_sex(typed["Sex"])
            renamed = person if typed["Name"] == person.name else engine.rename(person.name, typed["Name"])
            return engine.set_profile(renamed.name, age=age, sex=sex)

        fields = {
            "Name": Field(person.name),
            "Age": Field("" if person.age is None else str(person.age), "optional"),
            "Sex": Field(person.sex or "", "optional"),
        }
        note = "Age and sex play no part in any decision."
        self.form(person.name, note, fields, save, lambda saved: self.finder.select(saved.name))

    def _choose_picture(self, person: Speaker) -> None:
        self.pick(f"A picture of {person.name}", partial(self._set_picture, person), IMAGES)

    def _set_picture(self, person: Speaker, path: Path | None) -> None:
        engine = self.session.engine
        self.write("Saving", lambda _: engine.set_profile(person.name, avatar=path))

    def _remove(self, person: Speaker) -> None:
        engine = self.session.engine

        def removed(_: Speaker) -> None:
            self.finder.select(None)
            self.enter()
            self.notices.say(f"Removed {person.name}.")

        question = f"This erases the name, speech and voiceprint of {person.name}. It cannot be undone."
        deed = Item("Remove", lambda: self.write("Removing", lambda _: engine.remove(person.name), removed))
        self.confirm(f"Remove {person.name}?", question, "Keep", deed)

    def action_open(self) -> None:
        def load(path: Path) -> None:
            self.start("Opening", lambda _: _opened(path, create=False), lambda found: self._use(*found))

        self._leave(lambda: self.pick("A store", load, None))

    def _leave(self, go_on: Callable[[], object]) -> None:
        """Another store clears every page."""
        self.app.post_message(LeaveStore(go_on))

    def _create(self) -> None:
        def create(typed: dict[str, str], _: Job) -> tuple[Engine, StoreView]:
            if (path := user_path(typed["File"]).absolute()).exists():
                raise ArgumentError(f"there is a file {path} already: give a new name")
            return _opened(path, create=True)

        note = "It starts empty, and may first download its backend. The present store stays as it is."
        self.form("New store", note, {"File": Field("voices.db")}, create, lambda found: self._use(*found))

    def _use(self, engine: Engine, view: StoreView) -> None:
        self.session.use_store(engine, view)
        self.notices.say(f"Opened {engine.path}, with {people(len(view.people))}.")

    def action_back_up(self) -> None:
        engine = self.session.engine

        def back_up(typed: dict[str, str], _: Job) -> Path:
            engine.backup(path := user_path(typed["File"]).absolute())
            return path

        note = "A backup holds everyone's speech, so guard it as you would their passwords."
        fields = {"File": Field(f"{engine.path.stem}-{date.today()}.db")}
        self.form("Back up", note, fields, back_up, lambda path: self.notices.say(f"Backed up to {path}"))

    def _restore(self) -> None:
        engine = self.session.engine

        def restore(path: Path) -> None:
            said = f"Restored {path.name}."
            self.write("Restoring", lambda _: engine.restore(path), lambda _: self.notices.say(said))

        def ask(path: Path) -> None:
            # It is only named: opening it to say what it holds would migrate an old backup.
            question = f"All that {engine.path.name} holds now is replaced with {path.name}."
            self.confirm(
                "Restore?", question, "Keep the store as it is", Item("Replace it", lambda: restore(path))
            )

        self.pick("A backup", ask, None)


def _opened(path: Path, *, create: bool) -> tuple[Engine, StoreView]:
    engine = Engine.open(path, create=create)
    return engine, StoreView.of(engine)
