"""Conversation: who speaks when, live or in a file."""

import threading
import time
from bisect import bisect_right
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from spkengine import reports
from spkengine.results import Turn
from spkengine.tui import theme
from spkengine.tui.dialogs.save import save_form
from spkengine.tui.pages.page import OPEN, SAMPLE_KEYS, SAVE, Page
from spkengine.tui.session import Session
from spkengine.tui.text import Lines, apart, bar, centred, fit, hint, line, middle, muted, placard, wrap
from spkengine.tui.widgets.canvas import Outdated, Panel, titled
from spkengine.tui.widgets.menu import Item, Menu
from spkengine.tui.widgets.rows import Rows
from spkengine.tui.widgets.timeline import Timeline, name_of
from spkengine.tui.words import clock, count
from spkengine.tui.work import Job

_FRAME_SECONDS = 0.1


class ConversationPage(Page):
    TITLE = "Conversation"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+r", "listen", "Listen"),
        Binding("ctrl+r", "stop", "Stop"),
        OPEN,
        SAVE,
        Binding("space", "replay", "Replay"),
        Binding("space", "pause", "Pause"),
        Binding("left", "seek(-5)", show=False),
        Binding("right", "seek(5)", show=False),
        *SAMPLE_KEYS,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.samples = session.samples.conversations
        self.menu, self.timeline = Menu("Conversation"), Timeline()
        self.speaker = Panel("Speaking", self._draw_speaker)
        self.totals = Panel("Talk time", self._draw_totals)
        self.list = Rows(
            self._row, moved=self._go_to_turn, empty="No turns yet.", id="turns", classes="panel"
        )
        self.turns: list[Turn] = []
        self._saved: list[Turn] = []
        self.now = 0.0
        self._current: Turn | None = None
        self._colours: dict[str | None, str] = {}
        self._source: Path | None = None
        self._replayed_at: float | None = None
        self._finish = threading.Event()

    def compose(self) -> ComposeResult:
        yield Horizontal(Vertical(self.menu, self.totals, classes="side"), self.speaker, self.list)
        yield self.timeline

    def on_mount(self) -> None:
        self._timer = self.set_interval(_FRAME_SECONDS, self._advance, pause=True)
        self.clear()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        replaying, finished = self._replayed_at is not None, bool(self.turns) and not self.listening
        states = {"listen": not self.listening, "stop": self.listening, "save": bool(self.turns)}
        states |= {"replay": finished and not replaying, "pause": replaying, "seek": finished}
        return states.get(action, True)

    def clear(self) -> None:
        self.drop_job()
        self._source = None
        self._set_listening(False)
        self.action_pause()
        self._show([], 0, None)

    def _set_listening(self, listening: bool) -> None:
        self.listening = listening
        first = ("Stop listening", self.action_stop) if listening else ("Listen", self.action_listen)
        ways = [Item(*first, "^R"), Item("Open a file…", self.action_open, "^O")]
        self.menu.show(ways + self.sample_items(), self.menu.cursor)
        self.app.post_message(Outdated())
        self.refresh_bindings()

    def unless_unsaved(self, go_on: Callable[[], object]) -> None:
        """A file can be labelled again, but what was heard live cannot."""
        if self._source or not self.turns or self.turns == self._saved:
            go_on()
            return
        question = "The conversation that was heard live has not been saved."
        answers = [Item("Save it…", self.action_save), Item("Discard it", go_on)]
        self.ask("Discard the conversation?", question, *answers)

    def action_listen(self) -> None:
        self.unless_unsaved(self._listen)

    def _listen(self) -> None:
        engine, finish = self.session.engine, threading.Event()

        def listen(job: Job) -> tuple[list[Turn], float]:
            conversation, shown = engine.listen(), 0.0
            with self.session.microphone(job) as microphone:
                for block in microphone.blocks():
                    conversation.feed(block)
                    if conversation.seconds - shown >= _FRAME_SECONDS:
                        shown = conversation.seconds
                        job.post(self._show, conversation.turns, shown, conversation.current)
                    if finish.is_set():
                        microphone.stop()
            conversation.finish()
            return conversation.turns, conversation.seconds

        self.clear()
        self._finish = finish
        self._set_listening(True)
        self.start(None, listen, lambda found: self._stopped(*found))

    def action_stop(self) -> None:
        self._finish.set()

    def action_cancel(self) -> None:
        (self.action_stop if self.listening else super().action_cancel)()

    def _stopped(self, turns: list[Turn], seconds: float) -> None:
        self._set_listening(False)
        self._show(turns, seconds, None)

    def show_error(self, error: BaseException) -> None:
        """What was heard before a microphone failed can still be saved."""
        self._stopped(self.turns, self.now)
        self.session.repaint()
        super().show_error(error)

    def action_open(self) -> None:
        self.pick("A conversation", self.use_file)

    def use_file(self, path: Path) -> None:
        self.unless_unsaved(lambda: self._label(path))

    def _label(self, path: Path) -> None:
        engine = self.session.engine

        def labelled(turns: list[Turn]) -> None:
            self._source = path
            self._show(turns, 0, None)
            if not turns:
                self.notices.say(f"No speech was heard in {path.name}.", "warning")
                return
            if self.display:
                self.screen.set_focus(self.list)
            self._move(turns[0].start)
            self.action_replay()

        self.clear()
        self.start("Labelling", lambda job: engine.label(path, progress=job.progress), labelled)

    def action_save(self) -> None:
        turns, source = list(self.turns), self._source
        people = [person.name for person in self.session.view.people]

        def saved() -> None:
            self._saved = turns

        def render(kind: str) -> str:
            return reports.render_turns(turns, kind, source=str(source) if source else None, people=people)

        name = f"{source.stem if source else 'conversation'}.csv"
        self.app.push_screen(save_form(self.session, name, reports.FORMATS, render, [source], saved))

    def action_replay(self) -> None:
        """Let the timeline flow at the pace of the recording, without its sound."""
        if self.now >= self.turns[-1].end:
            self._move(0)
        self._replayed_at = time.monotonic()
        self._timer.resume()
        self.refresh_bindings()

    def action_pause(self) -> None:
        self._replayed_at = None
        self._timer.pause()
        self.refresh_bindings()

    def action_seek(self, seconds: float) -> None:
        self._move(self.now + seconds)

    def _advance(self) -> None:
        if self._replayed_at is not None:
            before, self._replayed_at = self._replayed_at, time.monotonic()
            self._move(self.now + self._replayed_at - before)
            if self.now >= self.turns[-1].end or not self.display:
                self.action_pause()

    def _go_to_turn(self) -> None:
        if (turn := self.list.current) and not self.listening:
            self._move(turn.start)

    def _move(self, now: float) -> None:
        now = min(max(now, 0), self.turns[-1].end)
        index = max(bisect_right(self.turns, now, key=lambda turn: turn.start) - 1, 0)
        if index != self.list.cursor:
            self.list.place(index)
        turn = self.turns[index]
        self._show_moment(now, turn if turn.start <= now <= turn.end else None)

    def _show(self, turns: list[Turn], now: float, current: Turn | None) -> None:
        if bool(turns) != bool(self.turns):
            self.refresh_bindings()
        self.turns, self._colours = turns, theme.distinct_colours(turn.name for turn in turns)
        self.list.show(turns, len(turns))
        titled(self.list, "Turns", count(len(turns), "turn") if turns else "")
        self.totals.redraw()
        self._show_moment(now, current)

    def _show_moment(self, now: float, current: Turn | None) -> None:
        self.now, self._current = now, current
        end = max(now, self.turns[-1].end) if self.turns else now
        what = "● Listening" if self.listening else self._source.name if self._source else ""
        place = f"{clock(now)} of {clock(end)}" if end else ""
        titled(self.timeline, f"Timeline · {what}" if what else "Timeline", place)
        self.timeline.show(self.turns, self._colours, now, end)
        self.speaker.redraw()

    def _row(self, turn: Turn, width: int) -> Text:
        times = muted(f"{clock(turn.start, tenths=True)}-{clock(turn.end, tenths=True)} ")
        return line(times, (name_of(turn.name), self._colours[turn.name]))

    def _draw_speaker(self, width: int, height: int) -> Lines:
        if turn := self._current:
            colour = self._colours.get(turn.name, theme.colour_of(turn.name))
            name = wrap(line((name_of(turn.name), f"bold {colour}")), width)[:2]
            face = self.session.avatars.draw(turn.name, min(height - 1 - len(name), width // 2, 13), colour)
            return middle(centred([*face, Text(), *name], width), height)
        if self.listening or self.turns:
            return placard([muted("Nobody")], width, height)
        if not self.session.view.people:
            return placard([hint("Nobody is enrolled yet: press `F2` first.")], width, height)
        ways = ["`Ctrl+R` listens to the room.", "", "`Ctrl+O` opens a recording."]
        return placard(map(hint, ways + ["", "`1` tries a sample."] * bool(self.samples)), width, height)

    def _draw_totals(self, width: int, height: int) -> Lines:
        totals = reports.talk_time(self.turns)
        whole, lines = sum(totals.values()) or 1, []
        for name, seconds in list(totals.items())[:height]:
            colour, share = self._colours[name], seconds / whole
            who, amount = line((name_of(name), colour)), muted(f"{clock(seconds)} {share:4.0%}")
            if 2 * len(totals) <= height:
                lines += [apart(who, amount, width), bar(share, width, colour)]
            else:
                track = bar(share, width - 12 - amount.cell_len, colour)
                lines.append(apart(line(fit(who, 9), " ", track), amount, width))
        return lines
