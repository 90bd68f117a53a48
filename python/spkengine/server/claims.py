"""A claim's way: it is decided, then held against those before it, and only then told, in full or bare."""

import time
from asyncio import get_running_loop, sleep
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from spkengine import Audio, Engine, Verification, names
from spkengine.arrays import SAMPLE_RATE
from spkengine.engine.fingerprints import Fingerprint, fingerprint, was_enrolled
from spkengine.errors import StoreError, UnknownSpeakerError
from spkengine.frontend.segments import PROBE_SECONDS
from spkengine.server.access import Caller
from spkengine.server.deciders import Deciders
from spkengine.server.heard import Heard
from spkengine.server.queries import Verify
from spkengine.server.recordings import Recordings
from spkengine.server.refusals import Code, Refusal, log
from spkengine.server.throttle import Throttle, Try

R = TypeVar("R")

GUARDED_CPU_SECONDS = 3
"""To decode a claim that a stranger may have sent, who could otherwise keep a process from everybody else."""

_LEAST_BEAT, _BEAT_PER_SECOND = 0.1, 0.02  # Several times what deciding takes, for so much audio.


@dataclass(frozen=True)
class _Decided:
    claim: Verification
    heard: Fingerprint
    enrolled_at: datetime | None
    began: float
    """By `time.monotonic`, which all processes share: the last moment before the work could depend on the name."""
    beat: float
    hidden: bool = False
    """Whether `reject` stands for something else than a voice that does not match."""


class Claims:
    """It does its bookkeeping on one thread, so that claims sent at once are settled in turn."""

    def __init__(self, deciders: Deciders, heard: Heard, attempts: int) -> None:
        self._deciders, self._heard, self._thread = deciders, heard, ThreadPoolExecutor(1, "claims")
        self._throttles: dict[Caller, Throttle] = defaultdict(partial(Throttle, attempts))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._heard.close()

    async def verify(self, caller: Caller, asked: Verify, sent: Recordings) -> Verification:
        if not caller.verify_only:
            decided = await self._deciders.run(caller, partial(_decide, _in_full, asked, sent))
            return await self._in_turn(self._settle, caller, asked.name, decided)

        if asked.threshold is not None or asked.false_accept_rate is not None:
            # Not even a stricter one: a few tries at different thresholds would spell out the score.
            caller.require_full("choose the threshold or the false-accept rate")
        sent = replace(sent, cpu_seconds=GUARDED_CPU_SECONDS)
        if token := caller.short_lived:
            token.spend(asked.name)
        decided, claim = await self._deciders.run(caller, partial(_decide, _guarded, asked, sent)), None
        try:
            claim = await self._in_turn(self._settle, caller, asked.name, decided)
        except Refusal as refusal:
            if token and refusal.code == Code.THROTTLED:
                token.claims_left += 1
            raise
        finally:
            if (
                not claim
            ):  # What is left of the difference between names is hidden by waiting for the next beat.
                await sleep((decided.began - time.monotonic()) % decided.beat)
        if token:
            token.note(claim)
        return _bare(asked.name, claim)

    async def enrolled(self, name: str, recordings: Sequence[Fingerprint]) -> None:
        """The store may keep no speech, or may lose the clip later."""

        def remember(heard: Fingerprint) -> None:
            self._heard.add(name, heard, self._heard.find(heard), genuine=True)

        try:
            for heard in recordings:
                await self._in_turn(remember, heard)
        except StoreError as error:  # The enrolment is done, and must be reported so.
            log.error("%s", error)

    async def unlock(self, name: str) -> int:
        """Forget every token's failures on a name, and count them."""
        key = names.key(name)
        return await self._in_turn(lambda: sum(one.unlock(key) for one in self._throttles.values()))

    async def forget(self, name: str) -> None:
        await self.unlock(name)
        await self._in_turn(self._heard.forget, name)

    async def _in_turn(self, work: Callable[..., R], *arguments: Any) -> R:
        return await get_running_loop().run_in_executor(self._thread, work, *arguments)

    def _settle(self, caller: Caller, name: str, decided: _Decided) -> Verification:
        claim, heard, throttle = decided.claim, decided.heard, self._throttles[caller]
        earlier, attempt = self._heard.find(heard), partial(Try, names.key(name), decided.enrolled_at)
        throttle.check(attempt(earlier.id if earlier else None))
        if claim.decision == "inconclusive":
            return claim
        copy = caller.verify_only and claim.accepted and (earlier or self._heard.passed_as(name, heard))
        if copy:
            claim = _rejected(claim, "the recording was enrolled or claimed before")
        if copy or decided.hidden:
            log.warning("a %s token was told `reject`, because %s", caller.kind, claim.reason)
        throttle.note(attempt(self._heard.add(name, heard, earlier, genuine=claim.accepted)), claim.decision)
        return claim


