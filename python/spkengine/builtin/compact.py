"""The default backend: a small speaker network that was trained to ignore rooms, noise, gates and codecs."""

import hashlib
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field, field_validator

from spkengine import kernels
from spkengine.builtin.compact_network import network
from spkengine.plugin import (
    TICK,
    EmbeddingBackend,
    Frames,
    ModelError,
    Options,
    Samples,
    Spans,
    Vectors,
    unit,
)

WEIGHTS = Path(__file__).with_name("models") / "compact-weights.safetensors"

_PART = 300
"""In ticks: the span of the front end's mean, and of the parts that are pooled apart and then averaged."""


class Compact(EmbeddingBackend):
    """A small speaker network of our own, which holds in real rooms and on calls, with no download."""

    name = "compact"
    forkable = True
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
        ticks = len(samples) // TICK
        edges = np.linspace(0, ticks, max(round(ticks / _PART), 1) + 1).astype(np.intp)
        return unit(
            unit(self.network(samples, np.column_stack([edges[:-1], edges[1:]]), local=_PART)).sum(axis=0)
        )

    def prepare_windows(self, frames: Frames, spans: Spans) -> Vectors:
        return unit(self.network(self.samples(frames), spans, local=_PART))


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
        return network(safetensors.numpy.load(path.read_bytes()))
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(f"{path} does not hold weights from the recipe of compact ({error!r})") from None
