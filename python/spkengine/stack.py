"""Many voiceprints as columns, which are stored, copied and packed without a step for each person."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Arrays

Column = NDArray[Any] | list[NDArray[Any] | None]
"""One array with a row for each voiceprint or, where they differ in shape or some lack it, a list."""

_NO_AXIS, _MISSING = -1, -2  # In a table of shapes.


@dataclass(frozen=True, eq=False)
class Stack(Sequence[Arrays]):
    """A sequence of voiceprints. `columns[key]` holds that array of each."""

    columns: Mapping[str, Column]
    length: int

    @classmethod
    def of(cls, voiceprints: Sequence[Arrays]) -> "Stack":
        if isinstance(voiceprints, Stack):
            return voiceprints
        keys = dict.fromkeys(key for voiceprint in voiceprints for key in voiceprint)
        return cls({key: _column([one.get(key) for one in voiceprints]) for key in keys}, len(voiceprints))

    @classmethod
    def join(cls, stacks: Iterable["Stack"]) -> Self:
        stacks = [stack for stack in stacks if stack]
        columns: dict[str, Column] = {}
        for key in dict.fromkeys(key for stack in stacks for key in stack.columns):
            parts = [stack.columns.get(key, [None] * len(stack)) for stack in stacks]
            whole = [part for part in parts if isinstance(part, np.ndarray)]
            alike = len(whole) == len(parts) and len({part.shape[1:] for part in whole}) == 1
            columns[key] = np.concatenate(whole) if alike else [row for part in parts for row in part]
        return cls(columns, sum(map(len, stacks)))

    def __len__(self) -> int:
        return self.length

    @overload
    def __getitem__(self, index: int) -> Arrays: ...
    @overload
    def __getitem__(self, index: slice | NDArray[np.intp]) -> "Stack": ...
    def __getitem__(self, index: int | slice | NDArray[np.intp]) -> "Arrays | Stack":
        if not isinstance(index, slice | np.ndarray):
            row = range(self.length)[index]
            found = {key: column[row] for key, column in self.columns.items()}
            return {key: np.asarray(array) for key, array in found.items() if array is not None}
        rows = np.arange(self.length)[index]
        columns = {
            key: column[rows] if isinstance(column, np.ndarray) else _column([column[row] for row in rows])
            for key, column in self.columns.items()
        }
        return Stack(columns, len(rows))

    def having(self, key: str) -> NDArray[np.bool_]:
        """Which voiceprints have that array."""
        if isinstance(column := self.columns.get(key), list):
            return np.array([row is not None for row in column], np.bool_)
        return np.full(self.length, column is not None)

    def flatten(self) -> tuple[Arrays, Arrays]:
        """Each column as one array and, for those that were lists, each row's shape."""
        values, shapes = {}, {}
        for key, column in self.columns.items():
            if isinstance(column, np.ndarray):
                values[key] = np.ascontiguousarray(column)
            elif rows := [row for row in column if row is not None]:
                values[key] = np.concatenate([row.ravel() for row in rows])
                shapes[key] = np.full((len(column), max(1, *(row.ndim for row in rows))), _NO_AXIS, np.int32)
                for shape, row in zip(shapes[key], column, strict=True):
                    shape[: 1 if row is None else row.ndim] = _MISSING if row is None else row.shape
        return values, shapes

    @classmethod
    def unflatten(cls, values: Arrays, shapes: Arrays) -> Self:
        columns = {
            key: _unflatten(flat, shapes[key]) if key in shapes else flat for key, flat in values.items()
        }
        lengths = set(map(len, columns.values()))
        if len(lengths) > 1:
            raise ValueError("its columns differ in length")
        return cls(columns, max(lengths, default=0))


def _column(rows: list[NDArray[Any] | None]) -> Column:
    shapes = {None if row is None else row.shape for row in rows}
    return np.array(rows) if len(shapes) == 1 and None not in shapes else rows


def _unflatten(flat: NDArray[Any], shapes: NDArray[Any]) -> Column:
    ends = np.where(shapes == _NO_AXIS, 1, shapes).clip(0).prod(axis=1).cumsum().tolist()
    sizes = ([size for size in shape if size != _NO_AXIS] for shape in shapes.tolist())
    if (shapes == shapes[0]).all():
        return flat.reshape(len(shapes), *next(sizes))
    spans = zip([0, *ends], ends, sizes, strict=False)
    return [None if _MISSING in shape else flat[start:end].reshape(shape) for start, end, shape in spans]
