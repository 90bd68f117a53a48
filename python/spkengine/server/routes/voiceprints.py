"""Voiceprints that the caller keeps. As biometric data, and a way round the throttle, they need the full token."""

from asyncio import to_thread
from dataclasses import asdict
from functools import partial
from typing import Annotated, Self

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from spkengine import Engine, Verification, Voiceprint
from spkengine.errors import VoiceprintError
from spkengine.results import Result
from spkengine.server import queries
from spkengine.server.recordings import Recordings
from spkengine.server.refusals import Code, Refusal
from spkengine.server.routes import entry
from spkengine.server.routes.entry import FullCaller, Received, received, service_of

router = APIRouter(tags=["Voiceprints"])

_SIDES = "first", "second"


class Embedding(Result):
    voiceprint: str = Field(description="What to keep: all of it, in Base64, bound to its model")
    vector: list[float] | None = Field(
        description="Of length 1, for a search. The classic backends have none"
    )
    speech_seconds: float
    backend: str

    @classmethod
    def of(cls, one: Voiceprint) -> Self:
        vector = None if one.vector is None else one.vector.tolist()
        return cls(
            voiceprint=one.to_text(), vector=vector, speech_seconds=one.speech_seconds, backend=one.backend
        )


class Person(BaseModel):
    """Other fields are passed over, so that an `Embedding` needs only a name."""

    name: queries.Name
    voiceprint: str


class Added(Result):
    added: int


_PEOPLE = TypeAdapter(list[Person])
_SIDE = entry.FILE | {"description": "A recording as a file, or a voiceprint as text"}
_TWO_SIDES = {"type": "object", "properties": dict.fromkeys(_SIDES, _SIDE), "required": list(_SIDES)}


@router.post("/embed", **entry.with_audio(queries.Recorded, Code.NO_SPEECH))
async def embed(request: Request, caller: FullCaller) -> Embedding:
    """Make the voiceprint of a recording, or of all those in a form. Nothing is stored."""
    service = service_of(request)
    async with received(request, caller, queries.Recorded) as sent:
        return await service.run(_embed, service.engine, sent.recordings())


def _embed(engine: Engine, sent: Recordings) -> Embedding:
    return Embedding.of(engine.embed(sent.checked(), **asdict(sent.reading)))


@router.post(
    "/compare",
    **entry.uploading(
        queries.Compare,
        {"multipart/form-data": _TWO_SIDES},
        *(Code.NOT_A_FORM, Code.TOO_LONG, Code.BAD_AUDIO, Code.BAD_VOICEPRINT),
    ),
)
async def compare(request: Request, caller: FullCaller) -> Verification:
    """Decide whether two voices are one person's, as `/verify` would if the first were enrolled."""
    async with received(request, caller, queries.CompareForm) as sent:
        if [name for name, _ in sent.files] == [""]:
            raise Refusal(Code.NOT_A_FORM, "send a form: curl -F first=@FILE -F second=@FILE")
        return await service_of(request).deciders.run(caller, partial(_compare, sent))


def _compare(sent: Received[queries.CompareForm], engine: Engine) -> Verification:
    asked = sent.asked
    voices: list[tuple[str, Voiceprint | bytes]] = [*sent.files]
    voices += [(side, Voiceprint.from_text(text)) for side in _SIDES if (text := getattr(asked, side))]
    if sorted(side for side, _ in voices) != list(_SIDES):
        raise Refusal(Code.BAD_PARAMETER, "the form needs one `first` and one `second`, and no other file")
    if sent.files:
        sent.recordings().checked()
    first, second = (dict(voices)[side] for side in _SIDES)
    return engine.compare(first, second, **asked.choices(), **asdict(asked.reading()))


@router.get("/voiceprints", responses=entry.refusing(Code.UNKNOWN_SPEAKER))
async def voiceprint(
    request: Request, caller: FullCaller, asked: Annotated[queries.Named, Query()]
) -> Embedding:
    """Give the voiceprint of somebody who is enrolled."""
    return Embedding.of(await to_thread(service_of(request).engine.voiceprint, asked.name))


@router.post(
    "/voiceprints",
    **entry.uploading(
        queries.Forced,
        {"application/json": {"type": "array", "items": Person.model_json_schema()}},
        *(Code.WRONG_SPEAKER, Code.BAD_VOICEPRINT, Code.CANNOT_ENROLL),
    ),
)
async def add_voiceprints(request: Request, caller: FullCaller) -> Added:
    """Enrol people from their voiceprints: all of them or, on an error, none. A name that is there gains a clip."""
    service = service_of(request)
    async with received(request, caller, queries.Forced) as sent:
        return await service.run(_add, service.engine, sent)


def _add(engine: Engine, sent: Received[queries.Forced]) -> Added:
    try:
        people = [person for _, data in sent.files for person in _PEOPLE.validate_json(data)]
    except ValidationError as error:
        raise Refusal.of(error) from None
    return Added(added=engine.add_voiceprints(map(_pair, people), force=sent.asked.force))


def _pair(person: Person) -> tuple[str, Voiceprint]:
    try:
        return person.name, Voiceprint.from_text(person.voiceprint)
    except VoiceprintError as error:
        raise VoiceprintError(f"nothing was added, because of {person.name!r}: {error}") from None
