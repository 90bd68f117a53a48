"""A pass over the training speakers that can run on many threads, or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol, TypeVar, runtime_checkable

from spkengine.plugin.contracts import TrainingSet, TrainingSpeaker

T = TypeVar("T")
R = TypeVar("R")

_BATCH_SPEAKERS = 32


@runtime_checkable
class _Spread(Protocol):
    def map_batches(self, work: Callable[[Sequence[TrainingSpeaker]], R]) -> Iterator[R]: ...


def map_batches(work: Callable[[Sequence[TrainingSpeaker]], R], speakers: TrainingSet) -> Iterator[R]:
    """What `work` gives for each batch of 32 speakers, in order: statistics, for the backend to add up.

    It runs wherever the training does, several at once. So it must change nothing, and it and its results
    must pickle.
    """
    return speakers.map_batches(work) if isinstance(speakers, _Spread) else map(work, batches(speakers))


def batches(speakers: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(speakers)
    while batch := list(islice(remaining, _BATCH_SPEAKERS)):
        yield batch
