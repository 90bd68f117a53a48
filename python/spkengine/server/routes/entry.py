"""What a request goes through before its route's own work: its token, its parameters and its body."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import ValidationError
from starlette.requests import HTTPConnection

from spkengine.server.access import Caller
from spkengine.server.queries import Asked, Recorded
from spkengine.server.recordings import Recordings
from spkengine.server.refusals import Code, Refusal, documented
from spkengine.server.service import Service
from spkengine.server.uploads import Upload

A = TypeVar("A", bound=Asked)
R = TypeVar("R", bound=Recorded)

DECODE_CPU_SECONDS = 20
FILE = {"type": "string", "format": "binary"}

_ANY_CALL = Code.MALFORMED, Code.BAD_TOKEN, Code.FORBIDDEN, Code.BAD_PARAMETER, Code.UNAVAILABLE


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


def admit(connection: HTTPConnection, token: str | None) -> Caller:
    caller, query = service_of(connection).tokens.caller(token), connection.scope["query_string"]
    try:
        unquote_to_bytes(query.decode("ascii")).decode()
    except UnicodeDecodeError:  # It would otherwise be read as some other name.
        raise Refusal(Code.MALFORMED, "the query must be percent-encoded UTF-8") from None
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


@dataclass(frozen=True)
class Received(Generic[A]):
    asked: A
    files: list[tuple[str, bytes]]
    max_seconds: float

    def recordings(self: "Received[R]", but: str | None = None) -> Recordings:
        """All the files, under whatever names the form has them."""
        if not (files := [data for name, data in self.files if name != but]):
            raise Refusal(
                Code.BAD_PARAMETER, "the form has no recording: send it as a file, with a file name"
            )
        return Recordings(files, self.asked.reading(), self.max_seconds, DECODE_CPU_SECONDS)


@asynccontextmanager
async def received(request: Request, caller: Caller, kind: type[A]) -> AsyncIterator[Received[A]]:
    """FastAPI would read a body before it looks at the token, with no limit, and spool a form's files to disk."""
    service, query = service_of(request), request.query_params.multi_items()
    with closing(Upload(request, service.rooms[caller], service.limits.max_megabytes)) as upload:
        early = None if upload.is_form else _parsed(kind, query)
        body = await upload.receive()
        yield Received(early or _parsed(kind, query + body.fields), body.files, service.limits.max_seconds)


def _parsed(kind: type[A], given: Iterable[tuple[str, str]]) -> A:
    values: dict[str, Any] = {}
    for key, value in given:
        if key in kind.model_fields and kind.model_fields[key].default == []:
            values.setdefault(key, []).append(value)
        elif values.setdefault(key, value) != value:
            raise Refusal(Code.BAD_PARAMETER, f"{key}: it is given twice")
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise Refusal.of(error) from None


def refusing(*codes: Code) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI document's refusals for a call that needs a token."""
    return documented(*_ANY_CALL, *codes)


def uploading(kind: type[Asked], content: Mapping[str, Any], *codes: Code) -> dict[str, Any]:
    """How the OpenAPI document describes a route that calls `received`. `content` has a schema for each media type."""
    schema = kind.model_json_schema()
    parameters = [
        {
            "name": name,
            "in": "query",
            "required": name in schema.get("required", ()),
            "description": own.pop("description"),
            "schema": {key: value for key, value in own.items() if value is not None},
        }
        for name, own in schema["properties"].items()
    ]
    body = {"required": True, "content": {media: {"schema": own} for media, own in content.items()}}
    return {
        "responses": refusing(Code.TIMEOUT, Code.TOO_LARGE, *codes),
        "openapi_extra": {"parameters": parameters, "requestBody": body},
    }


def with_audio(kind: type[Recorded], *codes: Code, **parts: Any) -> dict[str, Any]:
    """`uploading` for a recording, as the body or in a form."""
    form = {"type": "object", "properties": {"audio": FILE, **parts}, "required": ["audio"]}
    content = {"application/octet-stream": FILE, "multipart/form-data": form}
    return uploading(kind, content, Code.TOO_LONG, Code.BAD_AUDIO, *codes)
