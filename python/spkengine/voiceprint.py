"""A voice as a value that a program can keep, send and compare."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import safetensors
from numpy.typing import NDArray

from spkengine.errors import VoiceprintError
from spkengine.store.blobs import read_arrays, write_arrays

FORMAT = 1
MAGIC = b"SPKV"

_HEADER, _VECTOR = "@header", "@vector"


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """What `embed` makes of somebody's speech. It is biometric data, and of use only with the model that made it."""

    vector: NDArray[np.float32] | None = field(repr=False)
    """(dimensions,), of length 1. None for the classic backends, which have no single vector."""
    speech_seconds: float
    backend: str
    model: str = field(repr=False)
    """What identifies the model, as JSON."""
    arrays: Mapping[str, NDArray[Any]] = field(repr=False)
    """All else that a score takes, such as how noisy the speech was."""

    def to_bytes(self) -> bytes:
        """With a version, a checksum and the model that it belongs to."""
        header = json.dumps([float(self.speech_seconds), self.backend, self.model]).encode()
        arrays = {**self.arrays, _HEADER: np.frombuffer(header, np.uint8)}
        if self.vector is not None:
            arrays[_VECTOR] = np.asarray(self.vector, np.float32)
        return MAGIC + bytes([FORMAT]) + write_arrays({key: one.copy() for key, one in arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """Read what `to_bytes` gave. This never runs code.

        Raises:
            VoiceprintError: It is something else, is damaged, or needs a newer spkengine.
        """
        if not isinstance(data, bytes | bytearray | memoryview):
            raise VoiceprintError(f"a saved voiceprint is bytes, not {type(data).__name__}")
        magic, version, body = bytes(data[:4]), int.from_bytes(data[4:5]), bytes(data[5:])
        if magic != MAGIC:
            raise VoiceprintError("these bytes are not a voiceprint that spkengine saved")
        if version > FORMAT:
            raise VoiceprintError(
                f"this voiceprint has format {version}: it is damaged, or needs a newer spkengine"
            )
        try:
            if version != FORMAT:
                raise ValueError("it has no format")
            arrays = read_arrays(body)
            seconds, backend, model = json.loads(arrays.pop(_HEADER).tobytes())
            return cls(arrays.pop(_VECTOR, None), float(seconds), str(backend), str(model), arrays)
        except (ValueError, TypeError, KeyError, safetensors.SafetensorError) as error:
            raise VoiceprintError(f"this voiceprint is damaged ({error})") from None

    def to_text(self) -> str:
        """`to_bytes` in Base64, as the command line and the service give and take it."""
        return base64.b64encode(self.to_bytes()).decode()

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read what `to_text` gave."""
        try:
            return cls.from_bytes(base64.b64decode(text))
        except (ValueError, TypeError):
            raise VoiceprintError("this text is not a voiceprint in Base64") from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Voiceprint) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())
