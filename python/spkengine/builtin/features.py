"""The classic features. Each can add its own deltas, and any can be stacked."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np
from pydantic import Field

from spkengine import kernels
from spkengine.plugin import Feature, Frames, Framing, Options, Samples


class FrameOptions(Options):
    preemphasis: float = Field(0.95, ge=0, le=1)
    window: Literal["hamming", "hann", "povey"] = "hamming"
    deltas: int = Field(
        0, ge=0, le=2, description="1 adds each column's slope over time, 2 its curvature too"
    )
    delta_width: int = Field(2, ge=1, le=10, description="Frames on either side for a slope")


class MelOptions(FrameOptions):
    filters: int = Field(55, ge=2, le=256)
    low_hz: float = Field(0, ge=0, le=3_000)
    high_hz: float = Field(6_000, ge=1_000, le=8_000)


class LpcOptions(FrameOptions):
    order: int = Field(23, ge=1, le=64)
    # Prediction models the notch that a resampler or codec leaves below 8 kHz more keenly than any voice.
    high_hz: int = Field(
        7_000, ge=1_000, le=8_000, multiple_of=500, description="The audio is resampled to twice this"
    )


class KernelFeature(Feature, ABC):
    """A feature whose options are those of its kernel."""

    @staticmethod
    @abstractmethod
    def kernel(*arguments: Any, **options: Any) -> Frames: ...

    def extract(self, samples: Samples, framing: Framing) -> Frames:
        options: dict[str, Any] = dict(
            vars(self.config), frame_ms=framing.frame_ms, shift_ms=framing.shift_ms
        )
        orders, width = options.pop("deltas"), options.pop("delta_width")
        if isinstance(self.config, MelOptions):
            options["low_hz"] = max(self.config.low_hz, framing.low_hz)
            options["high_hz"] = min(self.config.high_hz, framing.high_hz)
        if isinstance(self.config, LpcOptions) and (rate := 2 * options.pop("high_hz")) < framing.sample_rate:
            stack = [self.kernel(_resampled(samples, framing, rate), rate, **options)]
        else:
            stack = [self.kernel(samples, framing.sample_rate, **options)]
        for _ in range(orders):
            stack.append(kernels.deltas(stack[-1], width=width))
        return np.hstack(stack) if orders else stack[0]


def _resampled(samples: Samples, framing: Framing, rate: int) -> Samples:
    """`samples` at `rate`, cut or padded to give as many frames as before."""
    import soxr

    times = {"frame_ms": framing.frame_ms, "shift_ms": framing.shift_ms}
    length, shift = kernels.frame_samples(rate, **times)
    size = max(length + shift * (kernels.frame_count(len(samples), framing.sample_rate, **times) - 1), 0)
    lower: Samples = soxr.resample(samples, framing.sample_rate, rate)[:size]
    return np.pad(lower, (0, size - len(lower))) if len(lower) < size else lower


class Mfcc(KernelFeature):
    """Mel-frequency cepstral coefficients."""

    name = "mfcc"
    kernel = staticmethod(kernels.mfcc)

    class Config(MelOptions):
        cepstra: int = Field(15, ge=1, le=128)
        with_c0: bool = Field(False, description="Start from c0, the loudness")


class Fbank(KernelFeature):
    """Log energies in mel filters."""

    name = "fbank"
    kernel = staticmethod(kernels.fbank)

    class Config(MelOptions):
        style: Literal["htk", "kaldi"] = "htk"


class Lpc(KernelFeature):
    """Linear prediction coefficients."""

    name = "lpc"
    kernel = staticmethod(kernels.lpc)
    Config = LpcOptions


class Lpcc(KernelFeature):
    """The cepstrum of the linear prediction model."""

    name = "lpcc"
    kernel = staticmethod(kernels.lpcc)

    class Config(LpcOptions):
        cepstra: int = Field(15, ge=1, le=128)


class Waveform(Feature):
    """The samples themselves, for backends that have a front end of their own."""

    name = "waveform"

    def extract(self, samples: Samples, framing: Framing) -> Frames:
        length, shift = kernels.frame_samples(
            framing.sample_rate, frame_ms=framing.frame_ms, shift_ms=framing.shift_ms
        )
        return np.lib.stride_tricks.sliding_window_view(samples, length)[::shift]
