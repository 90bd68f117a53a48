"""Making short-lived tokens, and learning what became of them."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from spkengine.server import queries
from spkengine.server.refusals import Code
from spkengine.server.routes.entry import FullCaller, refusing, service_of
from spkengine.server.short_lived import NewToken, TokenState

router = APIRouter(tags=["Short-lived tokens"])

Which = Annotated[queries.Token, Query()]


@router.post("/tokens", responses=refusing(Code.BUSY))
async def mint(request: Request, caller: FullCaller, asked: Annotated[queries.Mint, Query()]) -> NewToken:
    """Make a token for a browser, which can only claim this name. Nobody need be enrolled under it."""
    return service_of(request).tokens.mint(asked.name, asked.claims, asked.seconds)


@router.get("/tokens", responses=refusing(Code.UNKNOWN_TOKEN))
async def token(request: Request, caller: FullCaller, asked: Which) -> TokenState:
    """Say whether a claim with a token was accepted."""
    return service_of(request).tokens.short_lived(asked.id).state()


@router.delete("/tokens", responses=refusing(Code.UNKNOWN_TOKEN))
async def redeem(request: Request, caller: FullCaller, asked: Which) -> TokenState:
    """The same, and end the token. This answers only once, so one accepted claim lets somebody in once."""
    found = service_of(request).tokens.short_lived(asked.id)
    found.revoked = True
    return found.state()
