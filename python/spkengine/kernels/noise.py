"""Speech against a known noise spectrum. All three calls must be given the same rate and `frame_ms`."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from spkengine import _native
from spkengine.errors import ArgumentError
from spkengine.kernels.arguments import Floats, real, vector, whole
from spkengine.kernels.features import framing, spectrogram
from spkengine.kernels.runtime import instruction_set

_plan = lru_cache(maxsize=16)(_native.NoiseAnalyser)


def noise_spectrum(
    samples: ArrayLike,
    sample_rate: float,
    *,
    quietest: float = 1.0,
    frame_ms: float = 46,
    shift_ms: float = 23,
) -> Floats:
    """The mean power spectrum of Hann-windowed frames: (bins,).

    Only the share `quietest` of the frames counts: 1 for a recording of noise, about 0.1 for speech in noise.
    """
    if not 0 < real("quietest", quietest) <= 1:
        raise ArgumentError(f"quietest must be above 0 and at most 1, not {quietest}")
    power = spectrogram(
        samples, sample_rate, frame_ms=frame_ms, shift_ms=shift_ms, preemphasis=0, window="hann"
    )
    if not len(power):
        raise ArgumentError(f"a noise spectrum needs at least {frame_ms} ms of samples")
    chosen = np.argsort(power.sum(axis=1), kind="stable")[: math.ceil(quietest * len(power))]
    return np.asarray(power[chosen].mean(axis=0, dtype=np.float64), dtype=np.float32)


def ltsd(
    samples: ArrayLike,
    sample_rate: float,
    noise: ArrayLike,
    *,
    order: int = 5,
    frame_ms: float = 46,
    shift_ms: float = 23,
) -> Floats:
    """Each frame's long-term spectral divergence from a `noise_spectrum`, in dB: (frames,).

    It is the mean over bins of the largest power within `order` frames, over the noise's (Ramírez et al.
    2004). Steady noise itself gives about 4.8 dB at order 5, and digital silence -100 dB.
    """
    plan = _plan(instruction_set(), framing(sample_rate, frame_ms, shift_ms))
    return plan.divergence(vector("samples", samples), vector("noise", noise), whole("order", order))


def denoise(
    samples: ArrayLike,
    sample_rate: float,
    noise: ArrayLike,
    *,
    amount: float = 0.8,
    frame_ms: float = 46,
    shift_ms: float = 23,
) -> Floats:
    """`samples`, with what stands no higher than a `noise_spectrum` scaled by `1 - amount`.

    The gate opens smoothly from three times the noise's power. Frames must overlap by at least half.
    """
    plan = _plan(instruction_set(), framing(sample_rate, frame_ms, shift_ms))
    return plan.denoise(vector("samples", samples), vector("noise", noise), real("amount", amount))
