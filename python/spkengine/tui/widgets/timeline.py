"""Who spoke when: a lane for each voice, over the whole recording or any part of it."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from rich.text import Text
from textual import events
from textual.geometry import Size

from spkengine.tui import theme
from spkengine.tui.text import Lines, fit, line, muted
from spkengine.tui.widgets.canvas import Canvas
from spkengine.tui.widgets.lanes import Lane, Talk
from spkengine.tui.words import clock

_LEAST_SECONDS = 5
_NAME_WIDTH = 16
_AXIS_ROWS = 2
# By how much of a cell's time is speech. The tallest leaves a gap to the lane above.
_BARS = "┈▁▂▃▄▅▆▇"
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 14_400, 43_200)


class Timeline(Canvas):
    """`empty(width, height)` draws it while there is no conversation, and `clicked` is given a time."""

    def __init__(self, empty: Callable[[int, int], Lines], clicked: Callable[[float], object]) -> None:
        super().__init__(classes="panel padded")
        self._empty, self._clicked = empty, clicked
        self._talk, self._now = Talk(), 0.0
        self._lane: Lane | None = None
        self._start, self._zoomed_to = 0.0, math.inf
        self._top = 0

    @property
    def span(self) -> float:
        """The seconds in view."""
        return max(min(self._zoomed_to, self._talk.seconds), _LEAST_SECONDS)

    def show(self, talk: Talk, now: float, lane: Lane | None) -> None:
        """The view follows the mark at `now`, and `lane` is kept in it."""
        if len(talk.lanes) != len(self._talk.lanes):
            self.refresh(layout=True)
        self._talk, self._now, self._lane = talk, now, lane
        self._look_from(self._start if self._shows(now) else now - self.span / 2)

    def zoom(self, factor: float, around: float | None = None) -> None:
        """The time `around` stays in its place. By default that is the mark, or the middle if that is out of view."""
        if around is None:
            around = self._now if self._shows(self._now) else self._start + self.span / 2
        place, span = (around - self._start) / self.span, self.span / factor if factor else math.inf
        self._zoomed_to = span if span < self._talk.seconds else math.inf
        self._look_from(around - place * self.span)

    def pan(self, views: float) -> None:
        self._look_from(self._start + views * self.span)

    def _shows(self, time: float) -> bool:
        return self._start <= time <= self._start + self.span

    def _look_from(self, start: float) -> None:
        self._start = max(min(start, self._talk.seconds - self.span), 0)
        self.redraw()

    def _columns(self, width: int) -> tuple[int, int]:
        """Those for the names, and those for the lanes."""
        widest = max((line(label).cell_len for label in self._talk.lanes), default=0)
        margin = min(max(widest, 3), _NAME_WIDTH) + 1
        return margin, max(width - margin, 1)

    def _time_at(self, event: events.MouseEvent) -> float | None:
        margin, cells = self._columns(self.size.width)
        offset = event.get_content_offset(self)
        if offset is None or offset.x < margin:
            return None
        return self._start + (offset.x - margin + 0.5) * self.span / cells

    def on_click(self, event: events.Click) -> None:
        if (time := self._time_at(event)) is not None:
            self._clicked(time)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, -1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, 1)

    def _wheel(self, event: events.MouseEvent, step: int) -> None:
        if event.shift:
            self.pan(step / 10)
        else:
            self.zoom(1.25**-step, self._time_at(event))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return 2 * len(self._talk.lanes) + _AXIS_ROWS

    def draw(self, width: int, height: int) -> Lines:
        if not self._talk.seconds:
            return self._empty(width, height)
        (margin, cells), room = self._columns(width), max(height - _AXIS_ROWS, 1)
        lanes, hidden = self._lanes_in_view(room)
        times = self._start + np.linspace(0, self.span, cells + 1)
        mark = self._cell(self._now, cells) if self._shows(self._now) else None
        rows = [(self._label(lane), self._bars(lane, lane.shares(times))) for lane in lanes]
        blank = (Text(), Text(" " * cells))
        if 2 * len(rows) <= room:
            rows = [one for row in rows for one in (blank, row)]
        rows += [(Text(), muted(hidden))] * bool(hidden)
        rows += [blank] * (room - len(rows))
        lines = [
            line(fit(label, margin - 1), " ", bars if bars.plain == hidden else _marked(bars, mark, "│"))
            for label, bars in rows
        ]
        axis, labels = self._axis(margin, cells)
        return [*lines, line(" " * margin, _marked(muted(axis), mark, "▲")), muted(labels)]

    def _lanes_in_view(self, room: int) -> tuple[list[Lane], str]:
        """And what to say of the others."""
        lanes = list(self._talk.lanes.values())
        if len(lanes) <= room:
            return lanes, ""
        room = max(room - 1, 1)
        wanted = lanes.index(self._lane) if self._lane else self._top
        self._top = min(max(self._top, wanted - room + 1), wanted, len(lanes) - room)
        others = (self._top, "above"), (len(lanes) - room - self._top, "below")
        hidden = ", ".join(f"{number} more {side}" for number, side in others if number)
        return lanes[self._top : self._top + room], hidden

    def _label(self, lane: Lane) -> Text:
        return line((lane.label, f"bold {'reverse ' * (lane is self._lane)}{lane.colour}"))

    def _bars(self, lane: Lane, shares: NDArray[np.float64]) -> Text:
        heights = np.ceil(shares * (len(_BARS) - 1) - 1e-6).astype(int).clip(0, len(_BARS) - 1)
        bars = Text("".join(_BARS[one] for one in heights.tolist()), lane.colour)
        bars.highlight_regex(f"{_BARS[0]}+", theme.LINE)
        return bars

    def _cell(self, time: float, cells: int) -> int:
        return min(int((time - self._start) / self.span * cells), cells - 1)

    def _axis(self, margin: int, cells: int) -> tuple[str, str]:
        """Ticks, and a line with each one's time centred under it. A time that would have to move is left out."""
        end = self._start + self.span
        least = (len(clock(end)) + 3) * self.span / cells
        step = next((one for one in _TICK_SECONDS if one >= least), math.ceil(least))
        axis, labels = ["─"] * cells, ""
        for time in range(math.ceil(self._start / step) * step, math.floor(end) + 1, step):
            cell, label = self._cell(time, cells), clock(time)
            left = margin + cell - len(label) // 2
            if left + len(label) <= margin + cells:
                axis[cell], labels = "┬", labels.ljust(left) + label
        return "".join(axis), labels


def _marked(text: Text, cell: int | None, mark: str) -> Text:
    """Speech is never hidden by the mark: its bar changes colour instead."""
    if cell is None:
        return text
    under = text.plain[cell]
    return line(text[:cell], (under if under in _BARS[1:] else mark, f"bold {theme.TEXT}"), text[cell + 1 :])
