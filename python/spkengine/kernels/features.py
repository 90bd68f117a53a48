"""Features of mono audio.

Frame `i` covers the samples `[i * shift, i * shift + length)`, with both rounded down to whole samples.
No frame is padded, so all features of one framing have the same rows, and audio shorter than a frame has
none. Pre-emphasis is `x[n] - preemphasis * x[n - 1]`, and windows are symmetric.
"""

from functools import lru_cache
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from spkengine import _native
from spkengine.kernels.arguments import Floats, instance, matrix, real, vector, whole
from spkengine.kernels.runtime import instruction_set, threads

Window: TypeAlias = Literal["hamming", "hann", "blackman", "povey"]
MelStyle: TypeAlias = Literal["htk", "kaldi"]
_Mel: TypeAlias = tuple[int, float, float, str]

_plan = lru_cache(maxsize=64)(_native.Extractor)
_framing = lru_cache(maxsize=64)(_native.Framing)


def framing(sample_rate: float, frame_ms: float, shift_ms: float) -> _native.Framing:
    return _framing(real("sample_rate", sample_rate), real("frame_ms", frame_ms), real("shift_ms", shift_ms))


def _mel(filters: int, low_hz: float, high_hz: float, style: MelStyle) -> _Mel:
    return (
        whole("filters", filters),
        real("low_hz", low_hz),
        real("high_hz", high_hz),
        instance("style", style, str),
    )


def _extract(
    samples: ArrayLike,
    frames: _native.Framing,
    preemphasis: float,
    window: Window,
    *,
    mel: _Mel | None = None,
    order: int | None = None,
    cepstra: int | None = None,
    with_c0: bool = False,
) -> Floats:
    shaping = real("preemphasis", preemphasis), instance("window", window, str)
    plan = _plan(instruction_set(), frames, *shaping, mel, order, cepstra, bool(with_c0))
    return plan.extract(vector("samples", samples))


def frame_samples(sample_rate: float, *, frame_ms: float = 32, shift_ms: float = 16) -> tuple[int, int]:
    """A frame's length and shift, in samples."""
    return framing(sample_rate, frame_ms, shift_ms).samples()


def frame_count(n_samples: int, sample_rate: float, *, frame_ms: float = 32, shift_ms: float = 16) -> int:
    """The rows that every feature of so many samples has."""
    return framing(sample_rate, frame_ms, shift_ms).count(whole("n_samples", n_samples))


def frame_energy(
    samples: ArrayLike, sample_rate: float, *, frame_ms: float = 32, shift_ms: float = 16
) -> Floats:
    """The mean square of each frame, with no window or pre-emphasis: (frames,)."""
    return framing(sample_rate, frame_ms, shift_ms).energy(instruction_set(), vector("samples", samples))


def spectrogram(
    samples: ArrayLike,
    sample_rate: float,
    *,
    frame_ms: float = 32,
    shift_ms: float = 16,
    preemphasis: float = 0.95,
    window: Window = "hamming",
) -> Floats:
    """The unscaled power `|FFT|^2` of each frame: (frames, size // 2 + 1).

    The FFT's size is the least power of two that holds a frame.
    """
    return _extract(samples, framing(sample_rate, frame_ms, shift_ms), preemphasis, window)


def fbank(
    samples: ArrayLike,
    sample_rate: float,
    *,
    frame_ms: float = 32,
    shift_ms: float = 16,
    preemphasis: float = 0.95,
    window: Window = "hamming",
    filters: int = 55,
    low_hz: float = 0,
    high_hz: float = 6000,
    style: MelStyle = "htk",
) -> Floats:
    """The natural logarithm of the energy in triangular mel filters: (frames, filters).

    `high_hz` is lowered to half the sample rate. With `style="kaldi"` each frame loses its mean and is
    pre-emphasised alone, triangles are straight in mel, and energies are floored at 1.2e-7, not 1e-24.
    """
    mel = _mel(filters, low_hz, high_hz, style)
    return _extract(samples, framing(sample_rate, frame_ms, shift_ms), preemphasis, window, mel=mel)


def mfcc(
    samples: ArrayLike,
    sample_rate: float,
    *,
    frame_ms: float = 32,
    shift_ms: float = 16,
    preemphasis: float = 0.95,
    window: Window = "hamming",
    filters: int = 55,
    low_hz: float = 0,
    high_hz: float = 6000,
    cepstra: int = 15,
    with_c0: bool = False,
) -> Floats:
    """The orthonormal DCT-II of `fbank`: (frames, cepstra).

    The columns begin at c1, or at c0 if `with_c0`. Only c0 depends on loudness.
    """
    mel, cepstra = _mel(filters, low_hz, high_hz, "htk"), whole("cepstra", cepstra)
    return _extract(
        samples,
        framing(sample_rate, frame_ms, shift_ms),
        preemphasis,
        window,
        mel=mel,
        cepstra=cepstra,
        with_c0=with_c0,
    )


def lpc(
    samples: ArrayLike,
    sample_rate: float,
    *,
    frame_ms: float = 32,
    shift_ms: float = 16,
    preemphasis: float = 0.95,
    window: Window = "hamming",
    order: int = 23,
) -> Floats:
    """The `a` that best predict `x[n]` as the sum of `a[i] * x[n - 1 - i]`: (frames, order).

    Found by autocorrelation and Levinson-Durbin. A silent frame gives zeros.
    """
    order = whole("order", order)
    return _extract(samples, framing(sample_rate, frame_ms, shift_ms), preemphasis, window, order=order)


def lpcc(
    samples: ArrayLike,
    sample_rate: float,
    *,
    frame_ms: float = 32,
    shift_ms: float = 16,
    preemphasis: float = 0.95,
    window: Window = "hamming",
    order: int = 23,
    cepstra: int = 15,
) -> Floats:
    """The cepstrum of the all-pole model of `lpc`, from c1 on: (frames, cepstra)."""
    order, cepstra = whole("order", order), whole("cepstra", cepstra)
    return _extract(
        samples, framing(sample_rate, frame_ms, shift_ms), preemphasis, window, order=order, cepstra=cepstra
    )


def deltas(frames: ArrayLike, *, width: int = 2) -> Floats:
    """Each column's least-squares slope over `width` frames on either side; the end frames repeat."""
    threads()
    return _native.deltas(matrix("frames", frames), whole("width", width))


def remove_local_mean(frames: ArrayLike, *, width: int, shares: ArrayLike) -> Floats:
    """`frames` (frames, D) less `shares` (D,) of the mean of the `width` frames around each.

    Near the ends the window stays inside, and it is never longer than all the frames.
    """
    arguments = matrix("frames", frames), whole("width", width), vector("shares", shares)
    return _native.remove_local_mean(instruction_set(), *arguments)


def running_max(values: ArrayLike, early: int, late: int) -> Floats:
    """For each of `values` (N,), the largest from `late` places before it to `early` places after it."""
    return _native.running_max(vector("values", values), whole("early", early), whole("late", late))
