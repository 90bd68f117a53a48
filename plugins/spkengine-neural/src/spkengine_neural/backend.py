"""Speaker embeddings from a pretrained network."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, field_validator

from spkengine import kernels
from spkengine.plugin import (
    SAMPLE_RATE,
    Choice,
    EmbeddingBackend,
    Feature,
    Frames,
    Framing,
    FrontEnd,
    Options,
    Samples,
    Vectors,
)
from spkengine_neural import supply, weights
from spkengine_neural.hub import HUB_FILES
from spkengine_neural.network import Network, network

_FRONT_ENDS = {
    "campplus": Choice.of("kaldi-fbank"),
    "wespeaker": Choice.of("kaldi-fbank", window="hamming", gain=32_768),
}


class KaldiFbank(Feature):
    """Kaldi's filter bank, at 16 kHz in either band, as speaker networks take it."""

    name = "kaldi-fbank"

    class Config(Options):
        filters: int = Field(80, ge=2, le=256)
        window: Literal["povey", "hamming", "hann"] = "povey"
        gain: float = Field(1, gt=0, description="What full scale is to the network")

    def extract(self, samples: Samples, framing: Framing) -> Frames:
        if framing.sample_rate != SAMPLE_RATE:
            import soxr

            samples = soxr.resample(samples, framing.sample_rate, SAMPLE_RATE)
        return kernels.fbank(
            samples * np.float32(self.config.gain),
            SAMPLE_RATE,
            frame_ms=framing.frame_ms,
            shift_ms=framing.shift_ms,
            preemphasis=0.97,
            window=self.config.window,
            filters=self.config.filters,
            low_hz=20,
            high_hz=SAMPLE_RATE / 2,
            style="kaldi",
        )


class Neural(EmbeddingBackend):
    """Embeddings from a pretrained network: the most accurate, after one download."""

    name = "neural"
    precedence = 2
    models = (Path(__file__).with_name("campplus.safetensors"),)

    class Config(Options):
        preset: Literal["campplus", "wespeaker"] = Field(
            "campplus", description="The front end and the hub's network"
        )
        model_file: Path | None = Field(None, description="An ONNX network to use in place of the hub's")

        @field_validator("model_file")
        @classmethod
        def _from_anywhere(cls, path: Path | None) -> Path | None:
            return path and path.expanduser().absolute()  # The store remembers it.

    def __init__(self, config: Options | None = None) -> None:
        super().__init__(config)
        self.front_end = FrontEnd(features=(_FRONT_ENDS[self.config.preset],), frame_ms=25, shift_ms=10)

    def identity(self) -> dict[str, Any]:
        file = self.config.model_file
        return {"weights": weights.weights_of(file) if file else HUB_FILES[self.config.preset].sha256}

    def fetch(self, download: bool) -> None:
        self._file(download)

    @cached_property
    def network(self) -> Network:
        return network(*self._file(download=False))

    def _file(self, download: bool) -> tuple[Path, str]:
        """The network's path and checksum."""
        if file := self.config.model_file:
            return file, supply.given(file)
        wanted = HUB_FILES[self.config.preset]
        return supply.published(wanted, download), wanted.sha256

    def embed_frames(self, frames: Frames) -> Vectors:
        return self.network(frames)
