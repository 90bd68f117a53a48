"""Turns arguments into the exact types that the extension takes. The extension checks their values."""

import numbers
import sys
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkengine.errors import ArgumentError

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
T = TypeVar("T")
Scalar = TypeVar("Scalar", bound=np.generic)

_WHOLE, _REAL = (int, np.integer), (float, int, numbers.Real)


def real_array(name: str, value: ArrayLike, *axes: int) -> NDArray[Any]:
    """`value` as an array of integers or floats, with one of these numbers of axes."""
    try:
        result = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be an array of real numbers: {error}") from error
    if result.dtype.kind not in "fiu":
        raise ArgumentError(f"{name} must be an array of real numbers, not of {result.dtype}")
    if result.ndim not in axes:
        expected = " or ".join(f"{count}-D" for count in axes)
        raise ArgumentError(f"{name} must be {expected}, not of shape {result.shape}")
    return result


def contiguous(name: str, value: ArrayLike, axes: int, dtype: type[Scalar]) -> NDArray[Scalar]:
    """`value` as an aligned, row-major array of `dtype`, copied only if it is not one."""
    result = real_array(name, value, axes)
    if result.dtype == dtype and (flags := result.flags).c_contiguous and flags.aligned:
        return result
    # What overflows becomes infinite, and the extension refuses it by name.
    with np.errstate(over="ignore"):
        return np.array(result, dtype=dtype, order="C")


def vector(name: str, value: ArrayLike) -> Floats:
    return contiguous(name, value, 1, np.float32)


def matrix(name: str, value: ArrayLike) -> Floats:
    return contiguous(name, value, 2, np.float32)


def whole(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, _WHOLE) or not 0 <= int(value) <= sys.maxsize:
        raise ArgumentError(f"{name} must be a whole number from 0 to {sys.maxsize}, not {value!r}")
    return int(value)


def real(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, _REAL):
        raise ArgumentError(f"{name} must be a number, not {value!r}")
    try:
        return float(value)
    except OverflowError as error:
        raise ArgumentError(f"{name} is too large") from error


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise ArgumentError(f"{name} must be a {kind.__name__}, not a {type(value).__name__}")
    return value


def stop(iterations: int, tolerance: float) -> tuple[int, float]:
    return whole("iterations", iterations), real("tolerance", tolerance)


def frozen(array: NDArray[Scalar]) -> NDArray[Scalar]:
    array.flags.writeable = False
    return array
