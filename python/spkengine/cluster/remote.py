"""`jobs.parallel` on a Dask cluster. Dask places the tasks, and runs again those that a lost worker had."""

import logging
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from spkengine.cluster import parcel
from spkengine.errors import ArgumentError, ClusterError
from spkengine.jobs import checkpoint

T = TypeVar("T")
R = TypeVar("R")

TASK_SECONDS = 0.5
"""Items are grouped into tasks about this long: Dask's own work is then small, and little is lost with a worker."""

_MOST_ITEMS = 256
_TASKS_PER_THREAD = 4
_RECOUNT_SECONDS = 2
_POLL_SECONDS = 0.01
_LOST = (OSError, CancelledError, ClosedClientError)

log = logging.getLogger("spkengine.cluster")


@contextmanager
def connected(client: Client | str) -> Iterator[Client]:
    """A client that is handed over stays open. An address is reached under Dask's own settings, such as TLS."""
    if isinstance(client, Client) and not client.asynchronous:
        yield client
        return
    if not client or not isinstance(client, str):
        raise ArgumentError(f"client is a synchronous Dask client or a scheduler's address, not {client!r}")
    try:
        own = Client(client, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(f"cannot reach the scheduler {client}: {error}") from None
    with own:
        yield own


class Remote:
    """A `Mapper`: in order, once for each item, and only a few tasks ahead of the reader."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._threads, self._counted = -1, -float("inf")

    def __call__(self, work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
        name, packed = f"{parcel.PREFIX}{self._client.id}-{uuid.uuid4().hex}", parcel.Parcel(work)
        pending: deque[Future[Any]] = deque()
        remaining, size = iter(items), 1
        try:
            with _explained():
                self._client.register_plugin(parcel.Sweeper())
                try:
                    self._client.register_plugin(packed, name)
                except OSError:  # A worker died as it was being served, and by now the scheduler knows.
                    self._client.register_plugin(packed, name)
            while True:
                while len(pending) < self._window() and (group := list(islice(remaining, size))):
                    with _explained():
                        pending.append(self._client.submit(parcel.run, name, _Whole(group), pure=False))
                if not pending:
                    return
                results, seconds = _result(pending[0])
                pending.popleft()
                fitting = int(TASK_SECONDS * len(results) / max(seconds, 1e-6))
                size = max(min(fitting, 2 * len(results), _MOST_ITEMS), 1)
                yield from results
        finally:
            if self._client.status == "running":
                with suppress(*_LOST, ValueError):  # The last, if the parcel never arrived.
                    self._client.cancel(list(pending))
                    self._client.unregister_worker_plugin(name)

    def _window(self) -> int:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            with _explained():
                threads = sum(self._client.nthreads().values())
            if not threads and self._threads:
                log.warning("The cluster has no workers: waiting for some.")
            self._threads, self._counted = threads, time.monotonic()
        return _TASKS_PER_THREAD * max(self._threads, 1)


class _Whole(list[T]):
    """Dask searches a plain list, and would take a tuple in it for a call or for another task's key."""


def _result(future: Future[R]) -> R:
    while not future.done():
        checkpoint()
        time.sleep(_POLL_SECONDS)  # A timeout on `result` would also break off the fetch of a large one.
    with _explained():
        return future.result()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            f"{error.allowed_failures + 1} workers in turn died on the same task: see their logs and memory limits"
        ) from None
    except _LOST as error:
        cause = " ".join(str(error).split())
        raise ClusterError(f"the cluster was lost, or dropped the job: {cause}") from error
    except ImportError as error:
        raise ClusterError(
            f"install the same packages on the scheduler and the workers as here: {error}"
        ) from None
