"""Who is calling, and what they may do."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from spkengine.errors import ConfigError
from spkengine.server.refusals import Refusal


@dataclass(frozen=True)
class Caller:
    """The holder of one token."""

    number: int
    verify_only: bool

    def require_full(self, to: str) -> None:
        if self.verify_only:
            raise Refusal(403, f"a verify-only token cannot {to}")


class Tokens:
    """One token that can do everything, and any number that can only verify."""

    def __init__(self, full: str, verify_only: Iterable[str] = ()) -> None:
        tokens = [full, *([verify_only] if isinstance(verify_only, str) else verify_only)]
        if not all(token and all("!" <= char <= "~" for char in token) for token in tokens):
            raise ConfigError("a token is printable ASCII, without spaces")
        if len(set(tokens)) < len(tokens):
            raise ConfigError("the same token is given twice: each must be different")
        self._callers = {_digest(token): Caller(number, number > 0) for number, token in enumerate(tokens)}

    def caller(self, token: str | None) -> Caller:
        if caller := self._callers.get(_digest(token or "")):
            return caller
        cause = "the token is wrong" if token else "send the header `Authorization: Bearer TOKEN`"
        raise Refusal(401, cause, {"WWW-Authenticate": "Bearer"})


def _digest(token: str) -> bytes:
    """Looking up a digest takes a time that says nothing of the token."""
    return hashlib.sha256(token.encode()).digest()
