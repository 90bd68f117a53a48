"""Made-up recording conditions, drawn at random from the primitives of `augment`."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from spkengine import audio
from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.frontend.segments import Segment
from spkengine.training import augment
from spkengine.training.augment import Rng

_LONGEST_IMPULSE = SAMPLE_RATE // 2
_NOISE_SAMPLES = 3 * SAMPLE_RATE


@dataclass(frozen=True)
class Channel:
    """A room and microphone as one impulse response, then a noise, then a lossy codec. Each may be missing."""

    impulse: Samples | None = None
    noise: Samples | None = None
    snr_db: float = 0
    bit_rate: int | None = None

    def play(self, rng: Rng, segment: Segment) -> Segment:
        """The speech stays marked where it was."""
        samples = segment.samples
        if self.impulse is not None:
            samples = augment.convolve(samples, self.impulse)
        if self.noise is not None:
            samples = augment.mix(samples, augment.excerpt(rng, self.noise, len(samples)), self.snr_db)
        if self.bit_rate:
            samples = through_codec(samples, "libopus", bit_rate=self.bit_rate)
        return Segment(samples, segment.speech)


@dataclass(frozen=True)
class Surroundings:
    """Recorded noises and impulse responses, which add to the synthetic ones."""

    noises: Sequence[Samples] = ()
    impulses: Sequence[Samples] = ()

    def any_channel(self, rng: Rng) -> Channel:
        """From a mere change of microphone to a loudspeaker in a noisy room."""
        kind = rng.random()
        if kind < 0.12 and self.impulses:
            impulse = _coloured(rng, self.impulses[int(rng.integers(len(self.impulses)))][:_LONGEST_IMPULSE])
        else:
            impulse = microphone(rng, echoes=kind > 0.6)
        noise = None
        if rng.random() < 0.6:
            recorded = self.noises and rng.random() < 0.3
            noise = self.noises[int(rng.integers(len(self.noises)))] if recorded else steady_noise(rng)
        bit_rate = int(rng.integers(12_000, 32_000)) if rng.random() < 0.08 else None
        return Channel(impulse, noise, rng.uniform(5, 35), bit_rate)


def microphone(rng: Rng, *, echoes: bool, seat: Rng | None = None) -> Samples:
    """The impulse response of some microphone, with or without a room around it.

    With the same `rng` and another `seat`, it is that of another place in the same room.
    """
    rt60, direct_db = rng.uniform(0.15, 0.7), rng.uniform(0, 15)
    return _coloured(rng, augment.room(seat or rng, rt60, direct_db) if echoes else np.ones(1, np.float32))


def far_microphone(rng: Rng) -> Samples:
    """The impulse response of some microphone so far into a room that echoes are much of what it hears."""
    return _coloured(rng, augment.room(rng, rng.uniform(0.25, 0.8), rng.uniform(-6, 6)))


def _coloured(rng: Rng, impulse: Samples) -> Samples:
    coloured = augment.random_eq(rng, np.pad(impulse, 256), spread_db=4)
    return augment.band_pass(coloured, rng.uniform(60, 320), SAMPLE_RATE) if rng.random() < 0.3 else coloured


def steady_noise(rng: Rng) -> Samples:
    """Anything from hiss to rumble."""
    hz = np.geomspace(60, SAMPLE_RATE / 2, 10)
    gain_db = rng.normal(0, 3, len(hz)) - rng.uniform(0, 20) * np.log10((hz + 200) / 1_000)
    return augment.equalise(rng.standard_normal(_NOISE_SAMPLES, np.float32), hz, gain_db)


def through_codec(
    samples: Samples, codec: str, rate: int = SAMPLE_RATE, bit_rate: int | None = None
) -> Samples:
    """Encode at `rate` with one of FFmpeg's encoders, or with `gsm`, and decode, keeping the length."""
    import av
    import soundfile
    import soxr

    file = io.BytesIO()
    lower = soxr.resample(samples * np.float32(0.05 / augment.rms(samples)), SAMPLE_RATE, rate).clip(-1, 1)
    if codec == "gsm":
        soundfile.write(file, lower, rate, "GSM610", format="WAV")
    else:
        frame = av.AudioFrame.from_ndarray(lower[None], "flt", "mono")
        frame.sample_rate = rate
        with av.open(file, "w", format="ogg" if codec == "libopus" else "wav") as container:
            stream = cast(
                av.AudioStream, container.add_stream(codec, rate, {"compression_level": "2"}, layout="mono")
            )
            stream.cctx.bit_rate = bit_rate or 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    return np.resize(audio.read(file.getvalue()), len(samples))
