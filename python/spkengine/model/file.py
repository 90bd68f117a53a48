"""A model, and its form as one safetensors file. Reading one never runs code."""

import zlib
from collections.abc import Callable, Sequence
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
from spkengine.model.recipe import Recipe
from spkengine.scoring.calibration import Calibration
from spkengine.scoring.cohort import UsualLikeness
from spkengine.stack import Stack

FORMAT = 2
MAIN = "main"
"""The subsystem of a model that has only one."""

_HEADER = "spkengine"
_CHECKSUM = "checksum"
_GROUPS = "shared", "cohort", "shapes"


@dataclass(frozen=True)
class Subsystem:
    """What one instance of a backend is used with. Any part may be missing: it then ranks by its raw scores."""

    shared: Arrays = field(default_factory=dict)
    cohort: Stack = field(default_factory=lambda: Stack.of([]))
    calibration: Calibration | None = None
    usual: UsualLikeness | None = None


class Alternative(Options):
    """A model's calibrations for another VAD or for noise reduction, which leave its arrays as they are."""

    recipe: Recipe
    calibrations: dict[str, Calibration | None]


@dataclass(frozen=True)
class Model:
    """A recipe with what was learnt under it. `card` says, in JSON values, how it was made."""

    recipe: Recipe
    subsystems: dict[str, Subsystem]
    card: dict[str, Any] = field(default_factory=dict)
    alternatives: Sequence[Alternative] = ()

    def shares_arrays(self, other: "Model") -> bool:
        return self._all(other, lambda ours, theirs: _equal(ours.shared, theirs.shared))

    def shares_cohorts(self, other: "Model") -> bool:
        return self._all(
            other, lambda ours, theirs: all(map(_equal, ours.cohort.flatten(), theirs.cohort.flatten()))
        )

    def learnt_the_same(self, other: "Model") -> bool:
        """Whether both have the same shared arrays and cohorts, and no two different calibrations."""
        calibrated = self._all(other, lambda ours, theirs: theirs.calibration in (None, ours.calibration))
        return calibrated and self.shares_arrays(other) and self.shares_cohorts(other)

    def _all(self, other: "Model", alike: Callable[[Subsystem, Subsystem], bool]) -> bool:
        return self.subsystems.keys() == other.subsystems.keys() and all(
            alike(ours, other.subsystems[name]) for name, ours in self.subsystems.items()
        )

    def to_bytes(self) -> bytes:
        tensors: Arrays = {}
        for name, one in self.subsystems.items():
            for group, arrays in zip(_GROUPS, (one.shared, *one.cohort.flatten()), strict=True):
                tensors |= {f"{name}/{group}/{key}": array for key, array in arrays.items()}
        header = {
            "format": FORMAT,
            "recipe": self.recipe,
            "subsystems": {
                name: {"calibration": one.calibration, "usual": one.usual}
                for name, one in self.subsystems.items()
            },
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
            if header["format"] == 1:
                _from_format_1(header)
            subsystems = {
                key: _read_subsystem(tensors, key, one) for key, one in header["subsystems"].items()
            }
            alternatives = [Alternative.model_validate(one) for one in header.get("alternatives", ())]
            return cls(
                Recipe.model_validate(header["recipe"]), subsystems, dict(header["card"]), alternatives
            )
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{name} is damaged, or is not a spkengine model") from error

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file that `save`, `train` or `calibrate --out` wrote."""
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


def _read_subsystem(tensors: Arrays, name: str, header: dict[str, Any]) -> Subsystem:
    shared, cohort, shapes = (
        {key.removeprefix(prefix): array for key, array in tensors.items() if key.startswith(prefix)}
        for prefix in (f"{name}/{group}/" for group in _GROUPS)
    )
    calibration, usual = header["calibration"], header.get("usual")
    return Subsystem(
        shared,
        Stack.unflatten(cohort, shapes),
        calibration and Calibration.model_validate(calibration),
        usual and UsualLikeness.model_validate(usual),
    )


def _from_format_1(header: dict[str, Any]) -> None:
    header["subsystems"] = header.pop("bands")
    fitted = [one["calibration"] for one in header["subsystems"].values()]
    fitted += [one for other in header.get("alternatives", ()) for one in other["calibrations"].values()]
    for calibration in filter(None, fitted):
        del calibration["mismatch_score"]
        for line in ("start", "log_spread"):
            calibration[line].append(0)  # Telephones were no term.
