"""Timing two sides of the same work. Import it first: it frees the peers' BLAS before NumPy loads."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

# Where they are set, these slow the peers' BLAS, which reads them as it loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    """Both sides' times in seconds, and what shows that they did the same work."""

    peer: str
    ours: float
    theirs: float
    quality: str
    multiply_adds: float = 0


def timed(call: Callable[[], T], seconds: float = 3) -> tuple[T, float]:
    """The result and the best time, over as many calls as take `seconds`, up to 30."""
    times: list[float] = []
    while True:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if sum(times) > seconds or len(times) == 30:
            return result, min(times)


def require(same: bool, quality: str) -> str:
    if not same:
        sys.exit(f"The two sides differ in quality: {quality}")
    return quality


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
