"""What the pages share: one job at a time, and the dialogs that lead to one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.events import Event
from textual.widget import Widget

from spkengine.audio import Audio
from spkengine.audio.folders import SUFFIXES
from spkengine.tui.dialogs.choose import Choose
from spkengine.tui.dialogs.files import FilePicker, Suffixes
from spkengine.tui.dialogs.form import Form, FormWork
from spkengine.tui.dialogs.recorder import Recorder, Script
from spkengine.tui.guard import Guarded
from spkengine.tui.session import Session
from spkengine.tui.widgets.fields import Field
from spkengine.tui.widgets.menu import Item
from spkengine.tui.work import Failed, Job, ignore

T = TypeVar("T")

RECORD = Binding("ctrl+r", "record", "Record", tooltip="Record from the microphone")
OPEN = Binding("ctrl+o", "open", "Open", tooltip="Open a recording")
SAVE = Binding("ctrl+s", "save", "Save", tooltip="Save the result to a file")
VIEW = Binding("ctrl+g", "view", "View", tooltip="Show the clip as a waveform, a spectrogram or cepstra")
SAMPLE_KEYS = [Binding(str(index + 1), f"sample({index})", show=False) for index in range(9)]


@dataclass
class Refer(Event):
    """Asks that the page of this title be about a person, and with `go`, that it show."""

    page: str
    name: str
    go: bool = True


@dataclass
class LeaveStore(Event):
    """Asks that `go_on` be called once no page has anything to lose."""

    go_on: Callable[[], object]


class Page(Guarded, Widget):
    TITLE: ClassVar[str]
    ABOUT: ClassVar[str]
    """What it is for, at the head of its help."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", show=False, tooltip="Stop what is going on, or go to the first panel"),
        Binding(
            "tab",
            "app.focus_next",
            "Move",
            tooltip="Next panel; in a list, ↑ ↓ move and Enter chooses",
        ),
    ]

    job: Job | None = None
    listening = False
    """Whether the page has the microphone open."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.notices, self.samples = session, session.notices, session.samples.clips

    def enter(self) -> None:
        first = next(widget for widget in self.walk_children(Widget) if widget.can_focus)
        self.screen.set_focus(first, scroll_visible=False)

    def store_changed(self) -> None:
        """The session has a new view of the store."""

    def clear(self) -> None:
        """Forget all results."""

    def take_person(self, name: str) -> None:
        """Be about this person when the user next comes here."""

    def show_error(self, error: BaseException) -> None:
        self.notices.report(error)

    @property
    def busy(self) -> bool:
        """Whether a change to the store is under way, in which case the user is told so."""
        if writing := bool(self.job and self.job.active and self.job.writes):
            self.notices.say("Wait for this to end, or press Esc to cancel it.", "warning")
        return writing

    def start(
        self,
        label: str | None,
        work: Callable[[Job], T],
        done: Callable[[T], object],
        *,
        writes: bool = False,
        failed: Failed | None = None,
    ) -> None:
        """Start a job in the place of the page's last."""
        if not self.busy:
            self.drop_job()
            self.job = self.session.start(work, done, failed or self.show_error, label=label, writes=writes)

    def write(self, label: str, work: Callable[[Job], T], done: Callable[[T], object] = ignore) -> None:
        self.start(label, work, done, writes=True)

    def drop_job(self) -> None:
        if self.job:
            self.job.cancel()

    def action_cancel(self) -> None:
        self.app.clear_notifications()
        if self.job and self.job.active:
            self.job.cancel()
            if not self.job.writes:
                self.notices.say("Cancelled.")
        else:
            self.enter()

    def record(self, title: str, script: Script, use: Callable[[Audio], object]) -> None:
        if not self.busy:
            self.app.push_screen(Recorder(self.session, title, script, use, self.show_error))

    def pick(self, title: str, use: Callable[[Path], object], suffixes: Suffixes = SUFFIXES) -> None:
        self._browse(title, lambda paths: use(paths[0]), suffixes, many=False)

    def pick_many(self, title: str, use: Callable[[list[Path]], object]) -> None:
        self._browse(title, use, SUFFIXES, many=True)

    def pick_people(self, use: Callable[[Path], object]) -> None:
        self._browse("A folder with a sub-folder for each person", lambda paths: use(paths[0]), (), many=True)

    def _browse(self, title: str, use: Callable[[list[Path]], object], kinds: Suffixes, many: bool) -> None:
        if not self.busy:
            self.app.push_screen(FilePicker(self.session, title, use, kinds, many))

    def ask(self, title: str, question: str | Sequence[str], *answers: Item, cursor: int = 0) -> None:
        self.app.push_screen(Choose(title, question, answers, cursor))

    def confirm(self, title: str, question: str | Sequence[str], refusal: str, deed: Item) -> None:
        """The cursor starts on the refusal, so that a stray Enter does no harm."""
        self.ask(title, question, Item(refusal, ignore), deed)

    def form(
        self,
        title: str,
        note: str,
        fields: Mapping[str, Field],
        work: FormWork[T],
        done: Callable[[T], object],
    ) -> None:
        self.app.push_screen(Form(self.session, title, note, fields, work, done))

    def use_file(self, path: Path) -> None:
        raise NotImplementedError

    def sample_items(self) -> list[Item]:
        return [
            Item(label, partial(self.use_file, path), str(number))
            for number, (label, path) in enumerate(self.samples.items(), 1)
        ]

    def action_sample(self, index: int) -> None:
        for path in list(self.samples.values())[index : index + 1]:
            self.use_file(path)
