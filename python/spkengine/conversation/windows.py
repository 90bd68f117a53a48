"""Scores for overlapping windows of speech, with each frame's work done once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkengine.arrays import Frames, Scores, Spans
from spkengine.jobs import checkpoint
from spkengine.model.lineup import Lineup
from spkengine.model.scorer import Gallery, Scorer
from spkengine.pipeline.bands import Band
from spkengine.plugin import checked

_BATCH_SECONDS = 40


@dataclass(frozen=True)
class Track:
    """The frames in which somebody speaks, and the tick of each."""

    frames: Frames
    ticks: NDArray[np.intp]

    def spans(self, windows: Spans) -> Spans:
        """From ticks to frames."""
        return np.searchsorted(self.ticks, windows)


def score_windows(lineup: Lineup, tracks: dict[Band, Track], windows: Spans, snr_db: float) -> Scores:
    """(windows, speakers) for windows in ticks, in order of start. Each must have frames in every track."""
    shift = lineup.recognizer.listener.shift_ms / 1_000
    columns = []
    for band, gallery in lineup.galleries.items():
        scorer, track = lineup.recognizer.scorer(band), tracks[band]
        rows = []
        for spans in _batches(track.spans(windows), round(_BATCH_SECONDS / shift)):
            checkpoint()
            frames, seconds = track.frames[spans[0, 0] : spans[:, 1].max()], np.diff(spans)[:, 0] * shift
            rows.append(_score(scorer, gallery, frames, spans - spans[0, 0], seconds.tolist(), snr_db))
        columns.append(np.vstack(rows))
    return np.hstack(columns)


def _batches(spans: Spans, most_frames: int) -> Iterator[Spans]:
    first = 0
    while first < len(spans):
        beyond = np.flatnonzero(spans[first:, 1] > spans[first, 0] + most_frames)
        count = max(int(beyond[0]), 1) if len(beyond) else len(spans)
        yield spans[first : first + count]
        first += count


def _score(
    scorer: Scorer, gallery: Gallery, frames: Frames, spans: Spans, seconds: list[float], snr_db: float
) -> Scores:
    backend, levels = scorer.backend, [snr_db] * len(spans)
    if not backend.frame_mean:
        prepared = checked.call(backend, backend.prepare_windows, frames, spans)
        return scorer.score(scorer.probes(prepared, seconds, levels), gallery)

    edges = np.unique(spans)
    blocks = checked.call(backend, backend.prepare, np.split(frames, edges[1:-1]))
    first, last = np.searchsorted(edges, spans).T

    def averaged(scores: Any) -> Any:
        totals = np.cumsum(np.vstack([0 * scores[:1], scores * np.diff(edges)[:, None]]), axis=0)
        return (totals[last] - totals[first]) / np.diff(spans)

    cohort = scorer.cohort_scores(blocks, len(edges) - 1)
    windows = scorer.probes(None, seconds, levels, None if cohort is None else averaged(cohort))
    raw = scorer.raw(scorer.probes(blocks, np.diff(edges).tolist(), [0] * (len(edges) - 1), cohort), gallery)
    return scorer.finish(averaged(raw), windows.traits, gallery.traits)
