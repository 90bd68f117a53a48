"""Taking in a request's body, which is refused as soon as it passes a limit, and is never written to disk."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from spkengine.server.refusals import Code, Refusal

SILENT_SECONDS, UPLOAD_SECONDS = 15, 120
SMALL_BYTES, ALL_SMALL_BYTES = 2_000_000, 256_000_000
LARGE_UPLOADS = 16
MOST_PARTS = 100


@dataclass(frozen=True)
class Body:
    """The parts of a form, each with its name. Any other body is one file with no name."""

    files: list[tuple[str, bytes]]
    fields: list[tuple[str, str]]


class Room:
    """The memory for one token's uploads. Only large ones take turns, so those that stall hold up no claim."""

    def __init__(self) -> None:
        self.small_bytes = 0
        self.large = asyncio.Semaphore(LARGE_UPLOADS)


class Upload:
    """One request's share of a room."""

    def __init__(self, request: Request, room: Room, max_megabytes: float) -> None:
        self._request, self._room, self._max_megabytes = request, room, max_megabytes
        self._small_bytes, self._large = 0, False

    @property
    def is_form(self) -> bool:
        return self._request.headers.get("content-type", "").lower().startswith("multipart/")

    def close(self) -> None:
        """When the work on it is done."""
        self._room.small_bytes -= self._small_bytes
        if self._large:
            self._room.large.release()

    async def receive(self) -> Body:
        self._check(int(self._request.headers.get("content-length", 0)))
        async with aclosing(self._chunks()) as chunks:
            if self.is_form:
                return await self._form(chunks)
            if not (whole := b"".join([chunk async for chunk in chunks])):
                raise Refusal(Code.BAD_PARAMETER, "the body is empty: send a recording in it")
            return Body([("", whole)], [])

    async def _form(self, chunks: AsyncGenerator[bytes, None]) -> Body:
        most = int(self._max_megabytes * 1e6)
        parser = MultiPartParser(
            self._request.headers, chunks, max_files=MOST_PARTS, max_fields=MOST_PARTS, max_part_size=most
        )
        parser.spool_max_size = most  # Past this, it would move a file to disk.
        try:
            form = await parser.parse()
        except MultiPartException as error:
            raise Refusal(Code.MALFORMED, f"the form cannot be read: {error.message}") from None
        parts = form.multi_items()
        files = [(name, await part.read()) for name, part in parts if isinstance(part, UploadFile)]
        await form.close()
        # A browser sends the fields that were left empty too.
        return Body(files, [(name, part) for name, part in parts if isinstance(part, str) and part])

    async def _chunks(self) -> AsyncGenerator[bytes, None]:
        stream, clock = self._request.stream(), asyncio.get_running_loop().time
        size, deadline = 0, clock() + UPLOAD_SECONDS
        while True:
            with _stalling():
                async with asyncio.timeout_at(min(deadline, clock() + SILENT_SECONDS)):
                    chunk = await anext(stream, None)
            if chunk is None:
                return
            self._check(size := size + len(chunk))
            if not self._large and max(size - SMALL_BYTES, self._room.small_bytes - ALL_SMALL_BYTES) > 0:
                left = deadline - clock()  # The wait is no fault of the client's.
                self._large = await self._room.large.acquire()
                deadline = clock() + left
            if not self._large:
                self._small_bytes += len(chunk)
                self._room.small_bytes += len(chunk)
            yield chunk

    def _check(self, size: int) -> None:
        if size > self._max_megabytes * 1e6:
            cause = f"the upload is larger than this server's limit of {self._max_megabytes:g} MB"
            raise Refusal(Code.TOO_LARGE, cause)


@contextmanager
def _stalling() -> Iterator[None]:
    try:
        yield
    except (TimeoutError, ClientDisconnect):
        cause = f"the upload stopped for {SILENT_SECONDS:g} s, or took over {UPLOAD_SECONDS:g} s in all"
        raise Refusal(Code.TIMEOUT, cause, {"Connection": "close"}) from None
