"""The ASGI application."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response

import spkengine
from spkengine import Engine, SpkEngineError
from spkengine.server import live, routes
from spkengine.server.access import Tokens
from spkengine.server.refusals import Refusal
from spkengine.server.service import Limits, Service

_DESCRIPTION = """Enrol people by voice, verify a claimed identity, identify who speaks and label conversations.

Send a recording as the body, and everything else in the query. For live labelling, open a WebSocket to
`/listen?rate=HZ`, send little-endian 16-bit mono samples as binary messages, and then the text `end`."""


def create_app(
    engine: Engine, tokens: Tokens, limits: Limits | None = None, *, processes: int = 0
) -> FastAPI:
    """Run one copy of it, since it counts the failed claims. The engine stays the caller's to close.

    `verify` and `identify` run in so many spawned `processes` or, with none, in threads.
    """
    service = Service(engine, tokens, limits or Limits(), processes)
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
    app.include_router(routes.router)
    app.include_router(live.router)
    for kind in (SpkEngineError, HTTPException, RequestValidationError, WebSocketRequestValidationError):
        app.add_exception_handler(kind, _refuse)
    return app


async def _refuse(_: HTTPConnection, error: Exception) -> Response:
    return Refusal.of(error).response()
