"""Turns with names and labels, for one recording or for an archive in which a voice keeps its label."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from spkengine import names
from spkengine.arrays import SAMPLE_RATE, Arrays, Samples
from spkengine.audio import Audio, AudioInput, Reading, Warn, blocks
from spkengine.diarization.naming import Name, Naming, number_of, stranger
from spkengine.diarization.recording import LONGEST_PAUSE, SpeakerCount, Voice, diarize, speaker_range
from spkengine.frontend.segments import PROBE_SECONDS, Segment, bounded, speech_seconds
from spkengine.frontend.spans import within
from spkengine.jobs import Progress, parallel
from spkengine.model.speaker_model import SpeakerModel
from spkengine.results import Turn, Turns
from spkengine.scoring.calibration import threshold_for
from spkengine.scoring.correction import Correction, fit_correction
from spkengine.scoring.gallery import Gallery, Probe

_LINK_RATE = 0.02
_LEARNT_RECORDINGS = 3  # A voice is known by so many of the first recordings that it is in.
_LEAST_LINKED_SECONDS = 2


@dataclass
class _Stranger:
    seconds: float = 0
    voiceprints: list[Arrays] = field(default_factory=list)
    voiceprint: Arrays | None = None


@dataclass(frozen=True)
class _Sample:
    """What one recording shows of a stranger's voice."""

    seconds: float
    voiceprint: Arrays
    probe: Probe


def _sample(model: SpeakerModel, speech: list[Segment]) -> _Sample | None:
    if (seconds := speech_seconds(speech)) < _LEAST_LINKED_SECONDS or not (
        voiceprint := model.enroll(speech)
    ):
        return None
    return _Sample(seconds, voiceprint, model.as_probe(voiceprint) or model.probe(speech))


