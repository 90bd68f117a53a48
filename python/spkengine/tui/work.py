"""Engine calls off the interface's thread. A job touches no widget: it posts messages."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from textual.message import Message

from spkengine.jobs import Cancelled, cancellable

T = TypeVar("T")


@dataclass(eq=False)
class Job:
    """`label` is shown while it runs. One that `writes` reports its outcome even if it was cancelled too late."""

    send: Callable[["JobNews"], object]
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

    def post(self, show: Callable[[T], object], value: T) -> None:
        """Have `show(value)` called on the interface's thread."""
        self.send(JobNews(self, partial(show, value)))

    def start(
        self,
        work: Callable[["Job"], T],
        done: Callable[[T], object],
        failed: Callable[[BaseException], object],
    ) -> None:
        def run() -> None:
            try:
                with cancellable(self.stop):
                    outcome = partial(done, work(self))
            except (Cancelled, Exception) as error:
                outcome = partial(failed, error)
            except BaseException as error:  # A plugin may call sys.exit, and native code may panic.
                outcome = partial(failed, RuntimeError(repr(error)))
            self.send(JobNews(self, outcome, last=True))
            self.ended.set()

        # Not one of Textual's workers, which a read from a dead network drive would keep from ever quitting.
        threading.Thread(target=run, name=self.label, daemon=True).start()


@dataclass
class JobNews(Message):
    job: Job
    show: Callable[[], object]
    last: bool = False
