"""A job's function with all that it holds, sent to each worker once and taken back afterwards."""

import asyncio
import pickle
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
from distributed import Scheduler, SchedulerPlugin, WorkerPlugin, get_worker

from spkengine.errors import ClusterError
from spkengine.version import VERSION

PREFIX = "spkengine-parcel-"

_opening = threading.Lock()


class Parcel(WorkerPlugin):
    """Dask hands a plugin to every worker, those that join later included. Tasks then carry only its name."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._version = VERSION
        self._packed: bytes = cloudpickle.dumps(work)
        self._work: Callable[[Any], Any] | None = None

    def open(self) -> Callable[[Any], Any]:
        """This is left to the first task, whose errors reach the caller, and which does not stall the worker."""
        if self._version != VERSION:
            raise ClusterError(f"a worker has spkengine {VERSION}, not {self._version}")
        with _opening:
            if self._work is None:
                self._work, self._packed = pickle.loads(self._packed), b""
            return self._work


def run(parcel: str, items: Sequence[Any]) -> tuple[list[Any], float]:
    """One task: the results, and the seconds that they took."""
    held = get_worker().plugins[parcel]
    assert isinstance(held, Parcel)
    work, start = held.open(), time.perf_counter()
    return list(map(work, items)), time.perf_counter() - start


class Sweeper(SchedulerPlugin):
    """A plugin outlives its client, so one that was killed would leave its voiceprints on the cluster."""

    name = "spkengine-sweeper"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self._sweeps: set[asyncio.Task[object]] = set()

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith(f"{PREFIX}{client}-"):
                sweep = asyncio.create_task(scheduler.unregister_worker_plugin(None, name))
                self._sweeps.add(sweep)  # The event loop keeps no hold on a task.
                sweep.add_done_callback(self._sweeps.discard)
