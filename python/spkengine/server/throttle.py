"""Slowing down failed claims: at 1 % false accepts, a stranger who may try at will soon gets in."""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from spkengine import names
from spkengine.results import Verification
from spkengine.server.refusals import Refusal

FIRST_WAIT, LONGEST_WAIT, MEMORY = 30, 3_600, 86_400
"""In seconds. Failures are forgotten `MEMORY` after the last of them."""

MOST_NAMES = 100_000


@dataclass
class _Failures:
    count: int = 0
    last: float = 0
    barred_until: float = 0


@dataclass
class _Running:
    count: int = 0
    one_ended: asyncio.Event = field(default_factory=asyncio.Event)


class Throttle:
    """The claims of one token. It is used from the event loop alone, so it needs no lock."""

    def __init__(self, attempts: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._attempts, self._clock = attempts, clock
        self._failures: OrderedDict[str, _Failures] = OrderedDict()  # By their last failure, oldest first.
        self._running: dict[str, _Running] = {}

    async def attempt(self, name: str, claim: Callable[[], Awaitable[Verification]]) -> Verification:
        """Make `claim`, unless too many on `name` have failed.

        No more run at once than may still fail. The others wait to see how those end.
        """
        key = names.key(name)
        while self._allowed(key) <= (running := self._running.setdefault(key, _Running())).count:
            await running.one_ended.wait()
        running.count += 1
        try:
            result = await claim()
            self._note(key, result)
            return result
        finally:
            running.count -= 1
            running.one_ended.set()
            running.one_ended = asyncio.Event()
            if not running.count:
                del self._running[key]

    def _allowed(self, key: str) -> int:
        """How many claims may run at once, which is at least one unless this raises."""
        now = self._clock()
        while self._failures and next(iter(self._failures.values())).last + MEMORY <= now:
            self._failures.popitem(last=False)
        if not (failures := self._failures.get(key)):
            if len(self._failures) >= MOST_NAMES:  # To forget a name instead would be a way to clear it.
                raise _wait(next(iter(self._failures.values())).last + MEMORY - now, "too many names")
            return self._attempts
        if now < failures.barred_until:
            raise _wait(failures.barred_until - now, "this name")
        return max(self._attempts - failures.count, 1)

    def _note(self, key: str, result: Verification) -> None:
        if result.decision == "reject":
            failures = self._failures.setdefault(key, _Failures())
            self._failures.move_to_end(key)
            failures.count, failures.last = failures.count + 1, self._clock()
            if (over := failures.count - self._attempts) >= 0:
                failures.barred_until = failures.last + min(FIRST_WAIT << over, LONGEST_WAIT)
        elif result.accepted and key in self._failures:
            # Only one is forgiven, or each of the person's own visits would give a stranger a fresh start.
            self._failures[key].count -= 1
            if not self._failures[key].count:
                del self._failures[key]


def _wait(seconds: float, subject: str) -> Refusal:
    whole = str(math.ceil(seconds))
    return Refusal(429, f"claims on {subject} keep failing: try again in {whole} s", {"Retry-After": whole})
