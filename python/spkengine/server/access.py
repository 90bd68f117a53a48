"""Who is calling, and what they may do."""

import hashlib
import heapq
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from spkengine import names
from spkengine.errors import ConfigError
from spkengine.server.refusals import Code, Refusal
from spkengine.server.short_lived import NewToken, ShortLived

MOST_SHORT_LIVED = 100_000
GRACE_SECONDS = 60
"""For so long after a token has expired, its backend can still ask what became of it."""


@dataclass(frozen=True)
class Caller:
    """The holder of one token. All short-lived tokens are equal, or each new one would be a fresh start."""

    number: int
    verify_only: bool
    short_lived: ShortLived | None = field(default=None, compare=False)

    @property
    def kind(self) -> str:
        return "short-lived" if self.short_lived else "verify-only" if self.verify_only else "full"

    def require_full(self, to: str) -> None:
        if self.verify_only:
            raise Refusal(Code.FORBIDDEN, f"a {self.kind} token cannot {to}")


class Tokens:
    """One token that can do everything, any number that can only verify, and the short-lived ones made since."""

    def __init__(self, full: str, verify_only: Iterable[str] = ()) -> None:
        tokens = [full, *([verify_only] if isinstance(verify_only, str) else verify_only)]
        if not all(token and all("!" <= char <= "~" for char in token) for token in tokens):
            raise ConfigError("a token is printable ASCII, without spaces")
        if len(set(tokens)) < len(tokens):
            raise ConfigError("the same token is given twice: each must be different")
        self._callers = {_digest(token): Caller(number, number > 0) for number, token in enumerate(tokens)}
        self._short_lived: dict[str, ShortLived] = {}
        self._ends: list[tuple[float, str, bytes]] = []  # A heap of when to forget which id and digest.

    def caller(self, token: str | None) -> Caller:
        if not (caller := self._callers.get(_digest(token or ""))):
            cause = "the token is wrong" if token else "send the header `Authorization: Bearer TOKEN`"
            raise Refusal(Code.BAD_TOKEN, cause)
        if caller.short_lived:
            caller.short_lived.check()
        return caller

    def mint(self, name: str, claims: int, seconds: float) -> NewToken:
        self._forget_old()
        if len(self._ends) >= MOST_SHORT_LIVED:
            raise Refusal(Code.BUSY, f"{MOST_SHORT_LIVED:,} short-lived tokens are out, which is the limit")
        token, made = secrets.token_urlsafe(), ShortLived(names.clean(name), claims, time.time() + seconds)
        self._callers[_digest(token)], self._short_lived[made.id] = Caller(-1, True, made), made
        heapq.heappush(self._ends, (made.expires + GRACE_SECONDS, made.id, _digest(token)))
        return NewToken(token=token, **dict(made.state()))

    def short_lived(self, id: str) -> ShortLived:
        self._forget_old()
        if not (found := self._short_lived.get(id)) or found.revoked:
            raise Refusal(Code.UNKNOWN_TOKEN, "no token has this id: it has expired, or was taken back")
        return found

    def revoke_all(self, name: str) -> None:
        key = names.key(name)
        for one in self._short_lived.values():
            one.revoked |= names.fold(one.name) == key

    def _forget_old(self) -> None:
        while self._ends and self._ends[0][0] <= time.time():
            _, id, digest = heapq.heappop(self._ends)
            del self._short_lived[id], self._callers[digest]


def _digest(token: str) -> bytes:
    """Looking up a digest takes a time that says nothing of the token."""
    return hashlib.sha256(token.encode()).digest()
