"""Labelling a conversation while it goes on, over a WebSocket."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, WebSocket, WebSocketDisconnect
from fastapi.security.utils import get_authorization_scheme_param

from spkengine.audio import Reading
from spkengine.audio.raw import RawStream
from spkengine.audio.source import check_length
from spkengine.diarization.live import Conversation
from spkengine.errors import SpkEngineError
from spkengine.results import Result, Turn
from spkengine.server import queries
from spkengine.server.refusals import Refusal
from spkengine.server.routes.entry import admit, service_of
from spkengine.server.streams import Stream

_BEARER = "bearer"
_POLICY_VIOLATION = 1008

router = APIRouter()


class Update(Result):
    """Sent whenever a turn begins or ends, and once more, `finished`, at the end."""

    seconds: float
    ended: list[Turn]
    current: Turn | None
    finished: bool = False


async def _admitted(socket: WebSocket) -> str | None:
    """The subprotocol to agree to. A browser can set no header, so it offers `bearer` and then the token."""
    offered = socket.scope.get("subprotocols", [])
    in_browser = len(offered) == 2 and offered[0] == _BEARER
    scheme, token = (
        offered if in_browser else get_authorization_scheme_param(socket.headers.get("authorization"))
    )
    admit(socket, token if scheme.lower() == _BEARER else None).require_full("listen")
    return _BEARER if in_browser else None


@router.websocket("/listen")
async def listen(
    socket: WebSocket,
    protocol: Annotated[str | None, Depends(_admitted)],
    asked: Annotated[queries.Listen, Query()],
) -> None:
    service = service_of(socket)
    with service.streams.opened(socket, service.limits.max_megabytes * 1e6) as stream:
        conversation = await asyncio.to_thread(partial(service.engine.listen, **asked.choices()))
        raw = RawStream(Reading(rate=asked.rate, encoding=asked.encoding))
        with suppress(WebSocketDisconnect):
            await socket.accept(protocol)
            reading = asyncio.create_task(stream.read_ahead())
            try:
                await _follow(socket, stream, conversation, raw)
            except SpkEngineError as error:
                await socket.send_text(Refusal.of(error).problem.to_json())
                await socket.close(_POLICY_VIOLATION)
            finally:
                reading.cancel()


async def _follow(socket: WebSocket, stream: Stream, conversation: Conversation, raw: RawStream) -> None:
    service, shown = service_of(socket), None
    while (data := await stream.next()) is not None:
        if not data:
            continue
        service.streams.note_audio(stream)
        ended = await service.run(conversation.feed, raw.feed(data))
        check_length(conversation.seconds)
        current = conversation.current
        speaking = (current.start, current.speaker) if current else None
        if ended or speaking != shown:
            shown = speaking
            await socket.send_text(
                Update(seconds=conversation.seconds, ended=ended, current=current).to_json()
            )
    ended = await service.run(conversation.finish)
    await socket.send_text(
        Update(seconds=conversation.seconds, ended=ended, current=None, finished=True).to_json()
    )
    await socket.close()
