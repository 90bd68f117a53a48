"""The frame of every dialog."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.strip import Strip

from spkengine.tui.guard import Guarded
from spkengine.tui.widgets.canvas import titled
from spkengine.tui.widgets.keybar import HELP, KeyBar
from spkengine.tui.work import Job, ignore


class Dialog(Guarded, ModalScreen[None]):
    """Escape closes it, but first stops a job that is writing."""

    AUTO_FOCUS = "*"
    ENTER: ClassVar[str] = "OK"
    KEYS: ClassVar[Mapping[str, str]] = {}
    """For its help: the keys that belong to its widgets, and what they do."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "Cancel", tooltip="Close this, and stop any work that it began"),
        *HELP,
    ]

    def __init__(self, title: str) -> None:
        super().__init__()
        self.job: Job | None = None
        self.heading, self.frame = title, Vertical()
        self._answered = False
        self._sequel: list[Callable[[], object]] = []
        self._backdrop: dict[tuple[Size, int], Strip] = {}
        titled(self.frame, title)

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from self.body()
            yield KeyBar(lambda: self.job, self.ENTER)

    def on_mount(self) -> None:
        self.app.clear_notifications()

    def render_line(self, y: int) -> Strip:
        """The page behind is dimmed once, and not at each of the several layouts with which a dialog opens."""
        if (key := (self.size, y)) not in self._backdrop:
            self._backdrop[key] = super().render_line(y)
        return self._backdrop[key]

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def close(self, then: Callable[[], object] = ignore) -> None:
        """Only the first answer counts. `then` is called once the dialog has gone."""
        if not self._answered:
            self._answered, self._sequel = True, [then]
            self.on_screen_resume()

    def on_screen_resume(self) -> None:
        # A job may end while another dialog is on top, which `dismiss` would close instead.
        if self._sequel and self.app.screen is self:
            self.dismiss()
            self.app.call_later(self._sequel.pop())

    def action_cancel(self) -> None:
        if self.job:
            self.job.cancel()
        if not (self.job and self.job.active):
            self.close()
