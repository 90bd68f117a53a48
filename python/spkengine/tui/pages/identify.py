"""Identify: who speaks in one recording, or in each of many."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical

from spkengine import reports
from spkengine.audio import recordings
from spkengine.results import Identification
from spkengine.tui.dialogs.recorder import PROBE
from spkengine.tui.dialogs.save import save_form
from spkengine.tui.pages.page import SAVE
from spkengine.tui.pages.trial import TrialPage, spaced
from spkengine.tui.preview import Preview, Source
from spkengine.tui.session import Session
from spkengine.tui.text import (
    Lines,
    apart,
    beside,
    fit,
    hint,
    line,
    middle,
    muted,
    placard,
    warning,
    wrap,
)
from spkengine.tui.widgets.canvas import titled
from spkengine.tui.widgets.letters import headline
from spkengine.tui.widgets.menu import Item, Menu
from spkengine.tui.widgets.rows import Rows
from spkengine.tui.widgets.verdict import VERDICTS, ranking, trouble
from spkengine.tui.words import count, sentence
from spkengine.tui.work import Job


class Results(Rows[Identification]):
    """The table for many files."""


def _row(result: Identification, width: int) -> Text:
    word, sign, colour = VERDICTS[result.decision]
    who = line((f"{sign} ", colour), (result.name, "") if result.name else (word.capitalize(), colour))
    file, half = Path(result.source or ""), width // 2
    where = line(muted(f"{file.parent.name}/"), file.name)
    score = muted("" if result.score is None else f"{result.score:.2f}")
    verdict = warning("Unreadable") if result.error else who
    return line(fit(where, half - 1), " ", apart(verdict, score, width - half))


class IdentifyPage(TrialPage):
    TITLE = "Identify"
    ABOUT = "Which of the people enrolled is speaking? Record them, or open one recording or many."
    BINDINGS: ClassVar[list[BindingType]] = [SAVE]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        ways = [
            Item("Record", self.action_record, "^R"),
            Item("Open files or a folder…", self.action_open, "^O"),
        ]
        self.menu = Menu("Who is speaking?", ways + self.sample_items())
        self.menu.styles.height = "1fr"
        self.table = Results(_row, moved=self.answer.redraw, classes="panel")
        self.results: list[Identification] = []
        self._sources: list[Source] = []

    def compose(self) -> ComposeResult:
        yield Horizontal(Vertical(self.menu, self.strictness, classes="side"), self.answer)
        yield self.table
        yield self.clip_view

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"save": bool(self.results), "view": not self.has_class("many")}.get(action, True)

    def clear(self) -> None:
        self.results, self._sources = [], []
        self.table.show(self.results)
        if self.table.has_focus:
            self.enter()
        self.remove_class("many")
        self.refresh_bindings()
        super().clear()

    def action_record(self) -> None:
        self.clear()
        self.record("Who is speaking?", PROBE, lambda audio: self._identify([audio]))

    def action_open(self) -> None:
        self.pick_many("Files to identify", lambda paths: self._identify([*paths]))

    def use_file(self, path: Path) -> None:
        self._identify([path])

    def decide_again(self) -> None:
        if self._sources:
            self._identify(self._sources)

    def _identify(self, sources: list[Source]) -> None:
        engine, rate = self.session.engine, self.strictness.rate

        def work(job: Job) -> Preview | None:
            clips = list(recordings(sources))
            if len(clips) > 1:
                job.post(self._open_table)
            for done, result in enumerate(engine.identify_each(clips, false_accept_rate=rate), 1):
                job.progress("Identifying", done, len(clips))
                job.post(self._add, result)
            alone = clips[0] if len(clips) == 1 and not result.error else None
            return Preview.of(engine, alone, result.warnings) if isinstance(alone, Source) else None

        self.clear()
        self._sources = sources
        self.start("Identifying", work, self._finish)

    def _open_table(self) -> None:
        self.add_class("many")
        if self.display and not self.strictness.has_focus:
            self.screen.set_focus(self.table)

    def _add(self, result: Identification) -> None:
        self.results.append(result)
        self.table.show(self.results, self.table.cursor)
        titled(self.table, count(len(self.results), "file"), "^S Save")
        if len(self.results) == 1:
            self.answer.redraw()
            self.refresh_bindings()

    def _finish(self, clip: Preview | None) -> None:
        named = sum(map(bool, self.results))
        titled(self.table, f"{count(len(self.results), 'file')} · {named:,} identified", "^S Save")
        self.clip_view.show(clip)
        self.answer.redraw()

    def action_save(self) -> None:
        render = partial(reports.render_identifications, list(self.results))
        inputs = [result.source for result in self.results]
        self.app.push_screen(save_form(self.session, "identified.csv", ("csv", "json"), render, inputs))

    def draw_answer(self, width: int, height: int) -> Lines:
        if (result := self.table.current) is None:
            ways = hint("`Ctrl+R` records a voice. `Ctrl+O` opens one file, or many.")
            among = count(len(self.session.view.people), "enrolled person", "enrolled people")
            about = muted(f"It is compared with {among}. A stranger comes out as Unknown.")
            return placard([ways, Text(), about], width, height)
        if result.error:
            return trouble(result.error, width, height)
        word, sign, colour = VERDICTS[result.decision]
        rows, undecided = 5 if height < 17 else 7, result.decision == "inconclusive"
        room = width if undecided else width - 2 * rows - 2
        who = line((f"{sign} {word}", f"bold {colour}"))
        if not undecided:
            who = line(who, ": ", (result.name, "bold") if result.name else "nobody enrolled")
        top = [*headline(word, colour, room, rows - 2), Text(), fit(who, room)]
        if not undecided:
            top = beside(self.session.avatars.draw(result.name, rows), middle(top, rows))
        reason = wrap(line(sentence(result.reason)), width)
        reason += self.cautions(
            width, height - len(top) - len(reason) - len(result.candidates), result.warnings
        )
        candidates = ranking(result, width, max(height - len(top) - len(reason), 2))
        return middle(spaced([top, reason, candidates], height), height)
