"""The threads and the instruction set that kernels run on."""

import os
import time

from spkengine import _native
from spkengine.errors import ArgumentError
from spkengine.kernels.arguments import whole

_instruction_set: str | None = None
_threads_chosen = False


def instruction_sets() -> tuple[str, ...]:
    """Those of "avx512", "avx2", "neon" and "scalar" that this CPU runs, fastest first."""
    return tuple(_native.instruction_sets())


def instruction_set() -> str:
    """The instruction set in use: the one named by `SPKENGINE_SIMD`, or else the fastest."""
    # Every kernel comes through here, so the environment is read on first use and import cannot fail.
    global _instruction_set
    if not _threads_chosen:
        threads()
    if _instruction_set is None:
        _instruction_set = _runnable("SPKENGINE_SIMD", os.getenv("SPKENGINE_SIMD") or instruction_sets()[0])
    return _instruction_set


def set_instruction_set(name: str) -> None:
    """Use one of `instruction_sets()` from now on. Models that are already packed keep their own."""
    global _instruction_set
    _instruction_set = _runnable("the instruction set", name)


def _runnable(source: str, name: str) -> str:
    if name not in instruction_sets():
        raise ArgumentError(f"{source} must be {' or '.join(instruction_sets())} on this CPU, not {name!r}")
    return name


def threads() -> int:
    """The most threads that one call uses: `SPKENGINE_THREADS`, or else one per core."""
    if not _threads_chosen:
        setting = os.getenv("SPKENGINE_THREADS")
        try:
            set_threads(int(setting) if setting else min(_native.threads(), 1024))
        except ValueError as error:
            raise ArgumentError(f"SPKENGINE_THREADS must be from 1 to 1024, not {setting!r}") from error
    return _native.threads()


def set_threads(count: int) -> None:
    """Limit the threads that one call uses. No result depends on it."""
    global _threads_chosen
    _native.set_threads(whole("threads", count))
    _threads_chosen = True


def work_alone() -> None:
    """Keep this thread's calls on it from now on, as it is one of several that already share the cores."""
    _native.work_alone()


def peak_multiply_adds() -> float:
    """The float32 multiply-adds per second that one core reaches from registers: no kernel can do more."""

    def rate() -> float:
        start = time.perf_counter()
        return _native.multiply_adds(instruction_set(), 5_000_000) / (time.perf_counter() - start)

    return max(rate() for _ in range(10))
