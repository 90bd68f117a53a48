"""What the pages share: the open store, and the jobs on it."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from textual.app import App

from spkengine.audio.microphone import Microphone
from spkengine.engine import Engine
from spkengine.errors import SpkEngineError
from spkengine.jobs import Cancelled
from spkengine.tui.notices import Notices
from spkengine.tui.view import StoreView
from spkengine.tui.widgets.avatar import Avatars, decoded
from spkengine.tui.widgets.canvas import Outdated
from spkengine.tui.work import Failed, Job, ignore

T = TypeVar("T")

_QUIT_SECONDS = 3


@dataclass(frozen=True)
class Samples:
    """Recordings that are one key away, by what to call them."""

    clips: Mapping[str, Path] = field(default_factory=dict)
    conversations: Mapping[str, Path] = field(default_factory=dict)


class Session:
    """`changed` follows each new view, and is told whether that is of another store.

    It is a plain call, so that a job's `done` finds the pages as the job left the store.
    """

    def __init__(
        self, app: App[None], engine: Engine, samples: Samples, changed: Callable[[bool], object]
    ) -> None:
        self.engine, self.view, self.samples = engine, StoreView.of(engine), samples
        self.notices, self.avatars = Notices(app), Avatars(self._fetch_avatar, plain=app.no_color)
        self.folder = Path()
        """Where the last file was picked."""
        self.rate = self.view.strictness
        """The false-accept rate of Verify and Identify."""
        self.jobs: set[Job] = set()
        self._app, self._changed = app, changed
        self._follower: Job | None = None
        self._opened = ExitStack()
        self._remembering = threading.Lock()

    def start(
        self,
        work: Callable[[Job], T],
        done: Callable[[T], object],
        failed: Failed | None = None,
        *,
        label: str | None = None,
        writes: bool = False,
    ) -> Job:
        """Run `work` on a thread, and then `done` or `failed` here. After one that `writes`, the view is new."""
        job, engine = Job(self._app.post_message, label, writes), self.engine

        def work_and_look(job: Job) -> T:
            try:
                return work(job)
            finally:
                with suppress(SpkEngineError, Cancelled):  # It must not hide how the work itself ended.
                    view = StoreView.of(engine)
                    job.post(lambda: self._show(view) if engine is self.engine else None)

        self.jobs.add(job)
        job.start(work_and_look if writes else work, done, failed or self.notices.report, self.jobs.discard)
        return job

    def follow_store(self) -> None:
        """Notice what the command line, or any other program, does to the store."""
        if self._follower in self.jobs or any(job.writes for job in self.jobs):
            return
        engine, seen = self.engine, self.view
        self._follower = self.start(
            lambda _: None if engine.revision == seen.revision else StoreView.of(engine),
            lambda view: self._show(view) if view and self.view is seen else None,
            ignore,  # The next thing that the user does will say what is wrong, and only once.
        )

    def use_store(self, engine: Engine, view: StoreView) -> None:
        """Leave the present store, and all that was found in it, for another."""
        for job in self.jobs:
            job.cancel()
        self.engine, self.rate = self._opened.enter_context(engine), view.strictness
        self._show(view, another=True)

    def choose_rate(self, rate: float) -> None:
        engine, self.rate = self.engine, rate

        def remember(_: Job) -> None:
            with self._remembering:  # Quick keys start several of these, which may run in any order.
                latest = self.rate
                if engine is self.engine:
                    engine.strictness = latest

        def failed(error: BaseException) -> None:
            self.notices.say(f"This strictness is not remembered. {self.notices.explain(error)}", "warning")

        self.start(remember, ignore, failed)

    def _show(self, view: StoreView, *, another: bool = False) -> None:
        self.view = view
        self.avatars.forget()
        self._changed(another)

    def _fetch_avatar(self, name: str, keep: Callable[..., object]) -> None:
        if (person := self.view.person(name)) and person.has_avatar:
            self.start(
                lambda _: decoded(self.engine.avatar(name)),
                lambda image: (keep(image), self._app.post_message(Outdated())),
                ignore,
            )

    @contextmanager
    def microphone(self, job: Job) -> Iterator[Microphone]:
        """The store's microphone, open on the thread of `job`."""
        with Microphone(self.view.input_device, lambda why: job.post(self.notices.warn, why)) as microphone:
            job.post(self.repaint)
            yield microphone

    def repaint(self) -> None:
        """PortAudio mutes standard error while it starts, and what Textual drew there meanwhile is lost."""
        self._app.screen.refresh()

    def close(self) -> None:
        for job in self.jobs:
            job.cancel()
        deadline = time.monotonic() + _QUIT_SECONDS
        for job in self.jobs:
            job.ended.wait(deadline - time.monotonic())
        self._opened.close()
