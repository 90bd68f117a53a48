"""An attribute that is worked out on first use, for objects that each thread makes for itself."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")


class lazy(Generic[T]):
    """`functools.cached_property` without its lock, which in Python 3.11 lets only one instance compute at a time."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:  # Asked of the class, as `help` does.
            return cast(T, self)
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
