"""The frame around the pages: which one shows, and what they ask of each other."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType

from spkengine.engine import Engine
from spkengine.errors import SpkEngineError
from spkengine.tui import theme
from spkengine.tui.dialogs.dialog import Dialog
from spkengine.tui.dialogs.help import Help, keys_of
from spkengine.tui.dialogs.report import Report
from spkengine.tui.guard import Fault, Guarded
from spkengine.tui.notices import diverted
from spkengine.tui.pages.conversation import ConversationPage
from spkengine.tui.pages.enroll import EnrollPage
from spkengine.tui.pages.identify import IdentifyPage
from spkengine.tui.pages.page import LeaveStore, Page, Refer
from spkengine.tui.pages.settings import SettingsPage
from spkengine.tui.pages.speakers import SpeakersPage
from spkengine.tui.pages.verify import VerifyPage
from spkengine.tui.session import Samples, Session
from spkengine.tui.text import paragraphs
from spkengine.tui.widgets.advicebar import AdviceBar
from spkengine.tui.widgets.canvas import Canvas
from spkengine.tui.widgets.keybar import HELP, KeyBar
from spkengine.tui.widgets.navbar import NavBar
from spkengine.tui.work import Job, JobNews

PAGES = (VerifyPage, EnrollPage, IdentifyPage, ConversationPage, SpeakersPage, SettingsPage)


class SpkEngineApp(Guarded, App[None]):
    TITLE = "spkengine"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(f"f{index + 1}", f"go({index})", show=False, priority=True) for index in range(len(PAGES))),
        Binding(
            "f7",
            "advise",
            show=False,
            priority=True,
            tooltip="Read the advice on this store, when there is any",
        ),
        *HELP,
        Binding(
            "ctrl+n",
            "turn(1)",
            "Next screen",
            priority=True,
            tooltip="Go to the next screen; Ctrl+P goes back",
        ),
        Binding("ctrl+p", "turn(-1)", show=False, priority=True),
        Binding("ctrl+q", "quit", "Quit", priority=True, tooltip="Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, engine: Engine, samples: Samples | None = None, *, news: Sequence[str] = ()) -> None:
        """`news` is what the engine logged as it was opened."""
        plain = "NO_COLOR" in os.environ
        super().__init__(ansi_color=plain)
        self.register_theme(theme.THEME)
        self.theme = theme.NO_COLOR_THEME if plain else theme.THEME.name
        self.animation_level = "none"
        self.session = Session(self, engine, samples or Samples(), self._store_changed)
        self.pages: list[Page] = [kind(self.session) for kind in PAGES]
        self.page = self.pages[0]
        self.advice = AdviceBar()
        self._news, self._while_open = list(news), ExitStack()

    @property
    def jobs(self) -> set[Job]:
        """Those that have not yet reported their end."""
        return self.session.jobs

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
        session = self.session
        yield NavBar(self.pages, lambda: f"{session.engine.path.name} · {session.view.recipe.backend.name}")
        yield self.advice
        yield from self.pages
        yield KeyBar(lambda: self.page.job)

    def on_mount(self) -> None:
        self._store_changed(False)
        self.action_go(0)
        self.set_interval(1, self.session.follow_store)
        self._while_open.enter_context(diverted(self._news.append))
        self._announce()

    def on_unmount(self) -> None:
        with self._while_open:
            self.session.close()

    def _announce(self) -> None:
        """A notice waits for the work that it is about. It is given only once, so it stays until it has been read."""
        if self._news and not any(job.label for job in self.jobs):
            notices = [self._news.pop(0) for _ in range(len(self._news))]  # A job may be adding to them.
            self.push_screen(Report("Notice", paragraphs(notices)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("go", "turn", "advise") or len(self.screen_stack) == 1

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
            self.on_leave_store(LeaveStore(self.exit))

    def action_turn(self, step: int) -> None:
        self.action_go((self.pages.index(self.page) + step) % len(self.pages))

    def action_advise(self) -> None:
        if (view := self.session.view).outdated:
            settings = self.query_one(SettingsPage)
            self.action_go(self.pages.index(settings))  # Its key bar shows the progress.
            settings.offer_move(*view.advice)
        elif view.advice:
            self.push_screen(Report("Advice", paragraphs(view.advice)))

    def action_help(self) -> None:
        if isinstance(dialog := self.screen, Dialog):
            self.push_screen(Help(dialog.heading, "", {**dialog.KEYS, **keys_of(dialog)}))
        else:
            everywhere = {f"F1 to F{len(PAGES)}": "Go to a screen"} | keys_of(self)
            self.push_screen(Help(self.page.TITLE, self.page.ABOUT, keys_of(self.page), everywhere))

    def on_refer(self, refer: Refer) -> None:
        index = [page.TITLE for page in self.pages].index(refer.page)
        if refer.go:
            self.action_go(index)
        self.pages[index].take_person(refer.name)

    def on_leave_store(self, leave: LeaveStore) -> None:
        self.screen_stack[0].query_one(ConversationPage).unless_unsaved(leave.go_on)

    def on_job_news(self, news: JobNews) -> None:
        if self.is_running:
            news.show()
            self._announce()

    def on_fault(self, fault: Fault) -> None:
        self.session.notices.report(fault.error)

    def on_outdated(self) -> None:
        for canvas in self.screen_stack[0].walk_children(Canvas):
            canvas.redraw()

    def _store_changed(self, another: bool) -> None:
        self.advice.follow(self.session.view)
        for page in self.pages:
            if another:
                page.clear()
            page.store_changed()
        self.on_outdated()
