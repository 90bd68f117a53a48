"""Calls into plugins. What fails or breaks its contract becomes a `PluginError` that names the plugin."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.arrays import TICK, Arrays, Frames, Mask, Samples, Scores
from spkengine.errors import ArgumentError, PluginError, SpkEngineError
from spkengine.jobs import Cancelled
from spkengine.plugin.contracts import Backend, Feature, Framing, Plugin, TrainingSet, Vad

R = TypeVar("R")


def call(plugin: Plugin | type[Plugin], method: Callable[..., R], *arguments: Any) -> R:
    try:
        return method(*arguments)
    except BaseException as error:
        if is_stop(error) or (isinstance(error, SpkEngineError) and not isinstance(error, ArgumentError)):
            raise
        failure = f"{type(error).__name__}: {error}"
        where = getattr(method, "__name__", type(method).__name__)  # A model may stand in a method's place.
        raise PluginError(f"the plugin {plugin.name!r} failed in {where} ({failure})") from error


def is_stop(error: BaseException) -> bool:
    """Whether the program itself wants to stop. A plugin's own `sys.exit` is a failure like any other."""
    from traceback import walk_tb

    # A program's signal handler runs, and may exit, in the middle of whichever call is going on.
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    return isinstance(error, KeyboardInterrupt | Cancelled) or any(
        frame.f_code in handlers for frame, _ in walk_tb(error.__traceback__)
    )


def detect(vad: Vad, samples: Samples) -> Mask:
    if len(samples) < TICK:
        return np.zeros(0, bool)
    mask = _numbers(vad, "detect", call(vad, vad.detect, samples), (len(samples) // TICK,))
    if mask.dtype != bool:
        raise PluginError(f"the plugin {vad.name!r} returned {mask.dtype} from detect, not booleans")
    return mask


def extract(feature: Feature, samples: Samples, framing: Framing) -> Frames:
    rows = kernels.frame_count(
        len(samples), framing.sample_rate, frame_ms=framing.frame_ms, shift_ms=framing.shift_ms
    )
    if not rows:
        return np.zeros((0, 0), np.float32)
    frames = _numbers(feature, "extract", call(feature, feature.extract, samples, framing), (rows, None))
    return frames.astype(np.float32, copy=False)


def may_download() -> bool:
    return os.getenv("SPKENGINE_OFFLINE", "").strip().lower() in ("", "0", "false", "no")


def fetch(backend: Backend) -> None:
    call(backend, backend.fetch, may_download())


def train(backend: Backend, speakers: TrainingSet) -> Arrays:
    return _arrays(backend, "train", call(backend, backend.train, speakers))


def enroll(backend: Backend, utterances: Sequence[Frames]) -> Arrays:
    return _arrays(backend, "enroll", call(backend, backend.enroll, utterances))


def merge(backend: Backend, voiceprints: Sequence[Arrays], seconds: Sequence[float]) -> Arrays | None:
    merged = call(backend, backend.merge, voiceprints, seconds)
    return None if merged is None else _arrays(backend, "merge", merged)


def score(backend: Backend, probes: Any, gallery: Any, shape: tuple[int, int]) -> Scores:
    return _numbers(backend, "score", call(backend, backend.score, probes, gallery), shape).astype(np.float64)


def embedding(backend: Backend, method: str, result: object) -> NDArray[np.float32]:
    """`result` as (dimensions,), from a batch of one too."""
    array = _numbers(backend, method, result, None)
    # The cosine of any two numbers with one sign is 1, so everybody would match.
    if array.squeeze().ndim != 1 or not array.size:
        fault = f"the shape {array.shape}, not one vector,"
    elif not array.any():
        fault = "only zeros"
    else:
        return array.ravel().astype(np.float32)
    raise PluginError(f"the plugin {backend.name!r} returned {fault} from {method}")


def _arrays(plugin: Plugin, method: str, result: object) -> Arrays:
    if not isinstance(result, Mapping) or not all(
        isinstance(key, str) and key.isidentifier() for key in result
    ):
        raise PluginError(
            f"the plugin {plugin.name!r} must return from {method} a dict of arrays under plain names"
        )
    return {key: _numbers(plugin, method, value, None).copy() for key, value in result.items()}


def _numbers(
    plugin: Plugin, method: str, result: object, shape: tuple[int | None, ...] | None
) -> np.ndarray[Any, Any]:
    """`result` as a finite array of `shape`, in which `None` stands for any size."""
    array = call(plugin, np.asarray, result)
    if array.dtype.kind not in "biuf":
        fault = f"{type(result).__name__}, not an array of numbers,"
    elif (
        shape
        and shape != array.shape
        and (
            array.ndim != len(shape)
            or any(size not in (None, got) for size, got in zip(shape, array.shape, strict=True))
        )
    ):
        fault = f"the shape {array.shape}, not {str(shape).replace('None', 'any')},"
    elif array.dtype.kind == "f" and not np.isfinite(array).all():
        fault = "NaN or infinity"
    else:
        return array
    raise PluginError(f"the plugin {plugin.name!r} returned {fault} from {method}")
