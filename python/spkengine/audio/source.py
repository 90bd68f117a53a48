"""The forms in which audio can be given."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkengine import limits
from spkengine.errors import AudioError

BLOCK_VALUES = 1 << 19
"""How many samples, over all channels, are converted at a time."""

Block = tuple[NDArray[np.float32], int]
"""(samples, channels) with full scale at 1, and their rate in Hz."""


@dataclass(frozen=True, init=False, eq=False)
class Audio:
    """Samples in memory with their rate: int16, int32, float or Python's ints, mono or with channels on either axis.

    The shorter axis is taken for the channels. For a chunk with fewer samples than channels, give `channels`.
    `samples` is kept as (samples, channels), without a copy.
    """

    samples: NDArray[Any]
    sample_rate: int

    def __init__(self, samples: ArrayLike, sample_rate: int, *, channels: int | None = None) -> None:
        try:
            array, rate = np.asarray(samples), int(sample_rate)
        except (TypeError, ValueError, OverflowError) as error:
            raise AudioError(f"Audio needs an array of samples and a rate in Hz: {error}") from None
        if array.dtype == np.int64:
            array = _narrowed(array)
        if array.dtype.kind != "f" and (array.dtype.kind, array.dtype.itemsize) not in (("i", 2), ("i", 4)):
            raise AudioError(f"samples must be int16, int32 or float, not {array.dtype}")
        if array.ndim not in (1, 2):
            raise AudioError(f"samples must have one or two axes, not the shape {array.shape}")
        if array.ndim == 1 or array.size == 0:
            array = array.reshape(-1, 1)
        elif array.shape[1] != (channels or min(array.shape)):
            array = array.T
        if channels and array.size and array.shape[1] != channels:
            raise AudioError(f"samples of the shape {np.shape(samples)} do not have {channels} channels")
        check_format(rate, array.shape[1])
        check_length(len(array) / rate)
        object.__setattr__(self, "samples", array)
        object.__setattr__(self, "sample_rate", rate)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    def blocks(self) -> Iterator[Block]:
        step = BLOCK_VALUES // self.samples.shape[1]
        for start in range(0, len(self.samples), step):
            yield full_scale(self.samples[start : start + step]), self.sample_rate


def _narrowed(samples: NDArray[Any]) -> NDArray[Any]:
    """Python's ints have no width of their own, so they get the least that holds them."""
    for kind in (np.int16, np.int32):
        if np.array_equal(narrow := samples.astype(kind), samples):
            return narrow
    raise AudioError("whole-number samples must fit in 32 bits")


def full_scale(samples: NDArray[Any]) -> NDArray[np.float32]:
    """Integer samples scaled to between -1 and 1, and floats as they are."""
    with np.errstate(over="ignore"):
        floats = samples.astype(np.float32, copy=False)
    if samples.dtype.kind != "f":
        floats *= 2.0 ** (1 - 8 * samples.dtype.itemsize)
    if samples.dtype.kind == "u":
        floats -= 1
    return floats


AudioInput = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Audio
"""A path, a file's bytes, an open binary file, or samples with their rate."""


def is_single(audio: object) -> bool:
    """Whether `audio` is meant as one recording, not as a collection of them."""
    if isinstance(audio, str | bytes | bytearray | memoryview | np.ndarray) or hasattr(audio, "read"):
        return True
    if isinstance(audio, list | tuple) and audio and isinstance(audio[0], Real):
        return True
    return not isinstance(audio, Iterable)


def describe(audio: AudioInput) -> str:
    """What to call `audio` in a result or an error."""
    name = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    if not isinstance(name, str | os.PathLike):
        return "the audio"
    return os.fsencode(name).decode(errors="backslashreplace")  # A file's name need not be valid Unicode.


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Say in any error about audio which audio it was."""
    try:
        yield
    except AudioError as error:
        raise AudioError(f"cannot read {source}: {error}") from None


def check_format(sample_rate: int, channels: int) -> None:
    if not limits.MIN_SAMPLE_RATE <= sample_rate <= limits.MAX_SAMPLE_RATE:
        raise AudioError(
            f"a sample rate of {sample_rate:,} Hz is outside the limits of "
            f"{limits.MIN_SAMPLE_RATE:,} to {limits.MAX_SAMPLE_RATE:,} Hz"
        )
    if channels > limits.MAX_CHANNELS:
        raise AudioError(f"{channels:,} channels are past the limit of {limits.MAX_CHANNELS}")


def check_length(seconds: float) -> None:
    if seconds > limits.MAX_HOURS * 3600:
        raise AudioError(f"it is longer than the limit of {limits.MAX_HOURS} hours: split it")
