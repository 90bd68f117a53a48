"""Labelling a conversation while it goes on, over a WebSocket."""

from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, WebSocket, WebSocketDisconnect
from fastapi.security.utils import get_authorization_scheme_param

from spkengine.audio import Reading
from spkengine.audio.raw import RawStream
from spkengine.audio.source import check_length
from spkengine.diarization.live import Conversation
from spkengine.errors import ArgumentError, SpkEngineError
from spkengine.results import Result, Turn
from spkengine.server import queries
from spkengine.server.refusals import Problem, Refusal
from spkengine.server.routes import admit, service_of

MOST_STREAMS = 64
MESSAGE_BYTES = 1 << 20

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
    if service.streams >= MOST_STREAMS:
        raise Refusal(429, f"{MOST_STREAMS} streams are open, which is the limit")
    service.streams += 1
    try:
        conversation = await service.run(partial(service.engine.listen, **asked.choices()))
        with suppress(WebSocketDisconnect):
            await socket.accept(protocol)
            try:
                await _follow(
                    socket, conversation, RawStream(Reading(rate=asked.rate, encoding=asked.encoding))
                )
            except SpkEngineError as error:
                await socket.send_text(Problem(error=str(Refusal.of(error))).to_json())
                await socket.close(_POLICY_VIOLATION)
    finally:
        service.streams -= 1


async def _follow(socket: WebSocket, conversation: Conversation, raw: RawStream) -> None:
    run, shown = service_of(socket).run, None
    while (data := (message := await socket.receive()).get("bytes")) is not None:
        ended = await run(conversation.feed, raw.feed(data))
        check_length(conversation.seconds)
        current = conversation.current
        speaking = (current.start, current.speaker) if current else None
        if ended or speaking != shown:
            shown = speaking
            await socket.send_text(
                Update(seconds=conversation.seconds, ended=ended, current=current).to_json()
            )
    if message["type"] == "websocket.disconnect":
        return
    if message["text"] != "end":
        raise ArgumentError("send samples as binary messages, and then the text `end`")
    ended = await run(conversation.finish)
    await socket.send_text(
        Update(seconds=conversation.seconds, ended=ended, current=None, finished=True).to_json()
    )
    await socket.close()
