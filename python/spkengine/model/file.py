"""A model, and its form as one safetensors file. Reading one never runs code."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from pydantic_core import from_json, to_json

from spkengine.arrays import Arrays
from spkengine.config import Options, StrPath
from spkengine.errors import ModelError
from spkengine.files import Output
from spkengine.model.calibration import Calibration
from spkengine.model.recipe import Recipe
from spkengine.pipeline.bands import BANDS, Band

FORMAT = 1
_HEADER = "spkengine"
_CHECKSUM = "checksum"


@dataclass(frozen=True)
class BandModel:
    """All that is learnt for one band. Each part may be missing: a backend then ranks by its raw scores."""

    shared: Arrays = field(default_factory=dict)
    cohort: Sequence[Arrays] = ()
    calibration: Calibration | None = None


class Alternative(Options):
    """A model's calibrations for another VAD or for noise reduction, which leave its arrays as they are."""

    recipe: Recipe
    calibrations: dict[Band, Calibration | None]


@dataclass(frozen=True)
class Model:
    """A recipe with what was learnt under it. `card` says, in JSON values, how it was made."""

    recipe: Recipe
    bands: dict[Band, BandModel] = field(default_factory=lambda: dict.fromkeys(BANDS, BandModel()))
    card: dict[str, Any] = field(default_factory=dict)
    alternatives: Sequence[Alternative] = ()

    def shares_arrays(self, other: "Model") -> bool:
        return all(_equal(part.shared, other.bands[band].shared) for band, part in self.bands.items())

    def learnt_the_same(self, other: "Model") -> bool:
        """Whether both have the same shared arrays and cohorts, and no two different calibrations."""
        return self.shares_arrays(other) and all(
            len(ours.cohort) == len(theirs.cohort)
            and all(map(_equal, ours.cohort, theirs.cohort))
            and theirs.calibration in (None, ours.calibration)
            for ours, theirs in zip(self.bands.values(), other.bands.values(), strict=True)
        )

    def to_bytes(self) -> bytes:
        tensors: Arrays = {}
        bands = {}
        for band, part in self.bands.items():
            tensors |= {f"{band}/shared/{key}": array for key, array in part.shared.items()}
            for key in part.cohort[0] if part.cohort else ():
                tensors[f"{band}/cohort/{key}"] = np.concatenate([one[key].ravel() for one in part.cohort])
                tensors[f"{band}/shapes/{key}"] = np.array([one[key].shape for one in part.cohort], np.int32)
            bands[band] = {"calibration": part.calibration}
        header = {
            "format": FORMAT,
            "recipe": self.recipe,
            "bands": bands,
            "card": self.card,
            "alternatives": self.alternatives,
        }
        # A tensor, as safetensors cannot read its own metadata from bytes, and a store holds bytes.
        tensors[_HEADER] = np.frombuffer(to_json(header), np.uint8)
        tensors = {key: np.asarray(array, order="C") for key, array in tensors.items()}
        return safetensors.numpy.save(tensors | {_CHECKSUM: np.array([_checksum(tensors)], np.uint32)})

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Self:
        """`name` says in errors where the bytes came from."""
        try:
            tensors = safetensors.numpy.load(data)
            header = from_json(tensors[_HEADER].tobytes())
            if header["format"] > FORMAT:
                raise ModelError(f"{name} has model format {header['format']}: it needs a newer spkengine")
            if tensors.pop(_CHECKSUM).tolist() != [_checksum(tensors)]:
                raise ValueError("its checksum is wrong")
            bands = {band: _read_band(tensors, band, header["bands"][band]["calibration"]) for band in BANDS}
            alternatives = [Alternative.model_validate(one) for one in header.get("alternatives", ())]
            return cls(Recipe.model_validate(header["recipe"]), bands, dict(header["card"]), alternatives)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{name} is damaged, or is not a spkengine model") from error

    @classmethod
    def load(cls, path: StrPath) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes(), str(path))
        except OSError as error:
            raise ModelError(f"cannot read the model {path}: {error.strerror}") from None

    def save(self, path: StrPath) -> None:
        """Write all of it or nothing, for its owner alone, since a cohort holds voiceprints."""
        Output(path, replace=True, private=True, error=ModelError).write(self.to_bytes())


def _checksum(tensors: Arrays) -> int:
    total = 0
    for key, array in sorted(tensors.items()):
        total = zlib.crc32(
            array.reshape(-1).view(np.uint8).data,
            zlib.crc32(f"{key}{array.dtype.str}{array.shape}".encode(), total),
        )
    return total


def _equal(ours: Arrays, theirs: Arrays) -> bool:
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[key], theirs[key]) for key in ours)


def _read_band(tensors: Arrays, band: Band, calibration: object) -> BandModel:
    def group(name: str) -> Arrays:
        prefix = f"{band}/{name}/"
        return {key.removeprefix(prefix): array for key, array in tensors.items() if key.startswith(prefix)}

    shapes = group("shapes")
    columns = {key: _unstack(flat, shapes[key]) for key, flat in group("cohort").items()}
    cohort = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return BandModel(
        group("shared"), cohort, None if calibration is None else Calibration.model_validate(calibration)
    )


def _unstack(flat: np.ndarray[Any, Any], shapes: np.ndarray[Any, Any]) -> list[np.ndarray[Any, Any]]:
    ends = shapes.prod(axis=1).cumsum().tolist()
    spans = zip([0, *ends], ends, shapes.tolist(), strict=False)
    return [flat[start:end].reshape(shape) for start, end, shape in spans]
