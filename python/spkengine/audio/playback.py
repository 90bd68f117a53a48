"""Sound to the system's default output device, by PortAudio through sounddevice."""

import threading
from collections.abc import Callable, Iterable

import numpy as np

from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.audio.portaudio import load_sounddevice
from spkengine.errors import AudioError
from spkengine.jobs import checkpoint

_LATENCY_SECONDS = (
    0.2  # The writer waits for the interpreter's lock, and the device's buffer must outlast that.
)
_ONE_AT_A_TIME = threading.Lock()  # PortAudio cannot open one stream while another thread closes one.


def play(blocks: Iterable[Samples], heard: Callable[[float], object]) -> None:
    """Play short blocks of mono at 16 kHz to their end, telling `heard` how many seconds have sounded.

    Under `jobs.cancellable` it falls silent within a block.
    """
    import soxr

    with _ONE_AT_A_TIME:
        checkpoint()
        sounddevice = load_sounddevice("playing aloud", AudioError)
        if (index := sounddevice.default.device["output"]) < 0:
            raise AudioError(
                "there is no loudspeaker or headphones to play on: connect one and start again (on Linux, one "
                "behind PulseAudio or PipeWire needs the package libasound2-plugins or pipewire-alsa)"
            )
        device, stream = sounddevice.query_devices()[index], None
        rate, channels = round(device["default_samplerate"]), min(device["max_output_channels"], 2)
        resampler, seconds = soxr.ResampleStream(SAMPLE_RATE, rate, 1), 0.0

        def converted(block: Samples, last: bool = False) -> Samples:
            return np.repeat(resampler.resample_chunk(block, last)[:, None], channels, axis=1)

        try:
            stream = sounddevice.OutputStream(
                device=index, samplerate=rate, channels=channels, dtype="float32", latency=_LATENCY_SECONDS
            )
            stream.start()
            for block in blocks:
                checkpoint()
                stream.write(converted(block))
                seconds += len(block) / SAMPLE_RATE
                heard(max(seconds - stream.latency, 0))
            # Closing drops what is still buffered, which behind a sound server is more than the stated latency.
            stream.write(converted(np.zeros(round(2 * stream.latency * SAMPLE_RATE), np.float32), last=True))
        except sounddevice.PortAudioError as error:
            raise AudioError(
                f"cannot play on {device['name']!r}: {error.args[0]}. Is it unplugged, or in use?"
            ) from None
        finally:
            if stream:
                stream.close()
