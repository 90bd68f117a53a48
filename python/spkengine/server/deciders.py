"""Where short calls run. Half of such a call holds the GIL, so only processes can use every core."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TypeVar

from spkengine import Engine, kernels
from spkengine.server.refusals import Code, Refusal, log

R = TypeVar("R")

_engine: Engine  # In a decider's process: its own on the same store.


class Deciders:
    """So many `processes` or, with none, threads of this one."""

    def __init__(self, engine: Engine, processes: int) -> None:
        self._engine, self._processes = engine, processes
        # Each caller has no more in the queue than keeps all at work, so that a flood holds up only its sender.
        places = partial(asyncio.Semaphore, 2 * (processes or kernels.threads()))
        self._places: dict[Hashable, asyncio.Semaphore] = defaultdict(places)
        self._open()

    def _open(self) -> None:
        # The processes obey no signal that asks them to end, not even their pool's: they end when this pipe does.
        self._lifeline = multiprocessing.Pipe(duplex=False)
        self._pool: Executor = (
            ProcessPoolExecutor(
                self._processes,
                multiprocessing.get_context("spawn"),
                _begin,
                (self._engine, self._lifeline[0]),
            )
            if self._processes
            else ThreadPoolExecutor(kernels.threads(), "decider")
        )

    async def start(self) -> None:
        """A pool starts its processes only as work comes, which the first claims would have to wait for."""
        await asyncio.gather(*(self.run(None, repr) for _ in range(self._processes)))

    async def run(self, caller: Hashable, work: Callable[[Engine], R]) -> R:
        async with self._places[caller]:
            pool, loop = self._pool, asyncio.get_running_loop()
            if not self._processes:
                return await loop.run_in_executor(pool, work, self._engine)
            try:
                return await loop.run_in_executor(pool, _call, work)
            except BrokenExecutor:
                if pool is self._pool:
                    log.error("a process that decides claims has died: starting new ones")
                    self._let_go()
                    self._open()
                cause = "a process of the server has died: try again"
                raise Refusal(Code.UNAVAILABLE, cause, {"Retry-After": "1"}) from None

    def close(self) -> None:
        self._let_go()
        self._pool.shutdown(cancel_futures=True)

    def _let_go(self) -> None:
        for end in self._lifeline:
            end.close()


def _begin(engine: Engine, lifeline: Connection) -> None:
    global _engine
    _engine = engine
    # Ctrl-C and systemd signal all the processes at once, and the server still needs these for the requests in hand.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[lifeline], daemon=True).start()
    kernels.set_threads(1)
    engine.speech_meter()  # This loads the model.


def _end_with(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(0)


def _call(work: Callable[[Engine], R]) -> R:
    return work(_engine)
