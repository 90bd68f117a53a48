"""Live audio from an input device, by PortAudio through sounddevice."""

import queue
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spkengine.audio.portaudio import load_sounddevice
from spkengine.audio.source import Audio
from spkengine.errors import MicrophoneError
from spkengine.jobs import checkpoint

BLOCK_SECONDS = 0.05
_STALL_SECONDS = 6  # A sound server that wakes a sleeping device can take two.
_DEAF_SECONDS = 2
# What changes in a name when the device is plugged in again: ALSA's card, and Windows' count of its kind.
_PLACE = re.compile(r"(?<=\(hw:)\d+|(?<=\()\d+- ")


@dataclass(frozen=True)
class InputDevice:
    index: int
    name: str
    sample_rate: int
    channels: int
    is_default: bool
    host_api: int = 0

    def __str__(self) -> str:
        return f"{self.index}: {self.name}"


def _sounddevice() -> Any:
    return load_sounddevice("recording", MicrophoneError)


def input_devices() -> list[InputDevice]:
    """Everything that can record, as PortAudio found it when this process first asked."""
    sounddevice = _sounddevice()
    default = sounddevice.default.device["input"]
    return [
        InputDevice(
            index, one["name"], round(one["default_samplerate"]), channels, index == default, one["hostapi"]
        )
        for index, one in enumerate(sounddevice.query_devices())
        if (channels := one["max_input_channels"])
    ]


def find_device(wanted: str | int | None = None) -> InputDevice:
    """The device of that number, name or part of a name; the system's default for `None`."""
    devices = input_devices()
    if not devices:
        raise MicrophoneError(
            "there is no microphone: connect one and start again (on Linux, one behind PulseAudio or "
            "PipeWire needs the package libasound2-plugins or pipewire-alsa). Files work without it"
        )
    if wanted is None:
        return next((one for one in devices if one.is_default), devices[0])
    text = str(wanted).strip().casefold()
    exact = [one for one in devices if text in (str(one.index), one.name.casefold())]
    if exact:
        return exact[0]
    partly = [] if text.isdigit() else _named(devices, text)
    if len(partly) == 1:
        return partly[0]
    fault = "several microphones match" if partly else "there is no microphone"
    raise MicrophoneError(f"{fault} {wanted!r}. Choose from {'; '.join(map(str, devices))}")


def _named(devices: list[InputDevice], text: str) -> list[InputDevice]:
    """Those with `text` in their names, under one host API: Windows lists each microphone under several."""
    found = [one for one in devices if text in one.name.casefold()] or [
        one for one in devices if _PLACE.sub("", text) in _PLACE.sub("", one.name.casefold())
    ]
    apis = [one.host_api for one in devices if one.is_default] + [one.host_api for one in found]
    return next((some for api in apis if (some := [one for one in found if one.host_api == api])), [])


def _deafness(device: InputDevice) -> str:
    cause = "is it muted?"
    if sys.platform == "darwin":
        cause = "macOS does that until your terminal is allowed in System Settings > Privacy & Security > Microphone"
    return f"the microphone {device.name!r} gives only zeros: {cause}"


class Microphone:
    """Records inside a `with` block, at the device's own rate.

    Blocks wait in a queue without a bound, so a slow reader loses nothing. `warn` is told once if the
    recording opens with nothing but zeros, which is no error: a loopback device gives them until it has sound.
    """

    def __init__(self, device: str | int | None = None, warn: Callable[[str], object] | None = None) -> None:
        self.device = find_device(device)
        self.sample_rate = self.device.sample_rate
        self._waiting: queue.SimpleQueue[NDArray[np.float32] | None] = queue.SimpleQueue()
        self._stream: Any = None
        self._warn, self._zeros = warn, 0

    def __enter__(self) -> Self:
        sounddevice = _sounddevice()
        try:
            self._stream = sounddevice.InputStream(
                device=self.device.index,
                samplerate=self.sample_rate,
                channels=min(
                    self.device.channels, 2
                ),  # An audio interface may have the voice on either input.
                dtype="float32",
                blocksize=round(self.sample_rate * BLOCK_SECONDS),
                # The callback waits for the interpreter's lock, and the device's buffer must outlast that.
                latency=4 * BLOCK_SECONDS,
                callback=lambda block, *_: self._waiting.put(block.copy()),
            )
            self._stream.start()
        except sounddevice.PortAudioError as error:
            self.__exit__()
            raise MicrophoneError(
                f"cannot record from {self.device.name!r}: {error.args[0]}. "
                f"Is another program using it? There are {'; '.join(map(str, input_devices()))}"
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.close()
        self.stop()

    def stop(self) -> None:
        """From any thread: let `blocks` end once it has given all that was recorded until now."""
        self._waiting.put(None)

    def blocks(self) -> Iterator[Audio]:
        """Blocks of 50 ms, in order, until `stop`. Under `jobs.cancellable` it raises `Cancelled` at once."""
        heard_at = time.monotonic()
        while True:
            checkpoint()
            try:
                block = self._waiting.get(timeout=BLOCK_SECONDS)
            except queue.Empty:
                if time.monotonic() - heard_at > _STALL_SECONDS:
                    raise MicrophoneError(f"{self.device.name!r} has stopped: was it unplugged?") from None
                continue
            if block is None:
                return
            self._mind_zeros(block)
            yield Audio(block, self.sample_rate)
            heard_at = time.monotonic()

    def _mind_zeros(self, block: NDArray[np.float32]) -> None:
        if not self._warn:
            return
        self._zeros += len(block)
        if block.any():
            self._warn = None
        elif self._zeros >= _DEAF_SECONDS * self.sample_rate:
            warn, self._warn = self._warn, None
            warn(_deafness(self.device))
