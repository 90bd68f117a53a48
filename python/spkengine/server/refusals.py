"""How every error is answered: a status, and the cause as JSON."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from spkengine import errors
from spkengine.results import Result

log = logging.getLogger("spkengine.server")

# The first that fits. An error that is none of these is the server's own.
_STATUSES: dict[type[Exception], int] = {
    errors.UnknownSpeakerError: 404,
    errors.WrongSpeakerError: 409,
    errors.EnrollmentError: 422,
    errors.AudioError: 422,
    errors.ArgumentError: 422,
    errors.CalibrationError: 422,
}
_MEANINGS = {
    400: "The query is not percent-encoded UTF-8",
    401: "The token is missing or wrong",
    403: "A verify-only token may not do this",
    404: "Nobody of this name is enrolled",
    408: "The upload took too long",
    409: "The recording is of somebody else, or has more than one voice",
    413: "The recording is too large or too long",
    415: "The body is a form, not the recording itself",
    422: "A parameter is wrong, the recording cannot be read or used, or the clip cannot be taken back",
    429: "Too many claims have failed: wait for `Retry-After` seconds",
    503: "The store or the model cannot be used, or a process of the server has died",
}


class Problem(Result):
    """Why a request was refused."""

    error: str


class Refusal(errors.SpkEngineError):
    """A request that the server itself turns down."""

    def __init__(self, status: int, cause: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(cause)
        self.status, self.headers = status, headers

    def __reduce__(self) -> tuple[Any, ...]:
        return Refusal, (self.status, str(self), self.headers)

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        if isinstance(error, Refusal):
            return error
        if isinstance(error, HTTPException):
            return cls(error.status_code, f"{HTTPStatus(error.status_code).phrase}: see /docs", error.headers)
        if isinstance(error, RequestValidationError | WebSocketRequestValidationError):
            return cls(422, "; ".join(f"{fault['loc'][:2][-1]}: {fault['msg']}" for fault in error.errors()))
        for kind, status in _STATUSES.items():
            if isinstance(error, kind):
                return cls(status, str(error))
        log.error("%s", error)  # It may name paths and people, so it stays here.
        return cls(503, "the store or the model cannot be used: the server's log says why")

    def response(self) -> Response:
        return Response(Problem(error=str(self)).to_json(), self.status, self.headers, "application/json")


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """These refusals, for the OpenAPI document."""
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}
