"""Enrolling, verifying and identifying."""

from dataclasses import asdict
from functools import partial

from fastapi import APIRouter, Request

from spkengine import Audio, Engine
from spkengine.arrays import SAMPLE_RATE
from spkengine.audio import blocks
from spkengine.engine.fingerprints import Fingerprint, fingerprint
from spkengine.frontend.segments import ENROLL_SECONDS
from spkengine.results import Enrollment, Identification, Verification
from spkengine.server import queries
from spkengine.server.recordings import Recordings
from spkengine.server.refusals import Code
from spkengine.server.routes.entry import AnyCaller, FullCaller, received, service_of, with_audio

router = APIRouter(tags=["Recognition"])

_NOT_ENROLLED = Code.WRONG_SPEAKER, Code.SEVERAL_VOICES, Code.NO_SPEECH, Code.CANNOT_ENROLL
_NOT_HEARD = Code.TOKEN_EXPIRED, Code.TOKEN_USED_UP, Code.UNKNOWN_SPEAKER, Code.THROTTLED


@router.post("/enroll", **with_audio(queries.Enroll, *_NOT_ENROLLED))
async def enroll(request: Request, caller: FullCaller) -> Enrollment:
    """Add a recording to a person, who may be new. A form may hold several: all are added, or none."""
    service = service_of(request)
    async with received(request, caller, queries.Enroll) as sent:
        result, heard = await service.run(_enroll, service.engine, sent.asked, sent.recordings())
    await service.claims.enrolled(result.name, heard)
    if sent.asked.afresh:
        await service.claims.unlock(result.name)
    return result


def _enroll(engine: Engine, asked: queries.Enroll, sent: Recordings) -> tuple[Enrollment, list[Fingerprint]]:
    result = engine.enroll(audio=sent.checked(), **asked.choices(), **asdict(sent.reading))
    return result, [fingerprint(engine, blocks(file, sent.reading), ENROLL_SECONDS) for file in sent.files]


@router.post("/verify", **with_audio(queries.Verify, *_NOT_HEARD))
async def verify(request: Request, caller: AnyCaller) -> Verification:
    """Decide whether it is this person who speaks. A rejected claim is also a 200: read `accepted`.

    A verify-only or short-lived token gets no score or threshold, and cannot choose either. It gets `reject` for an
    unknown name, and for a recording that was enrolled or claimed before.
    """
    async with received(request, caller, queries.Verify) as sent:
        return await service_of(request).claims.verify(caller, sent.asked, sent.recordings())


@router.post("/identify", **with_audio(queries.Identify, Code.UNKNOWN_SPEAKER))
async def identify(request: Request, caller: FullCaller) -> Identification:
    """Say who speaks, with the best candidates."""
    async with received(request, caller, queries.Identify) as sent:
        return await service_of(request).deciders.run(
            caller, partial(_identify, sent.asked, sent.recordings())
        )


def _identify(asked: queries.Identify, sent: Recordings, engine: Engine) -> Identification:
    sound = sent.decoded()
    return sound.warned(engine.identify(Audio(sound.samples, SAMPLE_RATE), **asked.choices()))
