"""The ASGI application."""

import asyncio
import re
from collections.abc import Iterable

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import spkengine
from spkengine import Engine, SpkEngineError
from spkengine.config import StrPath
from spkengine.errors import ConfigError
from spkengine.files import user_path
from spkengine.server.access import Tokens
from spkengine.server.heard import Heard
from spkengine.server.refusals import Code, Refusal, log
from spkengine.server.routes import ROUTERS
from spkengine.server.routes.labels import WARNINGS
from spkengine.server.service import Limits, Service

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://(?:[a-z0-9._-]+|\[[0-9a-f:.]+\])(?::[0-9]+)?")
_DESCRIPTION = """Enrol people by voice, verify a claimed identity, identify who speaks and label conversations.

Send a recording as the body and everything else in the query, or send a form. For live labelling, open a WebSocket
to `/listen?rate=HZ`, send little-endian 16-bit mono samples as binary messages, and then the text `end`."""


def create_app(
    engine: Engine,
    tokens: Tokens,
    limits: Limits | None = None,
    *,
    processes: int = 0,
    origins: Iterable[str] = (),
    heard: StrPath | None = None,
) -> FastAPI:
    """Run one copy of it, since it counts the failed claims. The engine stays the caller's to close.

    Args:
        processes: `verify`, `identify` and `compare` run in so many spawned processes or, with none, in threads.
        origins: The sites whose pages may call it from a browser, such as `https://example.org`.
        heard: The file in which recordings are remembered, or `":memory:"`. By default it lies beside the store.
    """
    allowed = list(map(_origin, [origins] if isinstance(origins, str) else origins))
    memory = Heard.beside(engine) if heard is None else Heard(user_path(heard))
    service = Service(engine, tokens, limits or Limits(), processes, memory)
    app = FastAPIOffline(  # It serves the scripts of /docs itself, where FastAPI's own page fetches them.
        title="spkengine",
        version=spkengine.__version__,
        description=_DESCRIPTION,
        lifespan=lambda _: service.running(),
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    for router in ROUTERS:
        app.include_router(router)
    for kind in (SpkEngineError, HTTPException, RequestValidationError, WebSocketRequestValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(_LastResort)
    if allowed:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=allowed,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization"],
            expose_headers=["Retry-After", WARNINGS],
        )
    return app


def _origin(text: str) -> str:
    """As a browser writes it."""
    if not _ORIGIN.fullmatch(origin := text.lower().removesuffix("/")):
        raise ConfigError(
            f"an origin is a scheme, a host and any port, such as https://example.org, not {text!r}"
        )
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


class _LastResort:
    """Answers in JSON where uvicorn would in plain text: after a bug, and when a shutdown can wait no longer."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        can_answer = scope["type"] == "http"

        async def sending(message: Message) -> None:
            nonlocal can_answer
            can_answer = False
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except (Exception, asyncio.CancelledError) as error:
            if not can_answer:
                raise
            if isinstance(error, Exception):
                log.exception("%s %s failed", scope["method"], scope["path"])
                refusal = Refusal(Code.INTERNAL, "the server has failed: its log says why")
            else:
                refusal = Refusal(Code.UNAVAILABLE, "the server is shutting down", {"Retry-After": "5"})
            await refusal.response()(scope, receive, send)


async def _refuse(_: HTTPConnection, error: Exception) -> Response:
    return Refusal.of(error).response()
