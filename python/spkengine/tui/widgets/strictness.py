"""The false-accept rate, in plain words."""

from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType

from spkengine.results import strictness
from spkengine.tui import theme
from spkengine.tui.text import Lines, centred, line, muted
from spkengine.tui.widgets.canvas import Canvas, titled

RATES = (0.1, 0.01, 0.001, 0.0001)


class Strictness(Canvas, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,down", "step(-1)", "Looser"),
        Binding("right,up", "step(1)", "Stricter"),
        Binding("enter,space", "cycle", show=False),
    ]

    def __init__(self, rate: float, changed: Callable[[float], object]) -> None:
        super().__init__(classes="panel")
        self._changed = changed
        self._rates = list(RATES)
        self.show(rate)
        titled(self, "Strictness")

    def show(self, rate: float) -> None:
        """Move to `rate` without calling `changed`."""
        self._rates, self.rate = sorted({*self._rates, rate}, reverse=True), rate
        self.redraw()

    def _set(self, index: int) -> None:
        rate = self._rates[min(max(index, 0), len(self._rates) - 1)]
        if rate != self.rate:
            self.show(rate)
            self._changed(rate)

    def action_step(self, step: int) -> None:
        self._set(self._rates.index(self.rate) + step)

    def action_cycle(self) -> None:
        self._set((self._rates.index(self.rate) + 1) % len(self._rates))

    def on_click(self, event: events.Click) -> None:
        self._set(round((event.x - (self.outer_size.width - 1) / 2) / 3 + (len(self._rates) - 1) / 2))

    def draw(self, width: int, height: int) -> Lines:
        stops = (line(("●", theme.KEY) if rate == self.rate else ("○", theme.MUTED)) for rate in self._rates)
        scale = line(muted("lenient "), line(("──", theme.LINE)).join(stops), muted("  strict"))
        return centred([line((strictness(self.rate), "bold"), " gets in"), scale], width)
