"""Recording from the microphone until there is enough speech."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from spkengine.audio import Audio
from spkengine.tui import theme
from spkengine.tui.dialogs.dialog import Dialog
from spkengine.tui.session import Session
from spkengine.tui.text import Lines, bar, fit, line, muted, placard
from spkengine.tui.widgets.canvas import Canvas, Note, titled
from spkengine.tui.widgets.waveform import waveform
from spkengine.tui.words import clock
from spkengine.tui.work import Failed, Job

_FLOOR_DB = -60
_CLIPPED = 0.99
_DEAF_SECONDS = 3


@dataclass(frozen=True)
class Script:
    """What to ask of the person, and when a recording is long enough."""

    request: str
    passage: str = ""
    speech_seconds: float = 0
    """The net speech to fill the bar; none for a recording of the room."""
    pause_seconds: float = np.inf
    """A pause so long ends it sooner."""
    most_seconds: float = 120

    def is_over(self, now: "Reading", pause: float) -> bool:
        if now.seconds >= self.most_seconds or not self.speech_seconds:
            return now.seconds >= self.most_seconds
        # A full bar waits for the end of the phrase, but not for ever.
        full = now.speech_seconds >= self.speech_seconds + 2 * now.speaking
        return full or (now.speech_seconds >= 2 and pause >= self.pause_seconds)


PROBE = Script(
    "Say anything at all, or read this aloud:",
    "The morning train was late again, so we walked along the river and talked about the summer.",
    speech_seconds=4,
    pause_seconds=2,
    most_seconds=60,
)
ENROLLMENT = Script(
    "Read this aloud in your everyday voice, or talk about your day:",
    "Every Saturday a small market opens beside the old bridge. Farmers bring yellow pears, fresh cheese and "
    "jars of dark honey, while a baker shouts the price of his loaves. Children chase each other through the "
    "crowd, and somebody usually plays a cheerful tune. By noon the baskets are empty, the vans have gone, and "
    "only the pigeons remain to enjoy the quiet. Next week, whatever the weather, it will all begin again.",
    speech_seconds=20,
)
ROOM = Script("Keep quiet for a moment, and leave on whatever hums in this room.", most_seconds=3)


@dataclass(frozen=True)
class Reading:
    seconds: float
    peak: float
    speech_seconds: float
    speaking: bool

    @property
    def decibels(self) -> float:
        return max(20 * float(np.log10(self.peak + 1e-9)), _FLOOR_DB)


class Meters(Canvas):
    """The sound as it comes, its level, and how much of it was speech."""

    def __init__(self, script: Script) -> None:
        super().__init__()
        self._script = script
        self._readings: deque[Reading] = deque(maxlen=400)

    def add(self, reading: Reading) -> None:
        self._readings.append(reading)
        self.redraw()

    def draw(self, width: int, height: int) -> Lines:
        if not self._readings:
            return placard([muted("Opening the microphone…")], width, height)
        recent, script = list(self._readings)[-2 * width :], self._script
        now, blank = recent[-1], (2 * width - len(recent), 0)
        peaks = np.pad([one.peak for one in recent], blank)
        speaking = np.pad([one.speaking for one in recent], blank)[1::2]
        wave = waveform((peaks / max(peaks.max(), 0.1)) ** 0.7, speaking, 4, (theme.MUTED, theme.ACCENT))

        level, advice = theme.GOOD, muted(f"{now.decibels:.0f} dB")
        if peaks[-20:].max() >= _CLIPPED:
            level, advice = theme.BAD, line(("too loud", theme.BAD))
        elif script.speech_seconds and now.seconds > _DEAF_SECONDS and peaks.max() < 0.001:
            advice = line(("silent: muted?", theme.WARNING))
        label, done, goal = "Speech ", now.speech_seconds, script.speech_seconds
        if not goal:
            label, done, goal = "Time   ", now.seconds, script.most_seconds
        cells = max(width - 22, 1)
        loudness = line("Level  ", bar(1 - now.decibels / _FLOOR_DB, cells, level), " ", advice)
        amount = fit(line(f"{done:.1f} of {goal:g} s"), 14)
        return [*wave, Text(), loudness, line(label, bar(done / goal, cells, theme.ACCENT), " ", amount)]


class Recorder(Dialog):
    ENTER = "Done"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter,ctrl+r,space",
            "finish",
            show=False,
            key_display="Enter",
            tooltip="End the recording now, and use it",
        )
    ]

    def __init__(
        self, session: Session, title: str, script: Script, use: Callable[[Audio], object], failed: Failed
    ) -> None:
        super().__init__(title)
        self.session, self._title, self._script, self._meters = session, title, script, Meters(script)
        self._use, self._failed, self._finish = use, failed, threading.Event()

    def body(self) -> ComposeResult:
        passage = [Text(), line((self._script.passage, "bold"))] if self._script.passage else []
        yield Note(muted(self._script.request), *passage)
        yield self._meters

    def on_mount(self) -> None:
        self.job = self.session.start(
            self._record,
            lambda audio: self.close(lambda: self._use(audio)),
            lambda error: self.close(lambda: self._failed(error)),
        )

    def action_finish(self) -> None:
        self._finish.set()

    def _record(self, job: Job) -> Audio:
        meter, blocks, seconds, pause = self.session.engine.speech_meter(), [], 0.0, 0.0
        with self.session.microphone(job) as microphone:
            for block in microphone.blocks():
                blocks.append(block.samples)
                meter.feed(block)
                seconds, pause = seconds + block.seconds, 0 if meter.speaking else pause + block.seconds
                peak = float(np.abs(block.samples).max())
                now = Reading(seconds, peak, meter.speech_seconds, meter.speaking)
                job.post(self._show, now, microphone.device.name)
                if self._finish.is_set() or self._script.is_over(now, pause):
                    microphone.stop()
        return Audio(np.concatenate(blocks), microphone.sample_rate)

    def _show(self, now: Reading, device: str) -> None:
        titled(self.frame, f"● {self._title} · {clock(int(now.seconds))}", device)
        self._meters.add(now)
