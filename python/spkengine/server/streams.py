"""The open WebSockets: how many may be at work, and what each has sent that is not yet labelled."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.websockets import WebSocket, WebSocketDisconnect

from spkengine.errors import ArgumentError
from spkengine.server.refusals import Code, Refusal

MOST_STREAMS, MOST_SOCKETS = 64, 1_024
"""Of the open sockets, only those that have had audio within `LATELY_SECONDS` count as streams."""

LATELY_SECONDS, SILENT_SECONDS = 2, 30
MESSAGE_BYTES = 1 << 20

_OVERHEAD_BYTES = 100  # Of holding a message, however short.


class Stream:
    """It reads ahead of the labelling, or the client's pings would wait behind its audio until it gave up."""

    def __init__(self, socket: WebSocket, most_bytes: float) -> None:
        self.last_audio = -math.inf
        self._socket, self._room = socket, most_bytes
        self._held: deque[bytes] = deque()
        self._end: Exception | bool = False
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()

    async def read_ahead(self) -> None:
        while True:
            message = await self._socket.receive()
            self._arrived.set()
            if message["type"] == "websocket.disconnect":
                self._held.clear()
                self._end = WebSocketDisconnect()
                return
            if self._end:
                continue
            if (data := message.get("bytes")) is None:
                wrong = ArgumentError("send samples as binary messages, and then the text `end`")
                self._end = message["text"] == "end" or wrong
                continue
            self._held.append(data)
            self._room -= len(data) + _OVERHEAD_BYTES
            while self._room <= 0:
                self._taken.clear()
                await self._taken.wait()

    async def next(self) -> bytes | None:
        """Samples, or None at the end."""
        try:
            async with asyncio.timeout(SILENT_SECONDS):
                while not (self._held or self._end):
                    self._arrived.clear()
                    await self._arrived.wait()
        except TimeoutError:
            cause = f"nothing came for {SILENT_SECONDS:g} s: an empty binary message keeps a stream open"
            raise Refusal(Code.TIMEOUT, cause) from None
        if not self._held:
            if isinstance(self._end, Exception):
                raise self._end
            return None
        self._room += len(data := self._held.popleft()) + _OVERHEAD_BYTES
        self._taken.set()
        return data

    @property
    def at_work(self) -> bool:
        return time.monotonic() < self.last_audio + LATELY_SECONDS


class Streams:
    def __init__(self) -> None:
        self._open: set[Stream] = set()

    @contextmanager
    def opened(self, socket: WebSocket, most_bytes: float) -> Iterator[Stream]:
        if len(self._open) >= MOST_SOCKETS:
            raise Refusal(Code.BUSY, f"{MOST_SOCKETS:,} sockets are open, which is the limit")
        self._check_room()
        self._open.add(stream := Stream(socket, most_bytes))
        try:
            yield stream
        finally:
            self._open.remove(stream)

    def note_audio(self, stream: Stream) -> None:
        """A stream that has begun is never cut off for others."""
        if stream.last_audio == -math.inf:
            self._check_room()
        stream.last_audio = time.monotonic()

    def _check_room(self) -> None:
        if sum(stream.at_work for stream in self._open) >= MOST_STREAMS:
            raise Refusal(Code.BUSY, f"{MOST_STREAMS} streams are being labelled, which is the limit")
