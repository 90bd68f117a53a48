"""A line below the pages' names, for as long as the store's owner should know something."""

from spkengine.tui.text import Lines, apart, hint, line, warning
from spkengine.tui.view import StoreView
from spkengine.tui.widgets.canvas import Canvas


class AdviceBar(Canvas):
    _advice = _offer = ""

    def follow(self, view: StoreView) -> None:
        self._advice = " ".join([*["The backend is outdated."] * view.outdated, *view.advice])
        self._offer = "`F7` Move it " if view.outdated else "`F7` More "
        self.display = bool(self._advice)
        self.redraw()

    def draw(self, width: int, height: int) -> Lines:
        return [apart(line(" ", warning(self._advice)), hint(self._offer), width)]

    async def on_click(self) -> None:
        await self.run_action("app.advise")
