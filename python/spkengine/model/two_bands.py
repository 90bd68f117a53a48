"""A backend run twice: on all that 16 kHz audio has, and on the telephone band.

Two people on the telephone sound alike to a classic model that listens above 4 kHz, and one person on and off it
sounds like two. So each band has its own subsystem, and a trial is made in the narrow one when either side is narrow.
A voiceprint has its arrays under `narrow/` and, unless the speech was narrowband, under `wide/` too.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Arrays, Scores
from spkengine.frontend.features import Extractor
from spkengine.frontend.segments import Segment, is_narrowband, speech_seconds
from spkengine.model.speaker_model import SIDE, Probes, Scorer, SpeakerModel
from spkengine.scoring.index import Pack
from spkengine.stack import Stack

BANDS = WIDE, NARROW = "wide", "narrow"

_ENOUGH_WIDE_SECONDS = 10


class _Wide(Scorer):
    subsystem = WIDE

    def accepts(self, segments: Sequence[Segment]) -> bool:
        return not is_narrowband(segments)


class _Narrow(Scorer):
    subsystem = NARROW
    telephone = True

    @cached_property
    def extractor(self) -> Extractor:
        whole, (low_hz, high_hz) = super().extractor, self.recipe.narrow_hz
        return replace(
            whole, framing=replace(whole.framing, sample_rate=8_000, low_hz=low_hz, high_hz=high_hz)
        )


class TwoBands(SpeakerModel):
    @cached_property
    def scorers(self) -> Mapping[str, Scorer]:
        return {kind.subsystem: kind(self.model, self.registry, self.noise) for kind in (_Wide, _Narrow)}

    @property
    def extractor(self) -> Extractor:
        return self.scorers[WIDE].extractor

    def enroll(self, segments: Sequence[Segment]) -> Arrays | None:
        chosen = {NARROW: segments}
        wide = [segment for segment in segments if not segment.narrowband]
        if wide and speech_seconds(wide) >= min(_ENOUGH_WIDE_SECONDS, speech_seconds(segments) / 2):
            chosen[WIDE] = wide
        return _joined({band: self.scorers[band].enroll(some) for band, some in chosen.items()})

    def merge(self, voiceprints: Sequence[Arrays]) -> Arrays | None:
        stacks = {band: _in_band(Stack.of(voiceprints), band)[1] for band in BANDS}
        return _joined({band: self.scorers[band].merge(stack) for band, stack in stacks.items() if stack})

    def renormalize(self, voiceprints: Stack) -> Stack:
        columns = dict(voiceprints.columns)
        for band, scorer in self.scorers.items():
            rows, stack = _in_band(voiceprints, band)
            if stack:
                sides = dict(zip(rows.tolist(), scorer.renormalize(stack).columns[SIDE], strict=True))
                columns[f"{band}/{SIDE}"] = [sides.get(row) for row in range(len(voiceprints))]
        return Stack(columns, len(voiceprints))[:]

    def pack(self, voiceprints: Stack) -> "_Packs":
        return _Packs(self, voiceprints)

    def probe(self, segments: Sequence[Segment]) -> "_Probe":
        return _Probe(self, self._band(is_narrowband(segments)), lambda scorer: scorer.probe(segments))

    def as_probe(self, voiceprint: Arrays) -> "_Probe | None":
        stacks = {band: _in_band(Stack.of([voiceprint]), band)[1] for band in BANDS}
        band = self._band(narrowband=not stacks[WIDE])
        if not self.scorers[band].as_probe(stacks[band][0]):
            return None
        return _Probe(self, band, lambda scorer: cast(Probes, scorer.as_probe(stacks[scorer.subsystem][0])))

    def _band(self, narrowband: bool) -> str:
        # Speakers who were all recorded by telephone calibrate only the narrow band.
        unfit = self.calibration and not self.scorers[WIDE].calibration
        return NARROW if unfit or narrowband else WIDE


def _joined(bands: Mapping[str, Arrays | None]) -> Arrays | None:
    arrays = {f"{band}/{key}": array for band, one in bands.items() for key, array in (one or {}).items()}
    return arrays if bands[NARROW] else None


def _in_band(
    voiceprints: Stack, band: str, chosen: NDArray[np.bool_] | bool = True
) -> tuple[NDArray[np.intp], Stack]:
    """Which of the `chosen` voiceprints have that band, and their arrays in it."""
    rows, prefix = np.flatnonzero(voiceprints.having(f"{band}/{SIDE}") & chosen), f"{band}/"
    columns = {
        key.removeprefix(prefix): one for key, one in voiceprints.columns.items() if key.startswith(prefix)
    }
    stack = Stack(columns, len(voiceprints))
    return rows, stack if len(rows) == len(stack) else stack[rows]


@dataclass
class _Packs:
    """A band is packed when a probe first needs it."""

    model: TwoBands
    voiceprints: Stack
    _made: dict[str, dict[str, tuple[NDArray[np.intp], Pack]]] = field(default_factory=dict)

    def meeting(self, band: str) -> dict[str, tuple[NDArray[np.intp], Pack]]:
        """For a probe of `band`: who meets it in which band, and their pack."""
        if band not in self._made:
            wide = self.voiceprints.having(f"{WIDE}/{SIDE}") & (band == WIDE)
            groups = {
                one: _in_band(self.voiceprints, one, chosen)
                for one, chosen in ((WIDE, wide), (NARROW, ~wide))
            }
            self._made[band] = {
                one: (rows, self.model.scorers[one].pack(stack))
                for one, (rows, stack) in groups.items()
                if stack
            }
        return self._made[band]


@dataclass
class _Probe:
    model: TwoBands
    band: str
    make: Callable[[Scorer], Probes]
    _made: dict[str, Probes] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return self._in(self.band).seconds

    def _in(self, band: str) -> Probes:
        if band not in self._made:
            self._made[band] = self.make(self.model.scorers[band])
        return self._made[band]

    def score(self, packs: Sequence[Any]) -> Scores:
        met: dict[str, list[tuple[NDArray[np.intp], Pack]]] = {}
        start = 0
        for block in packs:
            for band, (rows, pack) in block.meeting(self.band).items():
                met.setdefault(band, []).append((start + rows, pack))
            start += len(block.voiceprints)
        parts = [self._in(band).score([pack for _, pack in some]) for band, some in met.items()]
        if len(parts) == 1:
            return parts[0]
        scores = np.empty((len(parts[0]), start))
        scores[:, np.concatenate([rows for some in met.values() for rows, _ in some])] = np.hstack(parts)
        return scores
