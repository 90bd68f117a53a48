"""The frame of every dialog."""

from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from spkengine.tui.hosted import Hosted
from spkengine.tui.widgets.canvas import titled
from spkengine.tui.widgets.keybar import KeyBar
from spkengine.tui.work import Job

T = TypeVar("T")


class Dialog(Hosted, ModalScreen[T | None]):
    """Closes with its answer, or with `None` on Escape, which first stops a job that is writing."""

    AUTO_FOCUS = "*"
    ENTER: ClassVar[str] = "OK"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel", "Cancel")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self.job: Job | None = None
        self.frame = Vertical()
        self._answered = False
        titled(self.frame, title)

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from self.body()
            yield KeyBar(self.ENTER)

    def on_mount(self) -> None:
        self.app.clear_notifications()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def close(self, answer: T | None) -> None:
        if not self._answered:
            self._answered = True
            self.dismiss(answer)

    def action_cancel(self) -> None:
        if self.job:
            self.job.cancel()
        if not (self.job and self.job.active):
            self.close(None)
