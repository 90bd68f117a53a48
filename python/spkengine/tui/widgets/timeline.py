"""Who spoke when: a lane for each voice, flowing left under a mark for now."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from rich.text import Text

from spkengine.names import shown
from spkengine.results import Turn
from spkengine.tui import theme
from spkengine.tui.text import Lines, fit, line, muted, placard
from spkengine.tui.widgets.canvas import Canvas, titled
from spkengine.tui.words import clock

_SECONDS_IN_VIEW = 24
_NAME_WIDTH = 16


def name_of(name: str | None) -> str:
    return shown(name, "Unknown")


class Timeline(Canvas):
    def __init__(self) -> None:
        super().__init__(classes="panel padded")
        self._scale = 1
        """Cells to a second."""
        self.show((), {}, 0, 0)
        titled(self, "Timeline")

    def show(self, turns: Sequence[Turn], colours: Mapping[str | None, str], now: float, end: float) -> None:
        """`end` is how far the conversation goes, which for a live one is `now`."""
        self._turns, self._colours, self._now, self._end = turns, colours, now, end
        self.redraw()

    def draw(self, width: int, height: int) -> Lines:
        if not self._turns and not self._end:
            return placard([muted("Each voice will get a lane here, with its turns.")], width, height)
        margin = (
            min(max((line(name_of(name)).cell_len for name in self._colours), default=0), _NAME_WIDTH) + 1
        )
        self._scale = max((width - 4) // _SECONDS_IN_VIEW, 1)
        cells, now = max(width - margin, 1), int(self._now * self._scale)
        first = max(min(now - cells // 2, int(self._end * self._scale) + 1 - cells), 0)
        start = bisect_left(self._turns, first / self._scale, key=lambda turn: turn.end)
        stop = bisect_left(self._turns, (first + cells) / self._scale, key=lambda turn: turn.start)
        turns, names = self._turns[start:stop], list(self._colours)
        if len(names) >= height:
            names = [name for name in names if any(turn.name == name for turn in turns)]
        rows = min(max((height - 1) // max(len(names), 1), 1), 3)
        lines = []
        for name in names[: height - 1]:
            colour = self._colours[name]
            marks, times = self._lane([turn for turn in turns if turn.name == name], first, cells)
            lane = line(*((mark, colour if mark != "┈" else theme.LINE) for mark in marks))
            label = fit(line((name_of(name), f"bold {colour}")), margin - 1)
            lines += [line(label, " ", lane), line(" " * margin, muted(times)), Text()][:rows]
        lines += [Text()] * (height - 1 - len(lines))
        return [*lines, line(" " * margin, self._axis(first, cells, now - first))]

    def _lane(self, turns: Sequence[Turn], first: int, cells: int) -> tuple[list[str], str]:
        """A voice's bars, fainter where they are still to come, and the times to write under their ends."""
        marks, times = ["┈"] * cells, ""
        for turn in turns:
            left = max(round(turn.start * self._scale) - first, 0)
            right = min(max(round(turn.end * self._scale) - first, left + 1), cells)
            for x in range(left, right):
                marks[x] = "█" if (x + first) / self._scale <= self._now else "▒"
            begins, ends = clock(turn.start), clock(turn.end)
            label = (
                begins + ends.rjust(right - left - len(begins)) if right - left > 2 * len(ends) else begins
            )
            if (not times or left > len(times)) and left + len(label) <= cells:
                times = times.ljust(left) + label
        return marks, times

    def _axis(self, first: int, cells: int, now: int) -> Text:
        step, axis = 5 * self._scale, ""
        for tick in range(math.ceil(first / step) * step, first + cells - 5, step):
            axis = axis.ljust(tick - first, "─") + f"┴{clock(tick / self._scale)}"
        axis = axis.ljust(cells, "─")
        return line((axis[:now], theme.MUTED), ("▲", theme.KEY), (axis[now + 1 :], theme.MUTED))
