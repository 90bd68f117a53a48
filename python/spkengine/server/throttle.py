"""Slowing down failed claims: at 1 % false accepts, a stranger who may try at will soon gets in."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from spkengine.server.refusals import Code, Refusal

FIRST_WAIT, LONGEST_WAIT, MEMORY = 30, 3_600, 86_400
"""In seconds. Failures are forgotten `MEMORY` after the last of them."""

LEAST_NAMES_PER_RECORDING = 5
MOST_COUNTED = 100_000


@dataclass(frozen=True)
class Try:
    name: str
    """As `names.key` gives it."""
    person: Hashable
    """Whatever tells this holder of the name from an earlier one; None if nobody has it."""
    recording: int | None
    """The same for all copies of a recording; None if there is no speech in it."""


@dataclass(slots=True)
class _Failures:
    count: int = 0
    last: float = 0
    barred_until: float = 0
    seen: set[Hashable] = field(default_factory=set)
    """Of a name, the person who has it. Of a recording, the names that it was tried on."""


class _Counts:
    def __init__(self, attempts: int, subject: str) -> None:
        self._attempts, self._subject = attempts, subject
        self.failures: OrderedDict[Hashable, _Failures] = (
            OrderedDict()
        )  # By their last failure, oldest first.

    def has(self, key: Hashable, seen: Hashable) -> bool:
        return key in self.failures and seen in self.failures[key].seen

    def check(self, key: Hashable, now: float) -> None:
        while self.failures and self._oldest() + MEMORY <= now:
            self.failures.popitem(last=False)
        if key in self.failures:
            if now < (until := self.failures[key].barred_until):
                raise _wait(until - now, self._subject)
        elif len(self.failures) >= MOST_COUNTED:  # To forget one instead would be a way to clear it.
            raise _wait(self._oldest() + MEMORY - now, "with this token")

    def fail(self, key: Hashable, seen: Hashable, now: float) -> None:
        failures = self.failures.setdefault(key, _Failures())
        self.failures.move_to_end(key)
        failures.count, failures.last = failures.count + 1, now
        failures.seen.add(seen)
        if (over := failures.count - self._attempts) >= 0:
            failures.barred_until = now + min(FIRST_WAIT << over, LONGEST_WAIT)

    def _oldest(self) -> float:
        return next(iter(self.failures.values())).last


class Throttle:
    """The claims of one token, counted for each name and for each recording. It has no lock."""

    def __init__(self, attempts: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._names = _Counts(attempts, "on this name")
        self._recordings = _Counts(max(attempts, LEAST_NAMES_PER_RECORDING), "with this recording")

    def check(self, claim: Try) -> None:
        """Refuse a claim that must wait. Its decision must then be kept from the caller."""
        if not self._names.has(claim.name, claim.person):
            self.unlock(claim.name)
        self._names.check(claim.name, self._clock())
        if claim.recording is not None and not self._recordings.has(claim.recording, claim.name):
            self._recordings.check(claim.recording, self._clock())

    def note(self, claim: Try, decision: str) -> None:
        if decision == "reject":
            self._names.fail(claim.name, claim.person, self._clock())
            if claim.recording is not None and not self._recordings.has(claim.recording, claim.name):
                self._recordings.fail(claim.recording, claim.name, self._clock())
        elif decision == "accept" and (failures := self._names.failures.get(claim.name)):
            # Only one is forgiven, or each of the person's own visits would give a stranger a fresh start.
            failures.count -= 1
            if not failures.count:
                self.unlock(claim.name)

    def unlock(self, name: str) -> int:
        """Forget the failures on a name, and count them."""
        return self._names.failures.pop(name, _Failures()).count


def _wait(seconds: float, subject: str) -> Refusal:
    whole = str(math.ceil(seconds))
    cause = f"claims {subject} keep failing: try again in {whole} s"
    return Refusal(Code.THROTTLED, cause, {"Retry-After": whole})
