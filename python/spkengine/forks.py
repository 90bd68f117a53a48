"""Spreading a batch over forked copies of this process.

Decoding and judging a short clip is hundreds of brief native calls. Threads spend most of what they would gain
on handing the interpreter's lock back and forth, and processes have one each.
"""

import gc
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from spkengine import kernels
from spkengine.errors import SpkEngineError
from spkengine.jobs import checkpoint, parallel

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
R = TypeVar("R")

_LEAST_ITEMS = 12
_LEAST_SECONDS = 0.06  # Of work for each process, which takes some 10 ms to start and to end.
_ORDER_SECONDS = 0.02  # Short items are ordered several at a time, to spare the messages.
_QUEUED, _AHEAD = (
    2,
    8,
)  # Orders that a process holds at once, and that it may finish before the reader wants them.
_PIPE_BYTES = 1 << 20


def forked(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """`parallel`, on processes where that is safe and worth it. `work` must change nothing, and its results pickle.

    It is safe on Linux, in a program with no other thread that could hold a lock at the fork.
    """
    alone = sys.platform == "linux" and threading.active_count() == 1
    if not (alone and kernels.threads() > 1 and isinstance(items, Sequence) and len(items) >= _LEAST_ITEMS):
        yield from parallel(work, items)
        return
    # The first item loads what all of them need, once, and shows how long they take.
    start = time.perf_counter()
    first = work(items[0])
    rest = list(items)[1:]
    count = min(kernels.threads(), len(rest), int((time.perf_counter() - start) * len(rest) / _LEAST_SECONDS))
    with ExitStack() as stack:
        workers = _start(work, rest, count, stack) if count > 1 else []
        yield first
        yield from _gather(workers, len(rest)) if workers else parallel(work, rest)


class _Answer(NamedTuple):
    """The results for a slice of the items, up to any that failed."""

    results: list[Any]
    error: Exception | None
    seconds: float


class _Worker:
    """One process, which is sent slices of the items and answers them in turn."""

    def __init__(self, orders: "Connection", results: "Connection") -> None:
        self.orders, self.results = orders, results
        self.owed: deque[int] = deque()
        """Where each unanswered slice starts."""


def _start(work: Callable[[T], R], items: Sequence[T], count: int, stack: ExitStack) -> list[_Worker]:
    """As many of `count` workers as can be had, which end with `stack`."""
    import fcntl
    import multiprocessing

    workers: list[_Worker] = []
    if multiprocessing.current_process().daemon:  # Such as a pool's worker, which may have no children.
        return workers
    context = multiprocessing.get_context("fork")
    # Python warns of any thread, even those of the kernels and of BLAS, which both provide for a fork.
    with suppress(OSError), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        for _ in range(count):
            (taken, orders), (results, given) = context.Pipe(False), context.Pipe(False)
            worker = _Worker(stack.enter_context(orders), stack.enter_context(results))
            with taken, given:
                with suppress(OSError):  # With room for a result, a worker need not wait for the reader.
                    fcntl.fcntl(given.fileno(), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
                arguments = work, items, taken, given, [*workers, worker]
                process = context.Process(target=_serve, args=arguments, daemon=True)
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            workers.append(worker)
    return workers


def _serve(
    work: Callable[[T], R],
    items: Sequence[T],
    orders: "Connection",
    results: "Connection",
    parents: list[_Worker],
) -> None:
    gc.freeze()  # The parent's garbage is not this process's to finalise.
    for number in signal.valid_signals():  # Nor are its signals: it will end this process if it wants to.
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # By which it does so if it exits in the middle of a batch.
    kernels.set_threads(1)
    for ends in parents:  # So that the pipes break, and this process ends, if the parent is killed.
        ends.orders.close()
        ends.results.close()
    with suppress(EOFError, BrokenPipeError):
        while True:
            order, start = orders.recv(), time.perf_counter()
            made, failure = [], None
            try:
                for item in items[order]:
                    made.append(work(item))
            except Exception as error:
                failure = error
            results.send(_Answer(made, failure, time.perf_counter() - start))


def _gather(workers: list[_Worker], total: int) -> Generator[Any, None, None]:
    from multiprocessing.connection import wait

    answers: dict[int, _Answer] = {}
    given, ordered, size = 0, 0, 1
    while given < total:
        checkpoint()
        try:
            for worker in workers * _QUEUED:
                # Near the end, an order that waited behind a long one would leave another process idle.
                room = len(worker.owed) < (_QUEUED if total - ordered > len(workers) else 1)
                if room and ordered < total and len(answers) < _AHEAD * len(workers):
                    count = max(min(size, (total - ordered) // (2 * _QUEUED * len(workers))), 1)
                    worker.orders.send(slice(ordered, ordered + count))
                    worker.owed.append(ordered)
                    ordered += count
            ready = wait([worker.results for worker in workers], 0 if given in answers else None)
            for worker in workers:
                if worker.results in ready:
                    answer = worker.results.recv()
                    answers[worker.owed.popleft()] = answer
                    size = min(int(_ORDER_SECONDS * len(answer.results) / answer.seconds), 2 * size + 1)
        except (EOFError, OSError):
            raise SpkEngineError("a worker process was killed, perhaps for want of memory") from None
        if given in answers:
            results, error, _ = answers.pop(given)
            yield from results
            if error:
                raise error
            given += len(results)