_Judge = Callable[[Engine, Verify, Audio, Fingerprint], tuple[Verification, bool]]


def _decide(judge: _Judge, asked: Verify, sent: Recordings, engine: Engine) -> _Decided:
    sound = sent.decoded()
    audio, heard = Audio(sound.samples, SAMPLE_RATE), fingerprint(engine, [sound.samples])
    began, beat = time.monotonic(), _LEAST_BEAT + _BEAT_PER_SECOND * min(audio.seconds, PROBE_SECONDS)
    (claim, hidden), enrolled_at = judge(engine, asked, audio, heard), None
    with suppress(UnknownSpeakerError):
        enrolled_at = engine.speaker(asked.name).enrolled_at if asked.name in engine else None
    return _Decided(sound.warned(claim), heard, enrolled_at, began, beat, hidden)


def _in_full(engine: Engine, asked: Verify, audio: Audio, _: Fingerprint) -> tuple[Verification, bool]:
    return engine.verify(audio=audio, **asked.choices()), False


def _guarded(engine: Engine, asked: Verify, audio: Audio, heard: Fingerprint) -> tuple[Verification, bool]:
    """Only too little speech is `inconclusive`. Any other cause would tell something of the name."""
    name, claim = asked.name, None
    with suppress(UnknownSpeakerError):  # They may be removed meanwhile.
        if name in engine:  # Asking first spares the search for a name that is nearly right.
            found = engine.verify(name, audio)
            if found and was_enrolled(engine, name, audio.samples[:, 0], heard):
                return _rejected(found, f"{found.name} was enrolled from this recording"), True
            claim = found
    if claim is None:
        claim = _for_nobody(engine, name, audio)
    if claim.decision == "inconclusive" and claim.speech_seconds >= engine.config.min_probe_seconds:
        return _rejected(claim, claim.reason), True
    return claim, False


def _for_nobody(engine: Engine, name: str, audio: Audio) -> Verification:
    """It takes the work of a claim on somebody who is there, however many there are."""
    try:
        found = engine.identify(audio, top=1, among=[one.name for one in engine.speakers(limit=1)] or None)
    except UnknownSpeakerError:
        return _for_nobody(engine, name, audio)
    short = found.speech_seconds < engine.config.min_probe_seconds
    reason = found.reason if short else f"nobody named {name!r} is enrolled"
    return Verification(
        name=name, decision="inconclusive", reason=reason, speech_seconds=found.speech_seconds
    )


def _rejected(claim: Verification, reason: str) -> Verification:
    return claim.model_copy(update={"decision": "reject", "reason": reason})


def _bare(name: str, claim: Verification) -> Verification:
    """With nothing of the score, of who is enrolled, or of what gave a copy away."""
    reasons = {"accept": "the claim is accepted", "reject": "the claim is not accepted"}
    return Verification(
        name=name,
        decision=claim.decision,
        reason=reasons.get(claim.decision, claim.reason),
        speech_seconds=claim.speech_seconds,
        warnings=claim.warnings,
    )
