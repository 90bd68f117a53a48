"""A recording that the user gave, and the pictures of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, Frames, Mask, Samples
from spkengine.audio import Audio
from spkengine.engine import Engine

Source = Path | Audio


def title_of(source: Source) -> str:
    return source.name if isinstance(source, Path) else "Recording"


@dataclass(frozen=True, eq=False)
class Preview:
    """The first minute of a recording. Each array has a row for every 10 ms."""

    title: str
    seconds: float
    speech_seconds: float
    speech: Mask
    loudness: Samples
    spectra: Frames
    cepstra: Frames
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, engine: Engine, source: Source, said: Sequence[str] = ()) -> Self:
        """`said` are the warnings of a result, which heard all of the recording."""
        inspection, title = engine.inspect(source), title_of(source)
        return cls(
            title,
            len(inspection.samples) / SAMPLE_RATE,
            inspection.speech_seconds,
            inspection.speech,
            kernels.frame_energy(inspection.samples, SAMPLE_RATE, frame_ms=10, shift_ms=10) ** 0.5,
            kernels.fbank(inspection.samples, SAMPLE_RATE, shift_ms=10, filters=48, high_hz=8_000),
            kernels.mfcc(inspection.samples, SAMPLE_RATE, shift_ms=10),
            tuple(
                warning.replace(str(source), title)
                for warning in dict.fromkeys([*said, *inspection.warnings])
            ),
        )
