"""One name, one voice: what enrolment refuses unless it is forced."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

from spkengine.arrays import Arrays
from spkengine.engine import voices
from spkengine.engine.recordings import Recording
from spkengine.errors import SeveralVoicesError, WrongSpeakerError
from spkengine.frontend.segments import PROBE_SECONDS, bounded
from spkengine.model.speaker_model import SpeakerModel
from spkengine.scoring.calibration import threshold_for
from spkengine.scoring.correction import Correction
from spkengine.scoring.gallery import Gallery
from spkengine.scoring.policy import Policy

_FEW_CLIPS = 2
_RATE_AMONG_MANY, _RATE_IF_SHORT, _SHORT_SECONDS = 0.05, 0.25, 2.5
_FORCE = "(--force, force=True)"


def check_one_voice(model: SpeakerModel, clip: Recording) -> None:
    heard = {
        channel: voices.voices(model.extractor.read(clip.again(), replace(clip.reading, channel=channel)))
        for channel in clip.unlike_channels
    }
    spoken = [(channel, one) for channel, one in heard.items() if one]
    for (first, voice), (channel, other) in combinations(spoken, 2):
        if voices.differ(voice, other):
            raise SeveralVoicesError(
                f"{clip.source} has one voice on channel {first} ({voice.span()}) and another on channel {channel} "
                f"({other.span()}): nothing was enrolled. Choose one (--channel, channel=)"
            )
    if (found := voices.voices(clip.segments)) and (found.in_turn or found.at_once):
        raise SeveralVoicesError(
            f"{clip.source} has more than one voice: {found.when() if found.in_turn else 'two speak at once'}. Nothing "
            f"was enrolled. Choose one person's part (--start and --end, spans=) or, if it is all theirs, "
            f"force it {_FORCE}"
        )


def check_same_voiceprint(model: SpeakerModel, policy: Policy, person: Gallery, voiceprint: Arrays) -> None:
    if not model.calibration:
        return
    if not (probe := model.as_probe(voiceprint)):
        cause = f"{person.name(0)} is enrolled, and this backend cannot tell whether a voiceprint is theirs"
    elif (claim := policy.verify(person, probe)).decision == "reject":
        cause = f"a voiceprint sounds like somebody else than {claim.name} (score {claim.score:.2f})"
    else:
        return
    raise WrongSpeakerError(f"{cause}: nothing was added. If it is the same person, add it by force {_FORCE}")


def check_same_person(
    model: SpeakerModel,
    policy: Policy,
    correction: Correction,
    enrolled: tuple[str, float, Arrays] | None,
    new: Sequence[Recording],
    together: Callable[[Sequence[Recording]], Arrays],
) -> None:
    """Try each clip as a claim to be the person who is `enrolled`, given as their name, seconds and voiceprint.

    While they have too little speech, the first clips join it. `together` gives their voiceprint with some clips added.
    """
    if not model.calibration or policy.false_accept_rate is None:
        return
    rate, (name, seconds, voiceprint), lead = policy.false_accept_rate, enrolled or ("", 0.0, {}), 0
    while seconds < policy.min_enrolled_seconds and lead < len(new) - 1:
        lead, seconds = lead + 1, seconds + new[lead].speech_seconds
    if seconds < _SHORT_SECONDS:
        return

    def miss(clip: Recording, person: Arrays) -> float | None:
        """Its score, if that is too low."""
        own = rate
        # Of many true clips one will miss by chance, and each is only a small part of the voiceprint.
        if len(new) > _FEW_CLIPS or seconds < policy.min_enrolled_seconds:
            own = max(rate, _RATE_IF_SHORT if clip.speech_seconds < _SHORT_SECONDS else _RATE_AMONG_MANY)
        probe = model.probe(bounded(clip.segments, PROBE_SECONDS))
        if probe.seconds < policy.min_probe_seconds:
            return None
        score = Gallery.of({name: (seconds, person)}, correction).search(probe, 1)[0].score
        return score if score < threshold_for(own) else None

    voiceprint = together(new[:lead]) if lead else voiceprint
    doubted = [clip for clip in new[lead:] if miss(clip, voiceprint) is not None]
    trusted = [clip for clip in new if clip not in doubted]
    if doubted and len(trusted) > lead:
        voiceprint = together(trusted)
    for clip in doubted:
        if (score := miss(clip, voiceprint)) is not None:
            reference = f"the speech enrolled as {name}" if enrolled else new[0].source
            raise WrongSpeakerError(
                f"{clip.source} sounds like somebody else than {reference} "
                f"(score {score:.2f}): nothing was enrolled. If it is the same person, as on a very different "
                f"microphone or line, add it by force {_FORCE}"
            )
