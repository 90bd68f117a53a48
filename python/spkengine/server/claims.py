"""A claim as a verify-only token sees it: a decision, with nothing of the score or of who is enrolled."""

from spkengine import Audio, Engine, Verification
from spkengine.errors import UnknownSpeakerError
from spkengine.results import Judgement


def bare_verify(engine: Engine, name: str, audio: Audio) -> tuple[Verification, str | None]:
    """The answer and, where `reject` stands for no decision at all, the cause, which is for the log alone.

    Only too little speech is `inconclusive`. Any other cause would tell something of the name.
    """
    found: Judgement
    try:
        found = claim = engine.verify(name, audio)
        accepted, hidden = claim.accepted, claim.reason if claim.decision == "inconclusive" else None
    except UnknownSpeakerError as error:
        found, accepted, hidden = engine.identify(audio, top=1), False, str(error)

    seconds = found.speech_seconds
    if seconds < engine.config.min_probe_seconds:
        return Verification(
            name=name, decision="inconclusive", reason=found.reason, speech_seconds=seconds
        ), None
    reason = "the claim is accepted" if accepted else "the claim is not accepted"
    return Verification(
        name=name, decision="accept" if accepted else "reject", reason=reason, speech_seconds=seconds
    ), hidden
