"""What the user is told in a corner of the screen, and errors in plain words."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from textual.app import App
from textual.notifications import SeverityLevel

from spkengine.errors import SpkEngineError
from spkengine.jobs import Cancelled
from spkengine.tui.text import printable
from spkengine.tui.words import sentence


@contextmanager
def diverted(tell: Callable[[str], object]) -> Iterator[None]:
    """What the engine logs in this block goes to `tell` alone: any other handler may print over the screen."""

    class Relay(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            tell(record.getMessage())

    log = logging.getLogger("spkengine")
    before = log.handlers, log.propagate
    log.handlers, log.propagate = [Relay(logging.WARNING)], False
    try:
        yield
    finally:
        log.handlers, log.propagate = before


class Notices:
    def __init__(self, app: App[None]) -> None:
        self._app = app
        self.faults: list[BaseException] = []
        """Errors that no input should have caused."""

    def explain(self, error: BaseException) -> str:
        if isinstance(error, Cancelled):
            return "Cancelled."
        if isinstance(error, SpkEngineError):
            return sentence(str(error))
        if isinstance(error, OSError) and error.strerror:
            return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
        self.faults.append(error)
        return f"Something went wrong in spkengine itself: {type(error).__name__}: {error}"

    def report(self, error: BaseException) -> None:
        self.say(self.explain(error), "information" if isinstance(error, Cancelled) else "error")

    def warn(self, reason: str) -> None:
        """For as long as an error is shown, though the work goes on."""
        self.say(sentence(reason), "error")

    def say(self, message: str, severity: SeverityLevel = "information") -> None:
        self._app.clear_notifications()
        seconds = 15 if severity == "error" else 4
        self._app.notify(printable(message), severity=severity, timeout=seconds, markup=False)
