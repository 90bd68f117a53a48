"""Verify: somebody claims to be an enrolled person, and speaks."""

from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from spkengine.results import Speaker, Verification
from spkengine.tui import theme
from spkengine.tui.dialogs.recorder import PROBE
from spkengine.tui.pages.trial import TrialPage, spaced
from spkengine.tui.preview import Preview, Source
from spkengine.tui.session import Session
from spkengine.tui.text import Lines, as_block, beside, centred, hint, line, middle, muted, placard, wrap
from spkengine.tui.widgets.finder import Finder
from spkengine.tui.widgets.letters import headline
from spkengine.tui.widgets.menu import Item, Menu
from spkengine.tui.widgets.verdict import VERDICTS, gauge
from spkengine.tui.words import sentence

_MEANINGS = {"accept": "this is ", "reject": "not taken for ", "inconclusive": "cannot tell if this is "}
_WIDEST = 58


class VerifyPage(TrialPage):
    TITLE = "Verify"
    ABOUT = (
        "Is it who they claim to be? Type a few letters of the name, then record them or open a recording."
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        ways = [Item("Record", self.action_record, "^R"), Item("Open a file…", self.action_open, "^O")]
        self.menu = Menu("Their voice", ways + self.sample_items())
        self.finder = Finder(
            "Who do they claim to be?",
            session.view,
            self._claim_moved,
            lambda _: self.screen.set_focus(self.menu),
            lambda typed: typed in [item.key for item in self.menu.items],
        )
        self.result: Verification | None = None
        self._source: Source | None = None
        self._claim: str | None = None

    def compose(self) -> ComposeResult:
        yield Vertical(self.finder, self.menu, self.strictness, classes="side")
        yield Vertical(self.answer, self.clip_view)

    def store_changed(self) -> None:
        self.finder.follow(self.session.view)

    def take_person(self, name: str) -> None:
        self.finder.select(name)

    def clear(self) -> None:
        self.result = self._source = None
        super().clear()

    def _claim_moved(self) -> None:
        """A verdict must never stand beside another name than its own."""
        name = self.finder.person.name if self.finder.person else None
        if name != self._claim:
            self._claim = name
            self.clear()

    def _claimed(self) -> str | None:
        if self._claim is None:
            anybody = self.session.view.people
            first = "choose who they claim to be" if anybody else "enrol somebody: press F2"
            self.notices.say(f"First {first}.", "warning")
        return self._claim

    def action_record(self) -> None:
        if name := self._claimed():
            self.clear()
            self.record(f"Is this {name}?", PROBE, lambda audio: self._verify(name, audio))

    def action_open(self) -> None:
        if name := self._claimed():
            self.pick(f"Is this {name}?", lambda path: self._verify(name, path))

    def use_file(self, path: Path) -> None:
        if name := self._claimed():
            self._verify(name, path)

    def decide_again(self) -> None:
        if self._claim and self._source:
            self._verify(self._claim, self._source)

    def _verify(self, name: str, source: Source) -> None:
        engine, rate = self.session.engine, self.strictness.rate
        self.clear()
        self._source = source
        self.finder.search.select_all()  # So that the next name is typed over this one.

        def work(_: object) -> tuple[Verification, Preview]:
            claim = engine.verify(name, source, false_accept_rate=rate)
            return claim, Preview.of(engine, source, claim.warnings)

        self.start("Verifying", work, lambda found: self._show(*found))

    def _show(self, result: Verification, clip: Preview) -> None:
        self.result = result
        self.clip_view.show(clip)
        self.answer.redraw()

    def draw_answer(self, width: int, height: int) -> Lines:
        if self.result is not None:
            return self._draw_verdict(self.result, width, height)
        if person := self.finder.person:
            return self._draw_invitation(person, width, height)
        nobody = [muted("Nobody of that name is enrolled."), muted("F2 enrols a new person.")]
        return placard(nobody, width, height)

    def _draw_invitation(self, person: Speaker, width: int, height: int) -> Lines:
        rows = 5 if height < 16 else 7
        room = max(width - 2 * rows - 2, 8)
        speech = f"{person.speech_seconds:.0f} s of speech enrolled"
        name = line((person.name, f"bold {theme.colour_of(person.name)}"))
        name.truncate(room - 7, overflow="ellipsis")
        about = [
            muted("The claim:"),
            line("“I am ", name, "”"),
            muted(speech) if person.ready else line((f"Only {speech}", theme.WARNING)),
        ]
        card = beside(self.session.avatars.draw(person.name, rows), middle(about, rows))
        ways = ["Then `Ctrl+R` records their voice,", "or `Ctrl+O` opens a file."]
        if samples := len(self.samples):
            ways = [
                f"Press `1-{samples}` to test it with a sample voice,",
                "or `Ctrl+R` to try with your own.",
            ]
        steps = map(hint, ["Type a name, or use `↑ ↓`, to change the claim.", *ways])
        return middle([*as_block(card, width), Text(), *centred(steps, width)], height)

    def _draw_verdict(self, result: Verification, width: int, height: int) -> Lines:
        (word, sign, colour), narrow = VERDICTS[result.decision], min(width, _WIDEST)
        meaning = line(
            (f"{sign} {word}", f"bold {colour}"), f": {_MEANINGS[result.decision]}", (result.name, "bold")
        )
        scale = []
        if result.score is not None and result.threshold is not None:
            # With a second voice the score decides nothing, and would seem to gainsay the verdict.
            overruled = result.decision == "reject" and result.score >= result.threshold
            scale = (
                wrap(muted("Try again, with nobody else speaking."), narrow)
                if overruled
                else gauge(result.score, result.threshold, colour, narrow)
            )
        blocks = [wrap(meaning, narrow)[:2], wrap(line(sentence(result.reason)), min(narrow, 48)), scale]
        room = height - sum(map(len, blocks))
        large = headline(word, colour, width, room - 1)
        blocks.append(self.cautions(narrow, room - len(large)))
        return middle(centred(spaced([large, *blocks], height), width), height)
