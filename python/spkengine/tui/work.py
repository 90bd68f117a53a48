"""Engine calls off the interface's thread. A job touches no widget: it posts messages."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import ParamSpec, TypeVar

from textual.events import Event

from spkengine.jobs import Cancelled, cancellable

T = TypeVar("T")
P = ParamSpec("P")
Failed = Callable[[BaseException], object]


def ignore(*_: object) -> None:
    """In the place of a callback."""


@dataclass
class JobNews(Event):
    show: Callable[[], object]


@dataclass(eq=False)
class Job:
    """`label` is shown while it runs. One that `writes` reports its outcome even if it was cancelled too late."""

    send: Callable[[JobNews], object]
    label: str | None = None
    writes: bool = False
    step: tuple[str, int, int] | None = None
    started: float = field(default_factory=time.monotonic)
    stop: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    reported: bool = False

    @property
    def active(self) -> bool:
        """Whether something may yet be heard of it."""
        return not self.reported and (self.writes or not self.stop.is_set())

    def cancel(self) -> None:
        self.stop.set()

    def progress(self, stage: str, done: int, total: int) -> None:
        self.step = stage, done, total

    def post(self, show: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Have `show` called on the interface's thread, if the job is still active by then."""
        self.send(JobNews(lambda: self.active and show(*args, **kwargs)))

    def start(
        self,
        work: Callable[["Job"], T],
        done: Callable[[T], object],
        failed: Failed,
        forget: Callable[["Job"], object],
    ) -> None:
        def end(outcome: Callable[[], object]) -> None:
            wanted, self.reported = self.active, True
            forget(self)
            if wanted:
                outcome()

        def run() -> None:
            try:
                with cancellable(self.stop):
                    outcome = partial(done, work(self))
            except (Cancelled, Exception) as error:
                outcome = partial(failed, error)
            except BaseException as error:  # A plugin may call sys.exit, and native code may panic.
                outcome = partial(failed, RuntimeError(repr(error)))
            self.send(JobNews(partial(end, outcome)))
            self.ended.set()

        # Not one of Textual's workers, which a read from a dead network drive would keep from ever quitting.
        threading.Thread(target=run, name=self.label, daemon=True).start()
