"""Whether speech is all one person's. The built-in network judges this, whichever backend a store has."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import cast

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.arrays import TICKS_PER_SECOND, Ticks
from spkengine.diarization.windows import HOP_SECONDS, built_in, likeness, survey
from spkengine.frontend.segments import LEAST_SECONDS, Segment
from spkengine.jobs import parallel
from spkengine.model.speaker_model import SpeakerModel
from spkengine.plugin import Vectors, unit
from spkengine.plugin.embeddings import parts_of
from spkengine.plugin.masks import runs
from spkengine.scoring.calibration import threshold_for
from spkengine.scoring.gallery import Gallery

# Of `Voices.likeness`. One person's parts seldom fall below the first, and two people's seldom rise above the second.
_SURELY_TWO, _PERHAPS_TWO = (0.38, 0.47), 0.55
_LEAST_WINDOWS, _LEAST_SHARE = 6, 0.12
_SWITCH_COSTS = 0.8, 2
_SURE_SECONDS = 2.8, 7
_LARGE_SHARE = 0.25
_OVERLAP_LOG_ODDS, _OVERLAP_SECONDS = 1.5, 2
_SPLICED_LOG_ODDS = 18
"""Times the share of the speech that was cut out as digital silence. One voice with no pauses sounds like two."""
_MOST_TIMES = 4


@dataclass(frozen=True)
class Voices:
    """Speech divided between the two voices that it would have if it had two. The first speaks more.

    `likeness` is that of `diarization.windows`: near 1 for one person.
    """

    times: tuple[Ticks, Ticks]
    likeness: float
    at_once: bool
    vector: Vectors
    """Of all of it."""

    @property
    def in_turn(self) -> bool:
        """The more there is of the lesser voice, the less it can differ from the other by chance."""
        seconds = len(self.times[1]) / TICKS_PER_SECOND
        return bool(self.likeness < np.interp(seconds, _SURE_SECONDS, _SURELY_TWO, left=-np.inf))

    def span(self) -> str:
        return _stretches(np.concatenate(self.times), self.times[0][:0])

    def when(self) -> str:
        first, second = sorted(self.times, key=lambda ticks: int(ticks[0]))
        return f"one speaks at {_stretches(first, second)}, and another at {_stretches(second, first)}"


def voices(segments: Sequence[Segment], *, joined: bool = False) -> Voices | None:
    """None if there is too little speech to tell. `joined` takes it as a probe is taken, which may spare some work."""
    features = built_in().extractor.features(segments)
    if (
        not features.utterances
        or len(times := np.concatenate(features.times)) < _OVERLAP_SECONDS * TICKS_PER_SECOND
    ):
        return None
    utterances = [np.concatenate(features.utterances)] if joined else features.utterances
    parts = [part for frames in utterances for part in parts_of(frames)]
    surveys = list(parallel(survey, parts))
    starts = np.cumsum([0, *map(len, parts)])
    middles = np.concatenate(
        [start + one.spans.mean(axis=1) for start, one in zip(starts, surveys, strict=False)]
    )
    vectors, overlap = (
        np.vstack([one.vectors for one in surveys]),
        np.concatenate([one.overlap for one in surveys]),
    )

    alike, second = _divided(vectors)
    second = np.interp(np.arange(len(times)), middles, second) > 0.5
    second = second if second.mean() < 0.5 else ~second
    # Less the third that is least like two at once, which could hide the rest.
    log_odds = np.sort(overlap)[(len(overlap) - 1) // 3 :].mean()
    spliced = 1 - len(times) / (features.seconds * TICKS_PER_SECOND)
    at_once = log_odds > _OVERLAP_LOG_ODDS + _SPLICED_LOG_ODDS * spliced
    return Voices((times[~second], times[second]), alike, bool(at_once), unit(vectors.mean(axis=0)))


def differ(first: Voices, second: Voices) -> bool:
    """Whether two recordings, each of one voice, are surely of two people."""
    seconds = [sum(map(len, one.times)) / TICKS_PER_SECOND for one in (first, second)]
    return bool(likeness(np.array([first.vector, second.vector]), seconds)[0, 1] < _PERHAPS_TWO)


def _divided(vectors: Vectors) -> tuple[float, NDArray[np.bool_]]:
    """The least likeness of any division of the windows into a few long stretches, and that division."""
    centred, best = vectors - vectors.mean(axis=0), (1.0, np.zeros(len(vectors), bool))
    along = centred @ centred[np.einsum("wd,wd->w", centred, centred).argmax()]
    for _ in range(8):  # Toward the direction in which they differ most.
        along = centred @ unit(along @ centred)
    for cut, cost in product(np.quantile(along, [0.25, 0.5, 0.75]), _SWITCH_COSTS):
        second = along > cut
        for _ in range(3):
            centres = unit(np.array([~second, second], np.float32) @ vectors)
            second = kernels.best_path(vectors @ centres.T, switch_cost=cost) > 0
        if min(second.sum(), (~second).sum()) >= max(_LEAST_WINDOWS, _LEAST_SHARE * len(vectors)):
            # Windows at a change hear both.
            sides = np.array(
                [side & (np.convolve(~side, np.ones(3), "same") == 0) for side in (~second, second)]
            )
            seconds = (sides.sum(axis=1) + 2) * HOP_SECONDS
            best = min(
                best, (float(likeness(sides @ vectors, seconds)[0, 1]), second), key=lambda found: found[0]
            )
    return best


def _stretches(own: Ticks, others: Ticks) -> str:
    everything = np.sort(np.concatenate([own, others]))
    found = everything[runs(np.isin(everything, own)) - np.arange(2)] / TICKS_PER_SECOND
    shown = ", ".join(f"{start:.1f}-{end:.1f}" for start, end in found[:_MOST_TIMES])
    return f"{shown} s" + (" and later" if len(found) > _MOST_TIMES else "")


def doubt(segments: Sequence[Segment], model: SpeakerModel, person: Gallery, threshold: float) -> str | None:
    """Why a claim whose score reaches `threshold` must not be accepted, if somebody else speaks for much of it."""
    if not (found := voices(segments, joined=True)):
        return None
    if found.at_once:
        return "more than one voice was heard at once"
    if found.likeness >= _PERHAPS_TWO:
        return None
    demands = [threshold]
    if found.likeness < _SURELY_TWO[-1] and len(found.times[1]) >= _LARGE_SHARE * sum(map(len, found.times)):
        # The lesser part may be too short to reach the threshold, and need only not be like a stranger's.
        demands.append(min(threshold, threshold_for(0.1)) if model.calibration else threshold)
    for times, least in zip(found.times, demands, strict=False):
        part = model.probe(
            [Segment(one.samples, one.speech & np.isin(cast(Ticks, one.times), times)) for one in segments]
        )
        if part.seconds >= LEAST_SECONDS and person.search(part, 1)[0].score < least:
            return f"more than one voice was heard: {found.when()}"
    return None
