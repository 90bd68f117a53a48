"""Conversation: who speaks when, live or in a file, and giving a voice its name."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from spkengine import Turns, names, reports
from spkengine.audio import AudioInput, MonoStream, blocks
from spkengine.audio.tape import Tape
from spkengine.diarization.recording import speaker_range
from spkengine.errors import ArgumentError, WrongSpeakerError
from spkengine.page import render_page
from spkengine.results import Enrollment, Turn
from spkengine.tui.dialogs.report import Report
from spkengine.tui.dialogs.save import save_form
from spkengine.tui.pages.enrolling import offer_force, outcome
from spkengine.tui.pages.page import OPEN, SAMPLE_KEYS, SAVE, Page, Refer
from spkengine.tui.pages.player import Player
from spkengine.tui.session import Session
from spkengine.tui.text import Lines, apart, as_block, beside, fit, hint, line, middle, muted, placard, wrap
from spkengine.tui.widgets.canvas import Outdated, Panel, titled
from spkengine.tui.widgets.fields import Field
from spkengine.tui.widgets.lanes import Lane, Talk
from spkengine.tui.widgets.menu import Item, Menu
from spkengine.tui.widgets.rows import Rows
from spkengine.tui.widgets.timeline import Timeline
from spkengine.tui.words import clock, count, sentence
from spkengine.tui.work import Job

_FRAME_SECONDS = 0.1
_COUNT_NOTE = (
    "Leave it empty to have them counted. Give the number if two people were taken for one, or one for two. "
    "The conversation is then labelled again."
)
_NAME_NOTE = (
    "This enrols them from {} in {}, and they are known by name from then on. "
    "A name that is enrolled already gains this speech."
)


def _count_from(typed: str) -> int | None:
    if typed and not (typed.isdecimal() and len(typed) < 9):
        raise ArgumentError("the number of speakers is a whole number, such as 3")
    speaker_range(number := int(typed) if typed else None)
    return number


class ConversationPage(Page):
    TITLE = "Conversation"
    ABOUT = "Who speaks when, in a recording or in the room. Nobody needs to be enrolled."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "play", "Play", tooltip="Play aloud from the mark, or pause"),
        Binding("space", "pause", "Pause"),
        Binding("enter", "play_turn", show=False, tooltip="Play only the chosen turn"),
        Binding("n,N", "name", "Name", key_display="N", tooltip="Name the chosen speaker, which enrols them"),
        Binding("s,S", "count", show=False, key_display="S", tooltip="Say how many people speak"),
        Binding(
            "plus", "zoom(2)", "Zoom", key_display="+ -", tooltip="Zoom in and out; so does the mouse wheel"
        ),
        Binding("equals_sign", "zoom(2)", show=False),
        Binding("minus", "zoom(0.5)", show=False),
        Binding("0", "zoom(0)", show=False, tooltip="Show the whole recording"),
        Binding("left", "seek(-1)", show=False, key_display="← →", tooltip="Move the mark; so does a click"),
        Binding("right", "seek(1)", show=False),
        Binding("shift+left", "pan(-0.5)", show=False, key_display="Shift+← →", tooltip="Move the view"),
        Binding("shift+right", "pan(0.5)", show=False),
        SAVE,
        OPEN,
        Binding("ctrl+r", "listen", "Listen", tooltip="Listen to the room, or stop listening"),
        Binding("ctrl+r", "stop", "Stop"),
        *SAMPLE_KEYS,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.samples = session.samples.conversations
        self.menu, self.timeline = Menu("Conversation"), Timeline(self._draw_welcome, self._go)
        self.speaker = Panel("Speaking", self._draw_speaker)
        self.totals = Rows(
            self._total,
            moved=self._go_to_speaker,
            chosen=lambda _: self.action_name(),
            empty="Nobody yet.",
            id="totals",
            classes="panel",
        )
        self.list = Rows(
            self._row,
            moved=self._go_to_turn,
            chosen=lambda _: self.action_play_turn(),
            empty="No turns yet.",
            id="turns",
            classes="panel",
        )
        self.player = Player(session, self._move, self._state_changed)
        self.talk, self.now = Talk(), 0.0
        self._saved: Talk | None = None
        self._spoken = 0.0
        self._current: Turn | None = None
        self._source: Path | None = None
        self._tape = Tape()
        self._taping: Job | None = None
        self._count: int | None = None
        self._one_turn = False
        """Whether playing ends with the turn."""
        self._finish = threading.Event()

    def compose(self) -> ComposeResult:
        yield self.timeline
        yield Horizontal(Vertical(self.menu, self.speaker, classes="side"), self.totals, self.list)

    def on_mount(self) -> None:
        self.clear()

    def on_hide(self) -> None:
        self.player.stop()

    @property
    def _finished(self) -> bool:
        return bool(self.talk.turns) and not self.listening

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        playing, anything = self.player.playing, bool(self.talk.turns)
        states = {"listen": not self.listening, "stop": self.listening, "count": not self.listening}
        states |= {"play": self._finished and not playing, "pause": playing}
        states |= dict.fromkeys(("save", "zoom", "pan"), anything)
        states |= dict.fromkeys(("seek", "name"), self._finished)
        return states.get(action, True)

    def clear(self) -> None:
        """A number of speakers goes with the conversation that it was given for."""
        self.drop_job()
        self.player.stop()
        if self._taping:
            self._taping.cancel()
        self._count = None if self.talk.seconds else self._count
        self._source, self._tape, self.listening = None, Tape(), False
        self._show(Talk(), 0)
        self.timeline.zoom(0)
        self._state_changed()

    def _state_changed(self) -> None:
        ways = [Item("Stop listening", self.action_stop, "^R")]
        if not self.listening:
            ways = [
                Item("Listen", self.action_listen, "^R"),
                Item("Open a file…", self.action_open, "^O"),
                Item(f"Speakers: {self._count or 'any number'}…", self.action_count, "S"),
                *self.sample_items(),
            ]
        if [one.label for one in ways] != [one.label for one in self.menu.items]:
            self.menu.show(ways, self.menu.cursor)
            self.app.post_message(Outdated())
        self._show_moment(self.now, self._current)
        self.refresh_bindings()

    def unless_unsaved(self, go_on: Callable[[], object]) -> None:
        """A file can be labelled again, but what was heard live cannot."""
        if self._source or not self.talk.turns or (self._saved and self.talk.turns == self._saved.turns):
            go_on()
            return
        question = "The conversation that was heard live has not been saved."
        answers = [Item("Save it…", self.action_save), Item("Discard it", go_on)]
        self.ask("Discard the conversation?", question, *answers)

    def action_listen(self) -> None:
        if not self.busy:
            self.unless_unsaved(self._listen)

    def _listen(self) -> None:
        self.clear()
        engine, tape, finish = self.session.engine, self._tape, threading.Event()

        def listen(job: Job) -> Talk:
            conversation, mono, shown = engine.listen(), MonoStream(), 0.0
            with self.session.microphone(job) as microphone:
                for block in microphone.blocks():
                    conversation.feed(block)
                    for samples, rate in block.blocks():
                        tape.add(mono.feed(samples, rate))
                    if conversation.seconds - shown >= _FRAME_SECONDS:
                        shown = conversation.seconds
                        job.post(self._show_live, Talk.of(conversation.turns, shown), conversation.current)
                    if finish.is_set():
                        microphone.stop()
            tape.add(mono.flush())
            conversation.finish()
            return Talk.of(conversation.turns, conversation.seconds)

        def heard(talk: Talk) -> None:
            self._stopped(talk)
            if self._count and talk.turns:
                self._label_again(self._count)

        def failed(error: BaseException) -> None:
            self._stopped(self.talk)  # What was heard before a microphone failed can still be saved.
            self.session.repaint()
            self.show_error(error)

        self._finish, self.listening = finish, True
        self._state_changed()
        self.start(None, listen, heard, failed=failed)

    def action_stop(self) -> None:
        self._finish.set()

    def action_cancel(self) -> None:
        if self.listening:
            self.action_stop()
        elif self.player.playing:
            self.player.stop()
        else:
            super().action_cancel()

    def _stopped(self, talk: Talk) -> None:
        self._tape.end()
        self.listening = False
        self._present(talk)

    def action_open(self) -> None:
        self.pick("A conversation", self.use_file)

    def use_file(self, path: Path) -> None:
        if not self.busy:
            self.unless_unsaved(lambda: self._label(path))

    def _label(self, path: Path) -> None:
        self.clear()
        engine, tape, speakers = self.session.engine, self._tape, self._count

        def taped(_: None) -> None:
            """Only now is it known how long the recording goes on after its last turn."""
            self.talk = replace(self.talk, seconds=max(self.talk.seconds, tape.seconds))
            self._move(self.now)

        def labelled(turns: Turns) -> None:
            said = [sentence(one.replace(str(path), path.name)) for one in turns.warnings]
            if said or not turns:
                self.notices.say(
                    " ".join([f"No speech was heard in {path.name}."] * (not turns) + said), "warning"
                )
            if not turns:
                return
            self._source = path
            self._present(Talk.of(turns))
            self._taping = self.session.start(lambda _: tape.record(blocks(path)), taped)

        self.start(
            "Labelling",
            lambda job: engine.label(path, speakers=speakers, progress=job.progress),
            labelled,
        )

    def _present(self, talk: Talk) -> None:
        self._show(talk, talk.turns[0].start if talk.turns else 0)
        self._state_changed()
        if self.display and talk.turns:
            self.screen.set_focus(self.list)

    def _audio(self) -> Callable[[], AudioInput]:
        """For a job to call."""
        source, tape = self._source, self._tape
        return lambda: source or tape.audio()

    def action_count(self) -> None:
        def given(speakers: int | None) -> None:
            if self.talk.turns:
                self._label_again(speakers)
            else:
                self._count = speakers
                self._state_changed()

        if not self.busy:
            fields = {"Speakers": Field(str(self._count or ""), "any number")}
            self.form(
                "How many people speak?",
                _COUNT_NOTE,
                fields,
                lambda typed, _: _count_from(typed["Speakers"]),
                given,
            )

    def _label_again(self, speakers: int | None) -> None:
        engine, audio, seconds = self.session.engine, self._audio(), self.talk.seconds

        def label(job: Job) -> Talk:
            return Talk.of(engine.label(audio(), speakers=speakers, progress=job.progress), seconds)

        def labelled(talk: Talk) -> None:
            self._count = speakers
            self._show(talk, self.now)
            self._state_changed()

        self.start("Labelling", label, labelled)

    def action_name(self) -> None:
        if not (self._finished and (turn := self.list.current)) or self.busy:
            return
        self.player.stop()
        self.drop_job()  # Labelling again would give this speaker's label to another.
        lane = self.talk.lane_of(turn)
        self.form(
            f"Who is {lane.label}?",
            _NAME_NOTE.format(clock(lane.seconds), count(len(lane.turns), "turn")),
            {"Name": Field(lane.name or "", "new or enrolled")},
            lambda typed, _: names.clean(typed["Name"]),
            lambda name: self._enroll(lane, name),
        )

    def _enroll(self, lane: Lane, name: str, force: bool = False) -> None:
        engine, audio, talk = self.session.engine, self._audio(), self.talk

        def work(_: Job) -> tuple[Enrollment, Talk]:
            result = engine.enroll(name, audio(), spans=lane.turns, force=force)
            # Labelling afresh would take as long again.
            return result, talk.named(lane, result.name)

        def enrolled(result: Enrollment, named: Talk) -> None:
            if self.talk.turns is talk.turns:  # Another store may have been opened meanwhile.
                self._show(replace(named, seconds=self.talk.seconds), self.now)
            self.app.post_message(Refer("Verify", result.name, go=False))
            if result.warnings or not result.ready:
                self.app.push_screen(Report("Enrolment", outcome(result)))
            else:
                self.notices.say(" ".join(one.plain for one in outcome(result)))

        def failed(error: BaseException) -> None:
            if isinstance(error, WrongSpeakerError):
                offer_force(self, name, error, lambda: self._enroll(lane, name, force=True))
            else:
                self.show_error(error)

        self.start("Enrolling", work, lambda found: enrolled(*found), writes=True, failed=failed)

    def action_save(self) -> None:
        talk, source = self.talk, self._source
        people = reports.confusable(self.session.view.directory.names())

        def saved() -> None:
            self._saved = talk

        def render(kind: str) -> str:
            if kind == "html":
                return render_page(talk.turns, audio=source, title=source.name if source else "Conversation")
            return reports.render_turns(
                talk.turns, kind, source=str(source) if source else None, people=people
            )

        name = f"{source.stem if source else 'conversation'}.csv"
        self.app.push_screen(
            save_form(self.session, name, (*reports.FORMATS, "html"), render, [source], saved)
        )

    def action_play(self) -> None:
        self._one_turn, end = False, self.talk.seconds
        self.player.play(self._tape, self.now if self.now < end else 0, end, then=end)

    def action_play_turn(self) -> None:
        """The mark comes back to its start, so that the speaker who was just heard is the one to be named."""
        if self._finished and (turn := self.list.current):
            self._one_turn = True
            self.player.play(self._tape, turn.start, turn.end, then=turn.start)

    def action_pause(self) -> None:
        self.player.stop()

    def action_zoom(self, factor: float) -> None:
        self.timeline.zoom(factor)

    def action_pan(self, views: float) -> None:
        self.timeline.pan(views)

    def action_seek(self, steps: int) -> None:
        self._go(self.now + steps * self.timeline.span / 20)

    def _go_to_turn(self) -> None:
        if turn := self.list.current:
            self._go(turn.start, one_turn=self._one_turn)

    def _go_to_speaker(self) -> None:
        """To their longest turn, which is the best to know them by."""
        if lane := self.totals.current:
            self._go(max(lane.turns, key=lambda turn: turn.seconds).start, one_turn=self._one_turn)

    def _go(self, time: float, *, one_turn: bool = False) -> None:
        """Where the user asks to be. Any sound goes on from there."""
        if self._finished:
            self._move(time)
            if self.player.playing:
                (self.action_play_turn if one_turn else self.action_play)()

    def _move(self, now: float) -> None:
        now, turn = min(max(now, 0), self.talk.seconds), None
        if self.talk.turns:
            self._choose(index := self.talk.index_at(now))
            turn = self.talk.turns[index]
        self._show_moment(now, turn if turn and turn.start <= now <= turn.end else None)

    def _choose(self, index: int) -> None:
        lane = self.talk.lane_of(self.talk.turns[index])
        for rows, cursor in ((self.list, index), (self.totals, self.totals.items.index(lane))):
            if rows.cursor != cursor:
                rows.place(cursor)

    def _show(self, talk: Talk, now: float) -> None:
        if bool(talk.turns) != bool(self.talk.turns):
            self.refresh_bindings()
        lanes = list(talk.lanes.values())
        self.talk, self._spoken = talk, sum(lane.seconds for lane in lanes)
        self.list.show(talk.turns, self.list.cursor)
        self.totals.show(lanes, self.totals.cursor)
        titled(self.list, "Turns", count(len(talk.turns), "turn") if lanes else "")
        titled(self.totals, "Talk time", count(len(lanes), "speaker") if lanes else "")
        self._move(now)

    def _show_live(self, talk: Talk, current: Turn | None) -> None:
        self._show(talk, talk.seconds)
        self._show_moment(talk.seconds, current)

    def _show_moment(self, now: float, current: Turn | None) -> None:
        self.now, self._current = now, current
        what = ["● Listening"] if self.listening else [self._source.name] if self._source else []
        what += ["▶ Playing" if self.player.sounding else "Starting…"] * self.player.playing
        place = f"{clock(now)} of {clock(self.talk.seconds)}" if self.talk.seconds else ""
        titled(self.timeline, " · ".join(["Timeline", *what]), place)
        self.timeline.show(self.talk, now, self.totals.current)
        self.speaker.redraw()

    def _row(self, turn: Turn, width: int) -> Text:
        lane, widest = self.talk.lane_of(turn), len(clock(self.talk.seconds, tenths=True))
        start = muted(f"{clock(turn.start, tenths=True):>{widest}} ")
        return apart(line(start, (lane.label, lane.colour)), muted(f"{turn.seconds:.1f} s"), width)

    def _total(self, lane: Lane, width: int) -> Text:
        amount = muted(f"{clock(lane.seconds)} {lane.seconds / (self._spoken or 1):4.0%}")
        return apart(line((lane.label, lane.colour)), amount, width)

    def _draw_speaker(self, width: int, height: int) -> Lines:
        """It has what room the menu leaves, and a face only for somebody enrolled and where that is enough."""
        if not self._current:
            return placard([muted("Nobody")], width, height)
        lane, rows = self.talk.lane_of(self._current), min(height, (width - 11) // 2, 7)
        name = line((lane.label, f"bold {lane.colour}"))
        if rows < 3 or not lane.name:
            return placard([name], width, height)
        face, room = self.session.avatars.draw(lane.name, rows, lane.colour), width - 2 * rows - 2
        words = [fit(one, min(one.cell_len, room)) for one in wrap(name, room)[:rows]]
        return middle(as_block(beside(face, middle(words, rows)), width), height)

    def _draw_welcome(self, width: int, height: int) -> Lines:
        ways = ["See who speaks when. Nobody needs to be enrolled.", ""]
        ways += ["`Ctrl+O` opens a recording. `Ctrl+R` listens to the room."]
        return placard(map(hint, ways + ["`1` tries a sample."] * bool(self.samples)), width, height)
