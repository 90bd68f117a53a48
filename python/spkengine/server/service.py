"""What the routes share: the engine, the threads that call it, and the limits."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from pydantic import Field
from starlette.requests import Request

from spkengine import Audio, Engine, Verification, kernels
from spkengine.config import Options
from spkengine.server import queries, uploads
from spkengine.server.access import Caller, Tokens
from spkengine.server.claims import bare_verify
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
    def __init__(self, engine: Engine, tokens: Tokens, limits: Limits) -> None:
        self.engine, self.tokens, self.limits = engine, tokens, limits
        self.streams = 0
        # Claims have threads of their own, so that a door never waits for a meeting to be labelled.
        self._claims = ThreadPoolExecutor(kernels.threads(), "claims")
        self._others = ThreadPoolExecutor(kernels.threads() + 1, "others")
        self._throttles: dict[Caller, Throttle] = defaultdict(partial(Throttle, limits.attempts))
        self._room: dict[Caller, asyncio.Semaphore] = defaultdict(partial(asyncio.Semaphore, HELD_UPLOADS))

    def close(self) -> None:
        for pool in (self._claims, self._others):
            pool.shutdown(cancel_futures=True)

    async def run(self, work: Callable[[], R]) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._others, work)

    async def hear(
        self, request: Request, caller: Caller, asked: queries.Recorded, work: Callable[..., R]
    ) -> R:
        """Call `work` with the uploaded recording and the choices that were asked."""
        async with self._room[caller]:
            body = await uploads.receive(request, self.limits.max_megabytes)
            return await self.run(lambda: work(self._decode(body, asked), **asked.choices()))

    async def verify(self, request: Request, caller: Caller, asked: queries.Verify) -> Verification:
        if choices := asked.choices():
            # Not even a stricter one: a few tries at different thresholds would spell out the score.
            caller.require_full("choose the threshold or the false-accept rate")
        verify = partial(bare_verify, self.engine) if caller.verify_only else self.engine.verify

        def decide() -> Verification:
            return verify(asked.name, self._decode(body, asked), **choices)

        loop = asyncio.get_running_loop()
        async with self._room[caller]:
            body = await uploads.receive(request, self.limits.max_megabytes)
            began = time.monotonic()
            result = await self._throttles[caller].attempt(
                asked.name, lambda: loop.run_in_executor(self._claims, decide)
            )
        if caller.verify_only and not result.accepted:
            # The answer waits for the next beat, as the work for an unknown name takes another time.
            await asyncio.sleep((began - time.monotonic()) % _BEAT_SECONDS)
        return result

    def _decode(self, body: bytes, asked: queries.Recorded) -> Audio:
        return uploads.decode(body, asked.channel, self.limits.max_seconds)
