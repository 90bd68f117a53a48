"""Deciding a claim, be it to a name in the store or to a voice that the caller holds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

from spkengine.audio import AudioInput, Reading
from spkengine.audio.reading import log_warning
from spkengine.engine import exchange, voices
from spkengine.engine.recordings import read_all, segments_of, sort_out
from spkengine.errors import ArgumentError, NoSpeechError
from spkengine.frontend.segments import LEAST_SECONDS, Segment, bounded, speech_seconds
from spkengine.model.speaker_model import SpeakerModel
from spkengine.results import Verification
from spkengine.scoring.correction import Correction
from spkengine.scoring.gallery import Gallery
from spkengine.scoring.policy import Policy
from spkengine.voiceprint import Voiceprint

Voice = Voiceprint | list[Segment]

_FIRST = "the first voice"


def verify(model: SpeakerModel, policy: Policy, person: Gallery, speech: Sequence[Segment]) -> Verification:
    return _if_one_voice(policy.verify(person, model.probe(speech)), model, person, speech)


def _if_one_voice(
    claim: Verification, model: SpeakerModel, person: Gallery, speech: Sequence[Segment]
) -> Verification:
    return _refused(
        claim, voices.doubt(speech, model, person, cast(float, claim.threshold)) if claim else None
    )


def _refused(claim: Verification, doubt: str | None) -> Verification:
    return claim.model_copy(update={"decision": "reject", "reason": doubt}) if doubt else claim


def embed(model: SpeakerModel, audio: Iterable[AudioInput], reading: Reading) -> Voiceprint:
    """The voiceprint that enrolling the same recordings would make."""
    clips = sort_out(read_all(model.extractor, audio, reading), set())[0]
    for warning in (warning for clip in clips for warning in clip.passed_over):
        log_warning(warning)
    groups = [clip.segments for clip in clips] if model.additive else [bounded(segments_of(clips))]
    parts = list(filter(None, map(model.enroll, groups)))
    if not parts or not (arrays := parts[0] if len(parts) == 1 else model.merge(parts)):
        raise NoSpeechError("the VAD found no speech to make a voiceprint from")
    return exchange.exported(model, round(sum(clip.speech_seconds for clip in clips), 2), arrays)


def compare(
    model: SpeakerModel, policy: Policy, correction: Correction, first: Voice, second: Voice
) -> Verification:
    """`second` claims to be `first`, unless only the other way round can be decided."""
    if isinstance(second, Voiceprint) and not isinstance(first, Voiceprint):
        first, second = second, first
    if isinstance(second, Voiceprint) and not (
        probe := model.as_probe(exchange.imported(model, [second])[0])
    ):
        exchange.imported(
            model, [cast(Voiceprint, first)]
        )  # That it is damaged or foreign is the better answer.
        raise ArgumentError(f"{second.backend!r} cannot compare two voiceprints: give one side as audio")
    if isinstance(first, Voiceprint):
        seconds, arrays = first.speech_seconds, exchange.imported(model, [first])[0]
    else:
        seconds = speech_seconds(first)
        arrays = (model.enroll(first) if seconds >= LEAST_SECONDS else None) or {}
    # Both sides are often one sentence, and the calibration allows for how short each is.
    least = min(policy.min_enrolled_seconds, policy.min_probe_seconds)
    if seconds < least or not arrays:
        reason = f"{_FIRST} has {seconds:g} s of speech, and a decision needs {least:g} s"
        return Verification(name=_FIRST, decision="inconclusive", reason=reason)
    brief = seconds < policy.min_enrolled_seconds and not isinstance(first, Voiceprint)
    person, policy = (
        Gallery.of({_FIRST: (seconds, arrays)}, correction),
        replace(policy, min_enrolled_seconds=least),
    )
    if isinstance(second, Voiceprint):
        assert probe
        return policy.verify(person, probe)
    # Thresholds are fitted with enrolments of 5 s or more. They are too strict for a briefer one and a longer claim.
    if brief and (longer := speech_seconds(second)) > seconds and (other := model.enroll(second)):
        reference = Gallery.of({_FIRST: (longer, other)}, correction)
        claim = policy.verify(reference, model.probe(cast(list[Segment], first)))
        claim = claim.model_copy(update={"speech_seconds": longer})
    else:
        claim = policy.verify(person, model.probe(second))
    claim = _if_one_voice(claim, model, person, second)
    found = voices.voices(first) if claim and not isinstance(first, Voiceprint) else None
    several = found and (found.in_turn or found.at_once)
    return _refused(claim, "more than one voice was heard in the first recording" if several else None)
