"""Named speakers, packed so that a probe meets each in the right band."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spkengine.model.recognizer import Recognizer, Voiceprints
from spkengine.model.scorer import Gallery, Voiceprint
from spkengine.pipeline.bands import BANDS, Band
from spkengine.pipeline.listener import LEAST_SECONDS, Speech
from spkengine.pipeline.pieces import Piece


class Member(NamedTuple):
    """A speaker, with the voiceprint of the band in which they are to be compared."""

    name: str
    speech_seconds: float
    band: Band
    voiceprint: Voiceprint


@dataclass(frozen=True, eq=False)
class Lineup:
    """Speakers as they were at one moment. `names` and `speech_seconds` run through `galleries` in order."""

    recognizer: Recognizer
    galleries: dict[Band, Gallery]
    names: list[str]
    speech_seconds: list[float]

    @classmethod
    def pack(cls, recognizer: Recognizer, members: Sequence[Member]) -> Self:
        groups = {band: [member for member in members if member.band == band] for band in BANDS}
        ordered = [member for group in groups.values() for member in group]
        galleries = {
            band: recognizer.scorer(band).pack([member.voiceprint for member in group])
            for band, group in groups.items()
            if group
        }
        return cls(
            recognizer, galleries, [one.name for one in ordered], [one.speech_seconds for one in ordered]
        )

    @classmethod
    def of(cls, recognizer: Recognizer, band: Band, speakers: Mapping[str, Voiceprints]) -> Self:
        """Speakers who are in no store, for a probe of `band`."""
        members = []
        for name, voiceprints in speakers.items():
            used = band if band in voiceprints else "narrow"
            members.append(
                Member(name, float(voiceprints[used].traits["seconds"][0]), used, voiceprints[used])
            )
        return cls.pack(recognizer, members)

    @classmethod
    def join(cls, recognizer: Recognizer, lineups: Sequence[Self]) -> Self:
        galleries: dict[Band, Gallery] = {}
        names: list[str] = []
        seconds: list[float] = []
        for band in BANDS:
            if having := [lineup for lineup in lineups if band in lineup.galleries]:
                galleries[band] = Gallery.join([lineup.galleries[band] for lineup in having])
            for lineup in having:
                names += lineup.names[lineup.span(band)]
                seconds += lineup.speech_seconds[lineup.span(band)]
        return cls(recognizer, galleries, names, seconds)

    def span(self, band: Band) -> slice:
        """Where among `names` those of one gallery are."""
        sizes = [len(gallery.traits) for gallery in self.galleries.values()]
        index = list(self.galleries).index(band)
        return slice(sum(sizes[:index]), sum(sizes[: index + 1]))

    @property
    def lowest_rate(self) -> float | None:
        """The lowest false-accept rate per candidate that can be promised; none without a calibration."""
        found = [self.recognizer.model.bands[band].calibration for band in self.galleries]
        return max((one.lowest_rate for one in found if one), default=None) if all(found) else None

    def score(self, pieces: Sequence[Piece]) -> tuple[float, NDArray[np.float64] | None]:
        """The probe's seconds of speech and, if they are enough, a score for each of `names`."""
        return self.score_heard(lambda band: self.recognizer.listener.speech(pieces, band))

    def score_heard(self, hear: Callable[[Band], Speech]) -> tuple[float, NDArray[np.float64] | None]:
        """`score` for a probe whose frames `hear` gives, in each band that is needed."""
        seconds, rows = 0.0, []
        for band, gallery in self.galleries.items():
            speech, scorer = hear(band), self.recognizer.scorer(band)
            seconds = speech.seconds
            if seconds < LEAST_SECONDS:
                return seconds, None
            rows.append(scorer.score(scorer.prepare([speech]), gallery)[0])
        return seconds, np.concatenate(rows, dtype=np.float64) if rows else None
