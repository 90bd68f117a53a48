"""Labelling a whole recording, a few minutes at a time.

Short windows are scored and smoothed into turns, each change is moved to where the sound changes, and then
each turn is named by the score of all its speech, which is far surer than that of any window.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.arrays import TICK, TICKS_PER_SECOND, Frames, Mask, Samples, Scores, Spans
from spkengine.conversation import boundaries
from spkengine.conversation.cast import LEAST_TICKS, LONGEST_PAUSE, Cast
from spkengine.conversation.windows import Track, score_windows
from spkengine.pipeline.bands import Band
from spkengine.pipeline.listener import Listener
from spkengine.pipeline.pieces import Piece, band_of, cut, mean_over
from spkengine.plugin import checked
from spkengine.results import Turn

Ticks = NDArray[np.intp]

HOP = 50
"""Ticks of speech between windows, each of which spans three hops."""

_CHAPTER = 180 * TICKS_PER_SECOND
_SWITCH_COST = 1.5
_SLACK = 0.7  # A window scores lower than its turn, which is what the threshold is for.
_REACH = 70  # Ticks of speech over which a change is looked for, on either side.
_JUDGED = 10 * TICKS_PER_SECOND  # The most speech that names a turn.


def label(blocks: Iterable[Samples], cast: Callable[[Band], Cast]) -> Iterator[Turn]:
    listener, last = cast("wide").lineup.recognizer.listener, None
    for start, pieces in _chapters(blocks, listener):
        for turn in _Chapter(pieces, cast(band_of(pieces))).turns(start):
            if last and last.name == turn.name and turn.start - last.end <= LONGEST_PAUSE / TICKS_PER_SECOND:
                last = _joined(last, turn)
                continue
            if last:
                yield last
            last = turn
    if last:
        yield last


def _joined(first: Turn, second: Turn) -> Turn:
    scored = [(turn.score, turn.seconds) for turn in (first, second) if turn.score is not None]
    score = sum(score * seconds for score, seconds in scored) / sum(s for _, s in scored) if scored else None
    return Turn(start=first.start, end=second.end, name=first.name, score=score)


def _chapters(blocks: Iterable[Samples], listener: Listener) -> Iterator[tuple[int, list[Piece]]]:
    """Runs of pieces with all their pauses, and the tick at which each run starts."""
    start = length = 0
    pieces: list[Piece] = []
    for samples in cut(blocks):
        if length >= _CHAPTER:
            yield start, pieces
            start, length, pieces = start + length, 0, []
        pieces.append(Piece.whole(samples, checked.detect(listener.gate, samples)))
        length += len(samples) // TICK
    if pieces:
        yield start, pieces


@dataclass
class _Chapter:
    pieces: list[Piece]
    cast: Cast

    def turns(self, start: int) -> Iterator[Turn]:
        spoken = np.flatnonzero(np.concatenate([piece.speech for piece in self.pieces]))
        runs = np.split(spoken, np.flatnonzero(np.diff(spoken) > LONGEST_PAUSE) + 1)
        parts = [run for run in runs if len(run) >= LEAST_TICKS]
        names: list[tuple[str | None, float | None]] = [(None, None)] * len(parts)
        if parts and len(self.cast.ready):
            self._listen()
            parts = self._divide(parts)
            names = self._name(parts)
        ends = [int(part[-1]) + 1 for part in parts]
        starts = [int(part[0]) for part in parts]
        for index in range(1, len(parts)):
            if (
                starts[index] - ends[index - 1] <= LONGEST_PAUSE // 2
            ):  # A breath between two turns is shared out.
                ends[index - 1] = starts[index] = (ends[index - 1] + starts[index]) // 2
        for first, end, (name, score) in zip(starts, ends, names, strict=True):
            yield Turn(
                start=(start + first) / TICKS_PER_SECOND,
                end=(start + end) / TICKS_PER_SECOND,
                name=name,
                score=score,
            )

    def _listen(self) -> None:
        listener = self.cast.lineup.recognizer.listener
        masks = [listener.refine(piece.samples, piece.speech) for piece in self.pieces]
        self._tracks = {
            band: self._track(masks, partial(listener.frames, band=band), listener.ticks)
            for band in self.cast.lineup.galleries
        }
        self._sound = self._track(
            masks, boundaries.cepstra, lambda count: np.arange(count) * boundaries.SHIFT_TICKS + 1
        )
        self._snr_db = mean_over(self.pieces, lambda piece: piece.snr_db)

    def _track(
        self, masks: list[Mask], describe: Callable[[Samples], Frames], place: Callable[[int], Ticks]
    ) -> Track:
        frames, ticks, start = [], [], 0
        for piece, mask in zip(self.pieces, masks, strict=True):
            if mask.any() and len(rows := describe(piece.samples)):
                at = place(len(rows)).clip(max=len(mask) - 1)
                frames.append(rows[mask[at]])
                ticks.append(start + at[mask[at]])
            start += len(mask)
        return Track(
            np.concatenate(frames or [np.zeros((0, 0), np.float32)]),
            np.concatenate([np.zeros(0, np.intp), *ticks]),
        )

    def _score(self, windows: Spans) -> tuple[Scores, Mask]:
        """(windows, ready), and which windows had the frames to be scored; the others score 0."""
        scored = np.all([np.diff(track.spans(windows))[:, 0] >= 5 for track in self._tracks.values()], axis=0)
        scores = np.zeros((len(windows), len(self.cast.ready)), np.float32)
        if scored.any():
            scores[scored] = score_windows(self.cast.lineup, self._tracks, windows[scored], self._snr_db)[
                :, self.cast.ready
            ]
        return scores, scored

    def _divide(self, runs: list[Ticks]) -> list[Ticks]:
        """Split runs of speech where the speaker changes."""
        edges = [np.linspace(0, len(run), max(round(len(run) / HOP), 1) + 1).astype(np.intp) for run in runs]
        windows = []
        for run, at in zip(runs, edges, strict=True):
            ticks, hops = np.append(run, run[-1] + 1)[at], np.arange(len(at) - 1)
            windows.append(
                np.column_stack([ticks.take(hops - 1, mode="clip"), ticks.take(hops + 2, mode="clip")])
            )
        scores, scored = self._score(np.vstack(windows))
        evidence = self.cast.evidence(scores, _SLACK) * scored[:, None]
        splits = np.cumsum(list(map(len, windows)))[:-1]

        def paths(evidence: Scores) -> list[NDArray[np.int64]]:
            return [kernels.best_path(own, switch_cost=_SWITCH_COST) for own in np.split(evidence, splits)]

        evidence = self._against_levels(evidence, np.concatenate(paths(evidence)), scored)
        parts = []
        for run, at, path in zip(runs, edges, paths(evidence), strict=True):
            parts += np.split(run, self._sharpened(run, at[np.flatnonzero(np.diff(path)) + 1].tolist()))
        return parts

    def _against_levels(self, evidence: Scores, states: NDArray[np.integer], weights: NDArray[Any]) -> Scores:
        """By a first guess at each row's state. High scores count more, since the low ones may be a stranger's."""
        levels = {}
        for state in np.unique(states[(states < len(self.cast.ready)) & (weights > 0)]).tolist():
            own = evidence[states == state, state]
            levels[state] = float(np.average(own, weights=weights[states == state] * np.maximum(own, 0.1)))
        return self.cast.against_levels(evidence, levels)

    def _sharpened(self, run: Ticks, changes: list[int]) -> list[int]:
        """Move each change, a place in `run`, to where the sound changes."""
        places, ticks = [0, *changes, len(run)], np.append(run, run[-1] + 1)
        for index in range(1, len(places) - 1):
            before, change, after = places[index - 1 : index + 2]
            low, high = (
                change - min(_REACH, (change - before) // 2),
                change + min(_REACH, (after - change) // 2),
            )
            cuts = self._sound.spans(
                ticks[[max(before, low - _JUDGED), low, high, min(after, high + _JUDGED)]]
            )
            sides = [self._sound.frames[first:stop] for first, stop in pairwise(cuts)]
            if min(map(len, sides)) >= 10:
                frame = min(cuts[1] + boundaries.change_point(*sides), cuts[2] - 1)
                places[index] = int(np.searchsorted(run, self._sound.ticks[frame]))
        return places[1:-1]

    def _name(self, parts: list[Ticks]) -> list[tuple[str | None, float | None]]:
        middles = [part[max(len(part) - _JUDGED, 0) // 2 :][:_JUDGED] for part in parts]
        scores, scored = self._score(np.array([(middle[0], middle[-1] + 1) for middle in middles]))
        evidence = self.cast.evidence(scores)
        lengths = np.array(list(map(len, parts))) * scored
        states = self._against_levels(evidence, evidence.argmax(axis=1), lengths).argmax(axis=1)
        for index in range(1, len(parts) - 1):
            # Windows that straddle a change sound like neither person, and can leave a sliver to nobody.
            sides, joined = (
                states[[index - 1, index + 1]],
                parts[index + 1][0] - parts[index - 1][-1] <= 3 * HOP,
            )
            if joined and sides[0] != sides[1] and sides.max() < len(self.cast.ready) <= states[index]:
                states[index] = sides[scores[index, sides].argmax()]
        return [
            (self.cast.name(state), float(row.max())) if heard else (None, None)
            for state, row, heard in zip(states, scores, scored, strict=True)
        ]
