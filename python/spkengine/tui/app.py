"""The frame around the pages: which one shows, the store they share, and their jobs."""

import gc
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, TypeVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel

from spkengine.engine import Engine
from spkengine.errors import SpkEngineError
from spkengine.jobs import Cancelled
from spkengine.tui import theme
from spkengine.tui.hosted import Hosted
from spkengine.tui.pages.conversation import ConversationPage
from spkengine.tui.pages.enroll import EnrollPage
from spkengine.tui.pages.identify import IdentifyPage
from spkengine.tui.pages.page import Page
from spkengine.tui.pages.settings import SettingsPage
from spkengine.tui.pages.speakers import SpeakersPage
from spkengine.tui.pages.verify import VerifyPage
from spkengine.tui.text import printable, sentence
from spkengine.tui.view import StoreView
from spkengine.tui.widgets.avatar import Avatars
from spkengine.tui.widgets.canvas import Canvas
from spkengine.tui.widgets.keybar import KeyBar
from spkengine.tui.widgets.navbar import NavBar
from spkengine.tui.work import Job, JobNews

T = TypeVar("T")
PageT = TypeVar("PageT", bound=Page)

PAGES = (VerifyPage, EnrollPage, IdentifyPage, ConversationPage, SpeakersPage, SettingsPage)
_QUIT_SECONDS = 3


@dataclass(frozen=True)
class Samples:
    """Recordings that are one key away, by what to call them."""

    clips: Mapping[str, Path] = field(default_factory=dict)
    conversations: Mapping[str, Path] = field(default_factory=dict)


class SpkEngineApp(Hosted, App[None]):
    TITLE = "spkengine"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(f"f{index + 1}", f"go({index})", show=False, priority=True) for index in range(len(PAGES))),
        Binding("ctrl+n", "turn(1)", "Next screen", priority=True),
        Binding("ctrl+p", "turn(-1)", show=False, priority=True),
        Binding("ctrl+q", "quit", "Quit", priority=True),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, engine: Engine, samples: Samples | None = None) -> None:
        plain = "NO_COLOR" in os.environ
        super().__init__(ansi_color=plain)
        self.register_theme(theme.THEME)
        self.theme = theme.NO_COLOR_THEME if plain else theme.THEME.name
        self.animation_level = "none"
        self.engine, self.view = engine, StoreView.of(engine)
        self.samples = samples or Samples()
        self.avatars = Avatars(self)
        self.folder = Path()
        """Where the last file was picked."""
        self.jobs: set[Job] = set()
        self.faults: list[BaseException] = []
        """Errors that no input should have caused."""
        self.pages: list[Page] = [kind() for kind in PAGES]
        self.page = self.pages[0]
        self._follower: Job | None = None
        self._opened = ExitStack()

    def launch(self) -> None:
        """`run`, in a process that does nothing else. Textual itself only prints an error that ends it."""
        # A key waits for neither a job's turn with the interpreter nor a collector's walk over all the people.
        sys.setswitchinterval(0.001)
        gc.freeze()
        gc.set_threshold(20_000)
        self.run()
        if self.return_code:
            raise SpkEngineError("the app stopped on an error")

    def compose(self) -> ComposeResult:
        yield NavBar()
        yield from self.pages
        yield KeyBar()

    def on_mount(self) -> None:
        for page in self.pages:
            page.store_changed()
        self.action_go(0)
        self.set_interval(1, self._follow_store)

    def on_unmount(self) -> None:
        for job in self.jobs:
            job.cancel()
        deadline = time.monotonic() + _QUIT_SECONDS
        for job in self.jobs:
            job.ended.wait(deadline - time.monotonic())
        self._opened.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("go", "turn") or len(self.screen_stack) == 1

    def action_go(self, index: int) -> None:
        self.clear_notifications()
        self.page.display = False
        self.page = self.pages[index]
        self.page.display = True
        self.page.enter()
        self.query_one(NavBar).redraw()

    async def action_quit(self) -> None:
        if len(self.screen_stack) > 1:
            self.exit()
        else:
            self.query_page(ConversationPage).unless_unsaved(self.exit)

    def action_turn(self, step: int) -> None:
        self.action_go((self.pages.index(self.page) + step) % len(self.pages))

    def go_to(self, kind: type[Page], name: str) -> None:
        """Open a page on one person."""
        self.action_go(self.pages.index(self.query_page(kind)))
        self.page.take_person(name)

    def query_page(self, kind: type[PageT]) -> PageT:
        return next(page for page in self.pages if isinstance(page, kind))

    def start(
        self,
        work: Callable[[Job], T],
        done: Callable[[T], object],
        failed: Callable[[BaseException], object] | None = None,
        *,
        label: str | None = None,
        writes: bool = False,
    ) -> Job:
        """Run `work` on a thread, and then `done` or `failed` here. After one that `writes`, the view is new."""
        job, engine = Job(self.post_message, label, writes), self.engine

        def work_and_look(job: Job) -> T:
            try:
                return work(job)
            finally:
                if writes:
                    with suppress(SpkEngineError, Cancelled):  # It must not hide how the work itself ended.
                        job.post(
                            lambda view: self._show_store(view) if engine is self.engine else None,
                            StoreView.of(engine),
                        )

        self.jobs.add(job)
        job.start(work_and_look, done, failed or self.report)
        return job

    def on_job_news(self, news: JobNews) -> None:
        wanted = news.job.active
        if news.last:
            news.job.reported = True
            self.jobs.discard(news.job)
        if wanted and self.is_running:
            news.show()

    def _follow_store(self) -> None:
        """Notice what the command line, or any other program, does to the store."""
        if self._follower in self.jobs or any(job.writes for job in self.jobs):
            return
        engine, seen = self.engine, self.view
        self._follower = self.start(
            lambda _: None if engine.revision == seen.revision else StoreView.of(engine),
            lambda view: self._show_store(view) if view and self.view is seen else None,
            lambda _: None,  # The next thing that the user does will say what is wrong, and only once.
        )

    def _show_store(self, view: StoreView) -> None:
        self.view = view
        self.avatars.forget()
        for page in self.pages:
            page.store_changed()
        self.redraw()

    def use_store(self, engine: Engine, view: StoreView) -> None:
        """Leave the present store, and all that was found in it, for another."""
        for job in self.jobs:
            job.cancel()
        self.engine = self._opened.enter_context(engine)
        for page in self.pages:
            page.clear()
        self._show_store(view)

    def redraw(self) -> None:
        for canvas in self.screen_stack[0].query(Canvas):
            canvas.redraw()

    def repaint(self) -> None:
        """PortAudio mutes standard error while it starts, and what Textual drew there meanwhile is lost."""
        self.screen.refresh()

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
        self.clear_notifications()
        self.notify(
            printable(message), severity=severity, timeout=15 if severity == "error" else 4, markup=False
        )
