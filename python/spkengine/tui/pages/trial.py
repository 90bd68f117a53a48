"""What Verify and Identify share: a clip, a strictness, and an answer that follows both."""

import re
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from spkengine.tui.pages.page import OPEN, RECORD, SAMPLE_KEYS, VIEW, Page
from spkengine.tui.session import Session
from spkengine.tui.text import Lines, warning, wrap
from spkengine.tui.widgets.canvas import Panel
from spkengine.tui.widgets.clip_view import ClipView
from spkengine.tui.widgets.strictness import Strictness
from spkengine.tui.widgets.verdict import trouble, welcome
from spkengine.tui.words import sentence

_STRICTNESS = Binding("ctrl+t", "strictness", "Strictness", tooltip="Change how rarely a stranger gets in")


class TrialPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [RECORD, OPEN, _STRICTNESS, VIEW, *SAMPLE_KEYS]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.answer = Panel("Decision", self._draw, id="answer")
        self.clip_view = ClipView()
        self.strictness = Strictness(session.rate, self._choose_rate)
        self.error: str | None = None

    def enter(self) -> None:
        super().enter()
        if self.strictness.rate != self.session.rate:
            self.strictness.show(self.session.rate)
            self.decide_again()

    def _choose_rate(self, rate: float) -> None:
        self.session.choose_rate(rate)
        self.decide_again()

    def decide_again(self) -> None:
        raise NotImplementedError

    def draw_answer(self, width: int, height: int) -> Lines:
        raise NotImplementedError

    def _draw(self, width: int, height: int) -> Lines:
        if self.error:
            return trouble(self.error, width, height)
        return self.draw_answer(width, height) if self.session.view.people else welcome(width, height)

    def cautions(self, width: int, room: int, said: tuple[str, ...] = ()) -> Lines:
        """What is wrong with the recording, without the advice where that would take more than `room` lines."""
        warnings = self.clip_view.clip.warnings if self.clip_view.clip else said
        whole = [one for reason in warnings for one in wrap(warning(sentence(reason)), width)]
        faults = [re.sub(r".*? ((is|has) [^:(]+?) ?([:(]|, ).*", r"\1", one) for one in warnings]
        brief = ", ".join(sorted(faults, key=lambda one: one.startswith("has"))).replace(", is ", ", ")
        return whole if len(whole) <= max(room, 0) else [warning(f"The clip {brief}")]

    def clear(self) -> None:
        self.drop_job()
        self.error = None
        self.clip_view.show(None)
        self.answer.redraw()

    def show_error(self, error: BaseException) -> None:
        self.clear()
        self.error = self.notices.explain(error)

    def action_strictness(self) -> None:
        self.strictness.action_cycle()

    def action_view(self) -> None:
        self.clip_view.next_view()


def spaced(blocks: list[Lines], height: int) -> Lines:
    """Blocks one below the other, with empty lines between as many of the last as there is room for."""
    blocks = [block for block in blocks if block]
    spare, lines = height - sum(map(len, blocks)), list[Text]()
    for index, block in enumerate(blocks):
        lines += [Text()] * (index > 0 and len(blocks) - index <= spare) + block
    return lines
