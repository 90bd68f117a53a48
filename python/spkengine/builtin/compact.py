"""The default backend: a small speaker network that was trained to ignore rooms, noise, gates and codecs."""

import hashlib
from collections import deque
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field, field_validator

from spkengine import kernels
from spkengine.builtin import compact_network
from spkengine.plugin import (
    TICK,
    EmbeddingBackend,
    Frames,
    ModelError,
    Options,
    Samples,
    Spans,
    Survey,
    Vectors,
    unit,
)

WEIGHTS = Path(__file__).with_name("models") / "compact-weights.safetensors"

OVERLAP = WEIGHTS.with_name("overlap.safetensors")
"""One more column for the head, which gives the log odds that two people speak at once."""

PART = 300
"""In ticks: the span of the front end's mean, and of the parts that are pooled apart and then averaged."""

_recent: deque[tuple[tuple[int, int], Vectors]] = deque(maxlen=32)
"""What the network last gave for enrolments and probes, so that a `survey` of them need not run it again."""


class Compact(EmbeddingBackend):
    """A small speaker network of our own, which holds in real rooms and on calls, with no download."""

    name = "compact"
    precedence = 1
    models = (WEIGHTS.with_name("compact.safetensors"),)

    class Config(Options):
        model_file: Path | None = Field(
            None, description="Weights from the recipe, in place of the shipped ones"
        )

        @field_validator("model_file")
        @classmethod
        def _from_anywhere(cls, path: Path | None) -> Path | None:
            return path and path.expanduser().absolute()  # The store remembers it.

    def identity(self) -> dict[str, Any]:
        return {"weights": self.config.model_file and _checksum(*_version(self.config.model_file))}

    @cached_property
    def network(self) -> kernels.SpeakerNetwork:
        return _load(*_version(self.config.model_file or WEIGHTS), kernels.instruction_set())

    def embed_samples(self, samples: Samples) -> Vectors:
        spans, parts = _spans(len(samples) // TICK)
        outputs = self.network(samples, spans, local=PART)
        _recent.append((self._key(samples), outputs))
        return unit(unit(outputs[:parts, :-1]).sum(axis=0))

    def survey(self, frames: Frames) -> Survey:
        samples = self.samples(frames)
        spans, parts = _spans(len(samples) // TICK)
        outputs = dict(_recent.copy()).get(self._key(samples))
        if outputs is None:
            outputs = self.network(samples, spans, local=PART)
        return Survey(spans[parts:], self.compensated(unit(outputs[parts:, :-1])), outputs[:parts, -1])

    def _key(self, samples: Samples) -> tuple[int, int]:
        return id(self.network), hash(samples.tobytes())


def _spans(ticks: int) -> tuple[Spans, int]:
    """The parts that a voiceprint is made from and then the windows of a survey, and how many are parts."""
    parts = max(round(ticks / PART), 1)
    spans = [(ticks * part // parts, ticks * (part + 1) // parts) for part in range(parts)]
    starts = range(0, max(ticks - Survey.WINDOW, 0) + Survey.HOP, Survey.HOP)
    return np.array(spans + [(start, min(start + Survey.WINDOW, ticks)) for start in starts], np.intp), parts


def _version(path: Path) -> tuple[Path, int]:
    """What the caches go by, so that a file that was replaced is read again."""
    try:
        return path, path.stat().st_ctime_ns
    except OSError as error:
        raise ModelError(
            f"cannot read the weights {path}: {error.strerror}; see the option model_file"
        ) from None


@lru_cache
def _checksum(path: Path, version: int) -> str:
    _load(path, version, kernels.instruction_set())  # So that no store is made with weights that cannot run.
    return hashlib.sha256(path.read_bytes()).hexdigest()


@lru_cache(maxsize=2)
def _load(path: Path, version: int, instruction_set: str) -> kernels.SpeakerNetwork:
    try:
        steps, attention, head = compact_network.layers(safetensors.numpy.load(path.read_bytes()))
        head = np.column_stack([head, safetensors.numpy.load(OVERLAP.read_bytes())["column"]])
        return kernels.SpeakerNetwork(steps, attention, kernels.Dense(head[:-1], head[-1]))
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(f"{path} does not hold weights from the recipe of compact ({error!r})") from None
