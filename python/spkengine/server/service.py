"""What the routes share: the engine, what calls it, and the limits."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from pydantic import Field

from spkengine import Engine, kernels
from spkengine.config import Options
from spkengine.server.access import Caller, Tokens
from spkengine.server.claims import Claims
from spkengine.server.deciders import Deciders
from spkengine.server.heard import Heard
from spkengine.server.streams import Streams
from spkengine.server.uploads import Room

R = TypeVar("R")


class Limits(Options):
    max_megabytes: float = Field(50, gt=0, description="The largest upload")
    max_seconds: float = Field(600, gt=0, description="The longest upload")
    attempts: int = Field(5, ge=1, description="Failed claims by one token on one name before it must wait")


class Service:
    def __init__(self, engine: Engine, tokens: Tokens, limits: Limits, processes: int, heard: Heard) -> None:
        self.engine, self.tokens, self.limits = engine, tokens, limits
        self.deciders = Deciders(engine, processes)
        self.claims = Claims(self.deciders, heard, limits.attempts)
        self.streams = Streams()
        self.rooms: dict[Caller, Room] = defaultdict(Room)
        # Long work has threads of its own, so that neither a door nor a look-up waits for a meeting to be labelled.
        self._threads = ThreadPoolExecutor(kernels.threads() + 1)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            await self.deciders.start()
            yield
        finally:
            self.deciders.close()
            self._threads.shutdown(cancel_futures=True)
            self.claims.close()

    async def run(self, work: Callable[..., R], *arguments: Any) -> R:
        """Work on a recording, which may take long."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
