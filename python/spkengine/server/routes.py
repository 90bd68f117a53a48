"""The calls over HTTP. Their docstrings are the OpenAPI document's descriptions."""

import json
from typing import Annotated, Any, Literal
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import HTTPConnection

from spkengine import Engine
from spkengine.results import Clip, Enrollment, Identification, Result, Speaker, Turn, Verification
from spkengine.server import queries
from spkengine.server.access import Caller
from spkengine.server.refusals import Refusal, documented
from spkengine.server.service import Service

router = APIRouter()

_GUARDED = (400, 401, 403, 422, 503)
_RECORDING = {
    "required": True,
    "description": "The bytes of an audio or video file, in any format that FFmpeg decodes.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


class Health(Result):
    status: Literal["ok"] = "ok"


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


def admit(connection: HTTPConnection, token: str | None) -> Caller:
    caller, query = service_of(connection).tokens.caller(token), connection.scope["query_string"]
    try:
        unquote_to_bytes(query.decode("ascii")).decode()
    except UnicodeDecodeError:  # It would otherwise be read as some other name.
        raise Refusal(400, "the query must be percent-encoded UTF-8") from None
    return caller


async def _any_caller(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Caller:
    return admit(request, bearer.credentials if bearer else None)


AnyCaller = Annotated[Caller, Depends(_any_caller)]


async def _full_caller(caller: AnyCaller) -> Caller:
    caller.require_full("do anything but verify")
    return caller


FullCaller = Annotated[Caller, Depends(_full_caller)]


def _upload(*statuses: int) -> dict[str, Any]:
    refusals = documented(*sorted({*_GUARDED, 408, 413, 415, *statuses}))
    return {"responses": refusals, "openapi_extra": {"requestBody": _RECORDING}}


@router.post("/enroll", **_upload(409))
async def enroll(
    request: Request, caller: FullCaller, asked: Annotated[queries.Enroll, Query()]
) -> Enrollment:
    """Add a recording to a person, who may be new."""
    service = service_of(request)
    async with service.upload(request, caller, asked, Engine.enroll) as work:
        return await service.run(work, service.engine)


@router.post("/verify", **_upload(404, 429))
async def verify(
    request: Request, caller: AnyCaller, asked: Annotated[queries.Verify, Query()]
) -> Verification:
    """Decide whether it is this person who speaks. A rejected claim is also a 200: read `accepted`.

    A verify-only token gets no score or threshold, cannot choose either, and gets `reject` for an unknown name.
    """
    return await service_of(request).verify(request, caller, asked)


@router.post("/identify", **_upload(404))
async def identify(
    request: Request, caller: FullCaller, asked: Annotated[queries.Identify, Query()]
) -> Identification:
    """Say who speaks, with the best candidates."""
    service = service_of(request)
    async with service.upload(request, caller, asked, Engine.identify) as work:
        return await service.deciders.run(work)


@router.post("/label", **_upload(404))
async def label(
    request: Request, response: Response, caller: FullCaller, asked: Annotated[queries.Label, Query()]
) -> list[Turn]:
    """Say who speaks when. A stranger's turn has no `name`, and a `speaker` such as `Speaker 1`.

    Warnings of what was passed over in the recording come as a JSON list in the header `Spkengine-Warnings`.
    """
    service = service_of(request)
    async with service.upload(request, caller, asked, Engine.label) as work:
        turns = await service.run(work, service.engine)
    if turns.warnings:
        response.headers["Spkengine-Warnings"] = json.dumps(turns.warnings)
    return turns


@router.get("/speakers", responses=documented(*_GUARDED))
async def speakers(request: Request, caller: FullCaller) -> list[Speaker]:
    """List everyone, in order of name."""
    service = service_of(request)
    return await service.run(service.engine.speakers)


@router.delete("/speakers", responses=documented(404, *_GUARDED))
async def remove(request: Request, caller: FullCaller, asked: Annotated[queries.Named, Query()]) -> Speaker:
    """Erase one person from the store."""
    service = service_of(request)
    return await service.run(service.engine.remove, asked.name)


@router.get("/clips", responses=documented(404, *_GUARDED))
async def clips(request: Request, caller: FullCaller, asked: Annotated[queries.Named, Query()]) -> list[Clip]:
    """List what a person was enrolled from, oldest first."""
    service = service_of(request)
    return await service.run(service.engine.clips, asked.name)


@router.delete("/clips", responses=documented(404, *_GUARDED))
async def remove_clip(
    request: Request, caller: FullCaller, asked: Annotated[queries.NamedClip, Query()]
) -> Speaker:
    """Erase one of a person's clips, but not their last, and make their voiceprint from the others."""
    service = service_of(request)
    return await service.run(service.engine.remove_clip, asked.name, asked.id)


@router.get("/health", responses=documented(503))
def health(request: Request) -> Health:
    """Say that the server is up and can read its store. This alone needs no token."""
    _ = service_of(request).engine.revision
    return Health()
