"""What the routes share: the engine, what calls it, and the limits."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar

from pydantic import Field
from starlette.requests import Request

from spkengine import Engine, Verification, kernels
from spkengine.config import Options
from spkengine.server import queries, uploads
from spkengine.server.access import Caller, Tokens
from spkengine.server.claims import bare_verify
from spkengine.server.deciders import Deciders
from spkengine.server.refusals import log
from spkengine.server.throttle import Throttle

R = TypeVar("R")

HELD_UPLOADS = 16
"""For each token. Its further requests wait with their bodies unread."""

_BEAT_SECONDS = 0.25


class Limits(Options):
    max_megabytes: float = Field(50, gt=0, description="The largest upload")
    max_seconds: float = Field(600, gt=0, description="The longest upload")
    attempts: int = Field(5, ge=1, description="Failed claims by one token on one name before it must wait")


class Service:
    def __init__(self, engine: Engine, tokens: Tokens, limits: Limits, processes: int) -> None:
        self.engine, self.tokens, self.limits = engine, tokens, limits
        self.streams = 0
        self.deciders = Deciders(engine, processes)
        # All else has threads of its own, so that a door never waits for a meeting to be labelled.
        self._threads = ThreadPoolExecutor(kernels.threads() + 1)
        self._throttles: dict[Caller, Throttle] = defaultdict(partial(Throttle, limits.attempts))
        self._room: dict[Caller, asyncio.Semaphore] = defaultdict(partial(asyncio.Semaphore, HELD_UPLOADS))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            await self.deciders.start()
            yield
        finally:
            self.deciders.close()
            self._threads.shutdown(cancel_futures=True)

    async def run(self, work: Callable[..., R], *arguments: Any) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    @asynccontextmanager
    async def upload(
        self, request: Request, caller: Caller, asked: queries.Recorded, method: Callable[..., R]
    ) -> AsyncIterator[Callable[[Engine], R]]:
        """Take in the body. What this gives decodes it, and calls `method` with it and with what was asked."""
        async with self._room[caller]:
            body = await uploads.receive(request, self.limits.max_megabytes)
            work = partial(method, **asked.choices())
            yield partial(uploads.call_with, work, body, asked.reading(), self.limits.max_seconds)

    async def verify(self, request: Request, caller: Caller, asked: queries.Verify) -> Verification:
        attempt = partial(self._throttles[caller].attempt, asked.name)
        if not caller.verify_only:
            async with self.upload(request, caller, asked, Engine.verify) as work:
                return await attempt(lambda: self.deciders.run(work))

        if asked.threshold is not None or asked.false_accept_rate is not None:
            # Not even a stricter one: a few tries at different thresholds would spell out the score.
            caller.require_full("choose the threshold or the false-accept rate")

        async def decide() -> Verification:
            result, hidden = await self.deciders.run(bare_work)
            if hidden:
                log.warning("a verify-only token was told `reject`, because %s", hidden)
            return result

        async with self.upload(request, caller, asked, bare_verify) as bare_work:
            began, result = time.monotonic(), await attempt(decide)
        if not result.accepted:
            # The answer waits for the next beat, as the work for an unknown name takes another time.
            await asyncio.sleep((began - time.monotonic()) % _BEAT_SECONDS)
        return result
