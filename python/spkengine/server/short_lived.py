"""Tokens that a backend hands to a browser: each is good for a few claims on one name, for a few minutes."""

import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import Field

from spkengine import names
from spkengine.results import Result, Verification
from spkengine.server.refusals import Code, Refusal


class TokenState(Result):
    """What has become of a short-lived token. A backend goes by this, and never by what a browser tells it."""

    id: str = Field(description="For the backend to keep with the visitor's session. It makes no claim")
    name: str
    accepted: bool = Field(description="Whether a claim with it was accepted")
    claims_left: int
    expires_at: datetime
    last_claim: Verification | None = Field(
        description="With the score and the cause that the browser is not told"
    )


class NewToken(TokenState):
    token: str = Field(description="For the browser. It is given only this once")


@dataclass(eq=False)
class ShortLived:
    name: str
    claims_left: int
    expires: float
    """As `time.time` counts, which goes on while the machine sleeps."""
    id: str = field(default_factory=secrets.token_hex)
    last_claim: Verification | None = None
    revoked: bool = False

    def check(self) -> None:
        if self.revoked or time.time() >= self.expires:
            raise Refusal(Code.TOKEN_EXPIRED, "the token has expired: ask for a new one")
        if self.last_claim or not self.claims_left:  # A `Verification` is true if it was accepted.
            raise Refusal(Code.TOKEN_USED_UP, "the token has no claims left: ask for a new one")

    def spend(self, name: str) -> None:
        """Before the claim is heard, so that claims sent at once get no more tries."""
        if names.key(name) != names.key(self.name):
            raise Refusal(Code.FORBIDDEN, "the token is for another name")
        self.check()
        self.claims_left -= 1

    def note(self, claim: Verification) -> None:
        self.last_claim = self.last_claim or claim

    def state(self) -> TokenState:
        return TokenState(
            id=self.id,
            name=self.name,
            accepted=bool(self.last_claim),
            claims_left=0 if self.last_claim else self.claims_left,
            expires_at=datetime.fromtimestamp(self.expires, UTC),
            last_claim=self.last_claim,
        )