class Labeller:
    """With `link`, it remembers the strangers of each recording for the next, in memory alone."""

    def __init__(
        self, naming: Callable[[], Naming], speakers: SpeakerCount, reading: Reading, *, link: bool
    ) -> None:
        self._naming, self._speakers, self._reading, self._link = naming, speakers, reading, link
        speaker_range(speakers)
        self._strangers: dict[str, _Stranger] = {}
        self._impostor_scores: list[float] = []

    def label(self, audio: AudioInput, progress: Progress | None = None) -> Turns:
        gate, warnings = self._naming().model.extractor.gate, list[str]()
        voices = diarize(_counted(audio, self._reading, warnings.append, progress), gate, self._speakers)
        naming = self._naming()
        found = list(
            parallel(lambda voice: naming.name(voice.speech()) if naming.gallery else Name(), voices)
        )
        distinct = self._speakers is not None
        found = [
            one if naming.stands(one, found, distinct=distinct) else Name(None, one.score) for one in found
        ]
        turns = []
        for voice, speaker, (name, score) in zip(
            voices, self._labels(naming, voices, found), found, strict=True
        ):
            turns += [
                Turn(start=start, end=end, name=name, speaker=speaker, score=score)
                for start, end in voice.turns
            ]
        return Turns(_joined(sorted(turns, key=lambda turn: turn.start)), warnings)

    def recall(self, audio: AudioInput, turns: Sequence[Turn]) -> None:
        """Take up the strangers of a recording that an earlier run labelled, reading only what is needed of it."""
        naming, unknown = self._naming(), [turn for turn in turns if turn.name is None]
        wanted = {
            label: [(turn.start, turn.end) for turn in unknown if turn.speaker == label]
            for label in dict.fromkeys(turn.speaker for turn in unknown)
            if len(self._strangers.setdefault(label, _Stranger()).voiceprints) < _LEARNT_RECORDINGS
        }
        extractor = naming.model.extractor
        speech = (
            extractor.segments(within(blocks(audio, self._reading), spans)) for spans in wanted.values()
        )
        samples = (_sample(naming.model, bounded(one, PROBE_SECONDS)) for one in speech)
        self._learn(naming, dict(zip(wanted, samples, strict=True)))

    def _labels(self, naming: Naming, voices: Sequence[Voice], found: Sequence[Name]) -> list[str]:
        """A stranger's number is their place among all the voices, so it stays when another is given a name.

        In an archive it is also past all that earlier recordings gave out.
        """
        labels = {place: one.name for place, one in enumerate(found) if one.name}
        taken = {names.fold(name) for name in labels.values()}
        unknown = [place for place in range(len(voices)) if place not in labels]
        heard = parallel(lambda place: _sample(naming.model, voices[place].speech()), unknown)
        samples = dict(zip(unknown, heard, strict=True)) if self._link else {}
        labels |= self._linked(naming, samples)
        first = max(map(number_of, self._strangers), default=0) + 1
        for place in sorted(set(range(len(voices))) - set(labels)):
            # Somebody may be enrolled as "Speaker 2". Moving the next strangers up would give them others' numbers.
            start = len(voices) if names.fold(stranger(place + 1)) in taken else place
            labels[place] = next(
                label
                for label in map(stranger, count(max(first, start + 1)))
                if names.fold(label) not in taken
            )
            taken.add(names.fold(labels[place]))
        self._learn(naming, {labels[place]: sample for place, sample in samples.items()})
        return [labels[place] for place in range(len(voices))]

    def _linked(self, naming: Naming, voices: dict[int, _Sample | None]) -> dict[int, str]:
        """The earlier stranger that each voice is, if any. No two voices of a recording are the same one."""
        known = {
            label: (one.seconds, one.voiceprint) for label, one in self._strangers.items() if one.voiceprint
        }
        if not known or not naming.model.calibration:
            return {}
        own = fit_correction(np.array(self._impostor_scores), len(known))
        gallery = Gallery.of(known, max(own, naming.gallery.correction, key=lambda one: one.shift))
        matches = [
            (match.score, index, match.name)
            for index, sample in voices.items()
            if sample
            for match in gallery.search(sample.probe, 3)
        ]
        linked: dict[int, str] = {}
        for score, index, label in sorted(matches, reverse=True):
            if (
                score >= threshold_for(_LINK_RATE, len(known))
                and index not in linked
                and label not in linked.values()
            ):
                linked[index] = label
        return linked

    def _learn(self, naming: Naming, voices: dict[str, _Sample | None]) -> None:
        model, together = naming.model, dict[str, tuple[float, Arrays]]()
        for label, sample in voices.items():
            one = self._strangers.setdefault(label, _Stranger())
            if sample and len(one.voiceprints) < _LEARNT_RECORDINGS:
                # The people of one recording are known to differ, so they show how alike this archive's strangers are.
                if together and model.calibration:
                    self._impostor_scores += (
                        Gallery.of(together, Correction()).scores(sample.probe)[0].tolist()
                    )
                together[label] = sample.seconds, sample.voiceprint
                one.voiceprints.append(sample.voiceprint)
                one.seconds += sample.seconds
                one.voiceprint = model.merge(one.voiceprints) or one.voiceprint


def _counted(audio: AudioInput, reading: Reading, warn: Warn, progress: Progress | None) -> Iterator[Samples]:
    heard, total = 0, round(audio.seconds) if isinstance(audio, Audio) else 0
    for block in blocks(audio, reading, warn):
        heard += len(block)
        if progress:
            progress("Labelling", heard // SAMPLE_RATE, total)
        yield block


def _joined(turns: Sequence[Turn]) -> list[Turn]:
    """Two voices may have been given one name."""
    joined: list[Turn] = []
    for turn in turns:
        if (
            joined
            and joined[-1].speaker == turn.speaker
            and 100 * (turn.start - joined[-1].end) <= LONGEST_PAUSE
        ):
            joined[-1] = joined[-1].model_copy(update={"end": turn.end})
        else:
            joined.append(turn)
    return joined
