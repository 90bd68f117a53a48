"""Listening to only some stretches of a recording."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.errors import ArgumentError
from spkengine.results import Turn

Span = Turn | tuple[float, float | None] | Sequence[float]
"""A turn, or a start and an end in seconds. An end of `None` is the recording's."""


def checked_spans(spans: Iterable[Span]) -> list[tuple[float, float]]:
    try:
        pairs = [(span.start, span.end) if isinstance(span, Turn) else span for span in spans]
        times = [(float(start), math.inf if end is None else float(end)) for start, end in pairs]
    except (TypeError, ValueError):
        raise ArgumentError("spans is a list of turns, or of (start, end) pairs in seconds") from None
    if not times:
        raise ArgumentError("spans is empty: it names no part of the recording")
    for start, end in times:
        if not 0 <= start < end:
            raise ArgumentError(
                f"a span must start at 0 or later and end after that, unlike {start:g} to {end:g} s"
            )
    return times


def within(blocks: Iterable[Samples], spans: Sequence[tuple[float, float]]) -> Iterator[Samples]:
    """`blocks` with silence outside `spans`, so that times stay as they are, and only as far as the last."""
    edges, first = np.array(spans) * SAMPLE_RATE, 0
    for block in blocks:
        kept = np.zeros_like(block)
        for start, end in (edges - first).clip(0, len(block)).astype(np.intp).tolist():
            kept[start:end] = block[start:end]
        yield kept
        if (first := first + len(block)) >= edges.max():
            return
