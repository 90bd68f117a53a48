"""Who is enrolled, and from what."""

from asyncio import to_thread
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request

from spkengine.results import Clip, Result, Speaker
from spkengine.server import queries
from spkengine.server.refusals import Code, Refusal, documented
from spkengine.server.routes.entry import FullCaller, refusing, service_of

router = APIRouter(tags=["People"])

Named = Annotated[queries.Named, Query()]

_OF_SOMEBODY = refusing(Code.UNKNOWN_SPEAKER)


class Health(Result):
    status: Literal["ok"] = "ok"


class Unlocked(Result):
    name: str
    failures: int


@router.get("/speakers", responses=_OF_SOMEBODY)
async def speakers(
    request: Request, caller: FullCaller, asked: Annotated[queries.Speakers, Query()]
) -> list[Speaker] | Speaker:
    """List everyone, in order of name. With `name`, give that one person."""
    engine = service_of(request).engine
    if asked.name is None:
        return await to_thread(engine.speakers, asked.matching, limit=asked.limit)
    if asked.matching or asked.limit is not None:
        raise Refusal(Code.BAD_PARAMETER, "give either name, or matching and limit")
    return await to_thread(engine.speaker, asked.name)


@router.delete("/speakers", responses=_OF_SOMEBODY)
async def remove(request: Request, caller: FullCaller, asked: Named) -> Speaker:
    """Erase one person, with their short-lived tokens and all that is remembered of the claims on their name."""
    service = service_of(request)
    service.tokens.revoke_all(asked.name)
    await service.claims.forget(asked.name)  # Also for somebody who was removed by other means.
    return await to_thread(service.engine.remove, asked.name)


@router.get("/clips", responses=_OF_SOMEBODY)
async def clips(request: Request, caller: FullCaller, asked: Named) -> list[Clip]:
    """List what a person was enrolled from, oldest first."""
    return await to_thread(service_of(request).engine.clips, asked.name)


@router.delete("/clips", responses=refusing(Code.UNKNOWN_SPEAKER, Code.CANNOT_ENROLL))
async def remove_clip(
    request: Request, caller: FullCaller, asked: Annotated[queries.NamedClip, Query()]
) -> Speaker:
    """Erase one of a person's clips, but not their last, and make their voiceprint from the others."""
    service = service_of(request)
    return await service.run(service.engine.remove_clip, asked.name, asked.id)


@router.post("/unlock", responses=refusing())
async def unlock(request: Request, caller: FullCaller, asked: Named) -> Unlocked:
    """Forget the failed claims on a name, by every token, and say how many there were."""
    return Unlocked(name=asked.name, failures=await service_of(request).claims.unlock(asked.name))


@router.get("/health", responses=documented(Code.UNAVAILABLE))
def health(request: Request) -> Health:
    """Say that the server is up and can read its store. This alone needs no token."""
    _ = service_of(request).engine.revision
    return Health()
