"""A few things to type, and the work that they are for."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from spkengine.tui.dialogs.dialog import Dialog
from spkengine.tui.session import Session
from spkengine.tui.text import line, warning
from spkengine.tui.widgets.canvas import Note
from spkengine.tui.widgets.fields import Field, Fields
from spkengine.tui.work import Job

T = TypeVar("T")
FormWork = Callable[[dict[str, str], Job], T]


class Form(Dialog, Generic[T]):
    """Enter runs `work` on what was typed. If that fails, the form stays and says why, so nothing is typed twice."""

    AUTO_FOCUS = "Field"
    KEYS: ClassVar[Mapping[str, str]] = {
        "Enter": "Go ahead with what is typed",
        "Tab ↑ ↓": "Move among the boxes",
        "Ctrl+U": "Erase back to the start of the box",
    }

    def __init__(
        self,
        session: Session,
        title: str,
        note: str,
        fields: Mapping[str, Field],
        work: FormWork[T],
        done: Callable[[T], object],
    ) -> None:
        super().__init__(title)
        self.session, self._fields, self._work, self._done = session, fields, work, done
        self._note = Note(line(note))

    def body(self) -> ComposeResult:
        yield self._note
        yield VerticalScroll(Fields(self._fields), can_focus=False)

    def on_descendant_focus(self) -> None:
        """What a box is for stays in view when its value hides the placeholder."""
        if isinstance(self.focused, Field):
            self.frame.border_subtitle = Content(self.focused.placeholder)

    def on_field_submitted(self) -> None:
        if self.job and self.job.active:
            return
        typed = {label: field.value.strip() for label, field in self._fields.items()}
        self.job = self.session.start(
            lambda job: self._work(typed, job), self._succeed, self._fail, label="Working", writes=True
        )

    def _succeed(self, result: T) -> None:
        self.close()
        self._done(result)

    def _fail(self, error: BaseException) -> None:
        self._note.show(warning(self.session.notices.explain(error)))
