"""A claim as a verify-only token sees it: a decision, with nothing of the score or of who is enrolled."""

from spkengine import Audio, Engine, Verification
from spkengine.errors import UnknownSpeakerError
from spkengine.results import Judgement
from spkengine.server.refusals import log

_REASONS = {"accept": "the claim is accepted", "reject": "the claim is not accepted"}


def bare_verify(engine: Engine, name: str, audio: Audio) -> Verification:
    """Only too little speech is `inconclusive`. Any other cause would tell something of the name."""
    found: Judgement
    try:
        found = claim = engine.verify(name, audio)
        accepted, undecided = claim.accepted, claim.reason if claim.decision == "inconclusive" else None
    except UnknownSpeakerError as error:
        found, accepted, undecided = engine.identify(audio, top=1), False, str(error)

    if found.speech_seconds < engine.config.min_probe_seconds:
        return Verification(
            name=name, decision="inconclusive", reason=found.reason, speech_seconds=found.speech_seconds
        )
    if undecided:
        log.warning("a verify-only token was told `reject`, because %s", undecided)
    return Verification(
        name=name,
        decision="accept" if accepted else "reject",
        reason=_REASONS["accept" if accepted else "reject"],
        speech_seconds=found.speech_seconds,
    )
