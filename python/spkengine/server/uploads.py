"""A request's body as a recording, refused as soon as it passes a limit. It is never written to disk."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from starlette.requests import ClientDisconnect, Request

from spkengine import Engine, Turns
from spkengine.arrays import SAMPLE_RATE
from spkengine.audio import Audio, Reading, Warn, blocks
from spkengine.server.refusals import Refusal

R = TypeVar("R")

UPLOAD_SECONDS = 120
DECODE_CPU_SECONDS = 20


async def receive(request: Request, max_megabytes: float) -> bytes:
    def check(size: int) -> None:
        if size > max_megabytes * 1e6:
            raise Refusal(413, f"the recording is larger than this server's limit of {max_megabytes:g} MB")

    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise Refusal(415, "send the recording itself as the body, not a form: curl --data-binary @FILE")
    check(int(request.headers.get("content-length", 0)))
    chunks, size = [], 0
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                size += len(chunk)
                check(size)
                chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"the recording did not arrive whole within {UPLOAD_SECONDS} s") from None
    if not size:
        raise Refusal(422, "the body is empty: send a recording in it")
    return b"".join(chunks)


def call_with(work: Callable[..., R], body: bytes, reading: Reading, max_seconds: float, engine: Engine) -> R:
    warnings: list[str] = []
    answer = work(engine, audio=_decode(body, reading, warnings.append, max_seconds))
    return cast(R, _warned(answer, warnings)) if warnings else answer


def _warned(answer: Any, warnings: list[str]) -> Any:
    """The engine is given samples, so it knows nothing of what their decoding passed over."""
    if isinstance(answer, Turns):
        return Turns(answer, warnings)
    if isinstance(answer, tuple):  # An answer, and a note for the log.
        return _warned(answer[0], warnings), *answer[1:]
    return answer.model_copy(update={"warnings": (*warnings, *answer.warnings)})


def _decode(body: bytes, reading: Reading, warn: Warn, max_seconds: float) -> Audio:
    """Mono at 16 kHz. It is measured block by block, since a few kilobytes can unpack into hours."""
    held, length, deadline = [], 0, time.thread_time() + DECODE_CPU_SECONDS
    for block in blocks(body, reading, warn):
        length += len(block)
        if length > max_seconds * SAMPLE_RATE:
            raise Refusal(413, f"the recording is longer than this server's limit of {max_seconds:g} s")
        if time.thread_time() > deadline:
            raise Refusal(413, "the recording takes too long to decode: send fewer channels or a lower rate")
        held.append(block)
    return Audio(np.concatenate(held), SAMPLE_RATE)
