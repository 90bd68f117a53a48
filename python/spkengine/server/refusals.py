"""How every error is answered: a status, and as JSON a code for programs and the cause for people."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, Self

from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from spkengine import errors
from spkengine.results import Result

log = logging.getLogger("spkengine.server")


class Code(StrEnum):
    """What went wrong. Unlike the messages, these stay the same from one version to the next."""

    status: int

    def __new__(cls, value: str, status: int) -> Self:
        code = str.__new__(cls, value)
        code._value_, code.status = value, status
        return code

    MALFORMED = "malformed", 400
    BAD_TOKEN = "bad_token", 401
    TOKEN_EXPIRED = "token_expired", 401
    TOKEN_USED_UP = "token_used_up", 401
    FORBIDDEN = "forbidden", 403
    UNKNOWN_SPEAKER = "unknown_speaker", 404
    UNKNOWN_TOKEN = "unknown_token", 404
    UNKNOWN_PATH = "unknown_path", 404
    WRONG_METHOD = "wrong_method", 405
    TIMEOUT = "timeout", 408
    WRONG_SPEAKER = "wrong_speaker", 409
    SEVERAL_VOICES = "several_voices", 409
    TOO_LARGE = "too_large", 413
    TOO_LONG = "too_long", 413
    NOT_A_FORM = "not_a_form", 415
    BAD_PARAMETER = "bad_parameter", 422
    BAD_AUDIO = "bad_audio", 422
    BAD_VOICEPRINT = "bad_voiceprint", 422
    BAD_TRANSCRIPT = "bad_transcript", 422
    NO_SPEECH = "no_speech", 422
    CANNOT_ENROLL = "cannot_enroll", 422
    NOT_CALIBRATED = "not_calibrated", 422
    THROTTLED = "throttled", 429
    BUSY = "busy", 429
    INTERNAL = "internal", 500
    UNAVAILABLE = "unavailable", 503


# The first that fits. An error that is none of these is the server's own.
_CODES: dict[type[Exception], Code] = {
    errors.UnknownSpeakerError: Code.UNKNOWN_SPEAKER,
    errors.SeveralVoicesError: Code.SEVERAL_VOICES,
    errors.WrongSpeakerError: Code.WRONG_SPEAKER,
    errors.NoSpeechError: Code.NO_SPEECH,
    errors.EnrollmentError: Code.CANNOT_ENROLL,
    errors.AudioError: Code.BAD_AUDIO,
    errors.VoiceprintError: Code.BAD_VOICEPRINT,
    errors.TranscriptError: Code.BAD_TRANSCRIPT,
    errors.ArgumentError: Code.BAD_PARAMETER,
    errors.CalibrationError: Code.NOT_CALIBRATED,
}
_MOST_FAULTS = 5

_Invalid = RequestValidationError | WebSocketRequestValidationError | ValidationError


class Problem(Result):
    """Why a request was refused."""

    error: str
    code: Code


class Refusal(errors.SpkEngineError):
    """A request that the server itself turns down."""

    def __init__(self, code: Code, cause: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(cause)
        self.code, self.headers = code, dict(headers or {})
        if code.status == 401:
            self.headers["WWW-Authenticate"] = "Bearer"

    def __reduce__(self) -> tuple[Any, ...]:
        return Refusal, (self.code, str(self), self.headers)

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        if isinstance(error, Refusal):
            return error
        if isinstance(error, HTTPException):
            code = {404: Code.UNKNOWN_PATH, 405: Code.WRONG_METHOD}.get(error.status_code, Code.MALFORMED)
            return cls(code, f"{error.detail}: see /docs", error.headers)
        if isinstance(error, _Invalid):
            faults = (f"{_place(fault['loc'])}: {fault['msg']}" for fault in error.errors()[:_MOST_FAULTS])
            return cls(Code.BAD_PARAMETER, "; ".join(faults))
        for kind, code in _CODES.items():
            if isinstance(error, kind):
                return cls(code, str(error))
        log.error("%s", error)  # It may name paths and people, so it stays here.
        return cls(Code.UNAVAILABLE, "the store or the model cannot be used: the server's log says why")

    @property
    def problem(self) -> Problem:
        return Problem(error=str(self).encode(errors="backslashreplace").decode(), code=self.code)

    def response(self) -> Response:
        return Response(self.problem.to_json(), self.code.status, self.headers, "application/json")


def _place(path: tuple[int | str, ...]) -> str:
    return ".".join(map(str, path[1:] if len(path) > 1 and path[0] == "query" else path)) or "the body"


def documented(*codes: Code) -> dict[int | str, dict[str, Any]]:
    """These refusals, for the OpenAPI document."""
    by_status = defaultdict(list)
    for code in Code:
        if code in codes:
            by_status[code.status].append(f"`{code}`")
    return {status: {"model": Problem, "description": " or ".join(own)} for status, own in by_status.items()}
