import asyncio
import inspect
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from textual import events
from textual.pilot import Pilot

from spkengine import Audio, jobs
from spkengine.audio.microphone import InputDevice, Microphone
from spkengine.demo import CLIPS, CONVERSATIONS
from spkengine.tui import Samples, SpkEngineApp


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if inspect.iscoroutinefunction(test := pyfuncitem.obj):
        asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
        return True
    return None


@dataclass
class User:
    """Presses keys, and reads the screen."""

    app: SpkEngineApp
    pilot: Pilot

    @property
    def cells(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.cells)

    def reads(self, widget):
        """A widget's text as one line, however it is wrapped."""
        region = widget.content_region
        return " ".join(
            " ".join(
                row.crop(*region.column_span).text for row in self.cells[slice(*region.line_span)]
            ).split()
        )

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.01)
        await self.pilot.pause(0)

    async def settle(self):
        """Until no job runs and no message waits, several times running, since each may lead to another."""
        calm, deadline = 0, time.monotonic() + 60
        while calm < 3:
            assert time.monotonic() < deadline, self.screen
            await self.pilot.pause(0.002)
            parts = [self.app, *self.app.screen.walk_children(with_self=True)]
            calm = 0 if self.app.jobs or any(part.message_queue_size for part in parts) else calm + 1

    async def is_told(self, text):
        await self.until(lambda: any(text in self.reads(toast) for toast in self.app.screen.query("Toast")))

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def press(self, *keys, wait=True):
        for key in keys:
            self.app.simulate_key(key)
            await self.pilot.pause(0)
            await (self.settle() if wait else self.pilot.pause(0))

    async def type(self, text):
        """All at once, as from a fast typist."""
        for char in str(text):
            self.app.post_message(events.Key(char if char != " " else "space", char))
        await self.settle()

    async def enter(self, text):
        await self.type(text)
        await self.press("enter")

    async def open(self, path):
        await self.press("ctrl+o")
        await self.enter(path)

    async def choose(self, label, wait=True):
        """Go to the menu item that starts with `label`, by keys alone, and press Enter."""
        for _ in range(6):
            labels = [getattr(item, "label", "") for item in getattr(self.app.focused, "items", ())]
            if found := [index for index, one in enumerate(labels) if one.startswith(label)]:
                await self.press("home", *["down"] * found[0])
                await self.press("enter", wait=wait)
                return
            await self.press("tab")
        pytest.fail(f"no {label!r} in\n{self.screen}")

    async def click(self, text):
        y, row = next((y, row) for y, row in enumerate(self.screen.splitlines()) if text in row)
        await self.pilot.click(offset=(row.index(text) + 1, y))
        await self.settle()


@pytest.fixture
def run_app(monkeypatch, tmp_path, played):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)

    @asynccontextmanager
    async def run(engine, size=(80, 24), demo=False):
        app = SpkEngineApp(engine, Samples(CLIPS, CONVERSATIONS) if demo else None)
        async with app.run_test(size=size, notifications=True) as pilot:
            yield User(app, pilot)
        if app.session.notices.faults:
            raise app.session.notices.faults[0]

    return run


@pytest.fixture
def played(monkeypatch):
    """The samples of each sound that the app plays, at twenty times their speed."""
    sounds = []

    def play(blocks, heard):
        sounds.append(sound := [])
        for block in blocks:
            jobs.checkpoint()
            sound.extend(block.tolist())
            heard(len(sound) / 16_000)
            time.sleep(len(block) / 16_000 / 20)

    monkeypatch.setattr("spkengine.tui.pages.player.play", play)
    return sounds


@pytest.fixture
def say(monkeypatch):
    """Gives what the next recording will hear, faster than real time. After that, the microphone waits."""
    heard = []

    class Played(Microphone):
        def __enter__(self):
            sound = heard.pop(0)
            self.sample_rate, step = sound.sample_rate, sound.sample_rate // 10
            self._left = [
                Audio(sound.samples[at : at + step], sound.sample_rate)
                for at in range(0, len(sound.samples), step)
            ]
            self._stopped = False
            return self

        def stop(self):
            self._stopped = True

        def blocks(self):
            while not self._stopped:
                jobs.checkpoint()
                if self._left:
                    yield self._left.pop(0)
                else:
                    time.sleep(0.05)
                    yield Audio([0.0] * 16, self.sample_rate)

    device = InputDevice(0, "[b]Desk", 16_000, 1, True)
    monkeypatch.setattr("spkengine.audio.microphone.input_devices", lambda: [device])
    monkeypatch.setattr("spkengine.tui.pages.settings.input_devices", lambda: [device])
    monkeypatch.setattr("spkengine.tui.session.Microphone", Played)
    return heard.append
