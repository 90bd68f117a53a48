"""Long work: reporting on it, spreading it over threads, and stopping it."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from contextlib import closing, contextmanager
from contextvars import ContextVar, copy_context
from typing import Protocol, TypeVar

from spkengine import kernels
from spkengine.kernels.runtime import work_alone

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many steps of it are finished, and how many there are."""

_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_spread: ContextVar[bool] = ContextVar("spread", default=False)


class Cancelled(BaseException):
    """The caller asked for the work to stop. Like `KeyboardInterrupt`, it passes `except Exception`."""


@contextmanager
def cancellable(stop: threading.Event) -> Iterator[None]:
    """Make engine calls in this block raise `Cancelled` soon after another thread sets `stop`."""
    token = _stops.set((*_stops.get(), stop))
    try:
        yield
    finally:
        _stops.reset(token)


def checkpoint() -> None:
    if any(stop.is_set() for stop in _stops.get()):
        raise Cancelled


class Mapper(Protocol):
    """`parallel`, or its like on a cluster, to which `work`, the items and the results must then be pickled."""

    def __call__(self, work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]: ...


def parallel(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """`map` on all threads: in order, and only a few items ahead of the reader.

    Inside the work of another such call it adds no threads.
    """
    stop, threads = threading.Event(), kernels.threads()

    def step(item: T) -> R:
        with cancellable(stop):
            checkpoint()
            return work(item)

    if threads == 1 or _spread.get() or (isinstance(items, Sized) and len(items) < 2):
        yield from map(step, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads, initializer=work_alone) as pool:
        try:
            for item in items:
                context = copy_context()
                context.run(_spread.set, True)
                pending.append(pool.submit(context.run, step, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            stop.set()


def tracked(
    work: Callable[[T], R], items: Sequence[T], stage: str, progress: Progress | None, run: Mapper = parallel
) -> Generator[R, None, None]:
    """`parallel`, reporting each finished item as a step of `stage`."""
    if progress:
        progress(stage, 0, len(items))
    with closing(run(work, items)) as results:
        for done, result in enumerate(results, 1):
            if progress:
                progress(stage, done, len(items))
            yield result
