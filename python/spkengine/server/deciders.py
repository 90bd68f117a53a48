"""Where `verify` and `identify` run. Half of a short call holds the GIL, so only processes can use every core."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from typing import TypeVar

from spkengine import Engine, kernels
from spkengine.server.refusals import Refusal, log

R = TypeVar("R")

_engine: Engine  # In a decider's process: its own on the same store.


class Deciders:
    """So many `processes` or, with none, threads of this one."""

    def __init__(self, engine: Engine, processes: int) -> None:
        self._engine, self._processes = engine, processes
        self._pool = self._new_pool()

    def _new_pool(self) -> Executor:
        if not self._processes:
            return ThreadPoolExecutor(kernels.threads(), "decider")
        return ProcessPoolExecutor(
            self._processes, multiprocessing.get_context("spawn"), _begin, (self._engine,)
        )

    async def start(self) -> None:
        """A pool starts its processes only as work comes, which the first claims would have to wait for."""
        await asyncio.gather(*(self.run(repr) for _ in range(self._processes)))

    async def run(self, work: Callable[[Engine], R]) -> R:
        pool, loop = self._pool, asyncio.get_running_loop()
        if not self._processes:
            return await loop.run_in_executor(pool, work, self._engine)
        try:
            return await loop.run_in_executor(pool, _call, work)
        except BrokenExecutor:
            if pool is self._pool:
                log.error("a process that decides claims has died: starting new ones")
                self._pool = self._new_pool()
            raise Refusal(503, "a process of the server has died: try again", {"Retry-After": "1"}) from None

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _begin(engine: Engine) -> None:
    global _engine
    _engine = engine
    signal.signal(
        signal.SIGINT, signal.SIG_IGN
    )  # Ctrl-C reaches all processes, and is the server's to act on.
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    kernels.set_threads(1)
    engine.speech_meter()  # This loads the model.


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)


def _call(work: Callable[[Engine], R]) -> R:
    return work(_engine)
