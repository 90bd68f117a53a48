"""The keys that work now, each of them also a button; or else the job that runs, and how to stop it."""

import time
from collections.abc import Callable

from textual import events
from textual.binding import Binding

from spkengine.tui import theme
from spkengine.tui.text import Lines, apart, bar, line, muted
from spkengine.tui.widgets.canvas import Canvas
from spkengine.tui.work import Job

_PATIENCE_SECONDS = 0.2  # A job that is over sooner would only make the bar flicker.
_SPINNER = "▖▘▝▗"
HELP_KEYS = ("question_mark", "f8")
HELP = [
    Binding(HELP_KEYS[0], "app.help", "Help", key_display="?"),
    Binding(
        HELP_KEYS[1],
        "app.help",
        "Help",
        key_display="F8",
        tooltip="Show this help; so does ? unless you are typing",
    ),
]
_LAST = ("tab", "ctrl+n", "escape", *HELP_KEYS, "ctrl+q")


def key_name(key: str, ctrl: str = "^") -> str:
    return ctrl + key[-1].upper() if key.startswith("ctrl+") else {"escape": "Esc"}.get(key, key.capitalize())


class KeyBar(Canvas):
    """Textual's footer builds a widget for each key whenever the focus moves, which is too slow here."""

    def __init__(self, job: Callable[[], Job | None], enter: str = "") -> None:
        """`enter` is what to call the Enter key, which belongs to whatever has the focus."""
        super().__init__()
        self._last_job, self._enter = job, enter
        self._buttons: tuple[tuple[range, str], ...] = ()
        self._showed_job = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())
        self.set_interval(0.1, self._tick)

    def _tick(self) -> None:
        if self._showed_job or self._job():
            self.redraw()

    def _job(self) -> Job | None:
        job = self._last_job()
        waiting = job and job.active and job.label and time.monotonic() - job.started > _PATIENCE_SECONDS
        return job if waiting else None

    def draw(self, width: int, height: int) -> Lines:
        job = self._job()
        self._showed_job = bool(job)
        return self._draw_job(job, width) if job else self._draw_keys(width)

    def _draw_job(self, job: Job, width: int) -> Lines:
        stage, done, total = job.step or (job.label, 0, 0)
        spinner = _SPINNER[int(time.monotonic() * 8) % len(_SPINNER)]
        text = line((f" {spinner} ", theme.KEY), "Cancelling…" if job.stop.is_set() else f"{stage}… ")
        if done and not total:
            text = line(text, muted(f"{done:,} s"))
        elif total and not job.stop.is_set():
            text = line(text, bar(done / total, 20, theme.ACCENT), muted(f" {done:,} of {total:,}"))
        self._buttons = ((range(width - 11, width), "escape"),)
        return [apart(text, line(("Esc", theme.KEY), " Cancel "), width)]

    def _draw_keys(self, width: int) -> Lines:
        shown = [
            one.binding for one in self.screen.active_bindings.values() if one.binding.show and one.enabled
        ]
        shown.sort(key=lambda binding: _LAST.index(binding.key) if binding.key in _LAST else -1)
        buttons = {"Enter": (self._enter, "enter")} if self._enter else {}
        for binding in shown:
            # A text field keeps the question mark for itself, and only then is the other key worth its room.
            if binding.key != HELP_KEYS[1] or "?" not in buttons:
                buttons[binding.key_display or key_name(binding.key)] = binding.description, binding.key
        keys = [(line((name, theme.KEY), muted(f" {does}")), key) for name, (does, key) in buttons.items()]
        while len(keys) > 2 and sum(label.cell_len + 2 for label, _ in keys) > width:
            del keys[-3]
        text, self._buttons = line(" "), ()
        for label, key in keys:
            self._buttons += ((range(text.cell_len, text.cell_len + label.cell_len), key),)
            text = line(text, label, "  ")
        return [text]

    def on_click(self, event: events.Click) -> None:
        for cells, key in self._buttons:
            if event.x in cells:
                self.app.simulate_key(key)
