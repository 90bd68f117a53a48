"""Labelling a whole recording, a few minutes at a time.

Short windows are scored and smoothed into turns, each change is moved to where the sound changes, and then
each turn is named by the score of all its speech, which is far surer than that of any window.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICK, TICKS_PER_SECOND, Mask, Samples, Scores, Spans, Ticks
from spkengine.audio import Audio, AudioInput, blocks
from spkengine.diarization import boundaries
from spkengine.diarization.naming import LEAST_TICKS, LONGEST_PAUSE, Naming
from spkengine.frontend.features import Extractor, Track
from spkengine.frontend.segments import Segment, cut
from spkengine.jobs import Progress, checkpoint
from spkengine.plugin import checked
from spkengine.results import Turn

HOP = 50
"""Ticks of speech between windows, each of which spans three hops."""

_CHUNK = 180 * TICKS_PER_SECOND
_BATCH = 40 * TICKS_PER_SECOND  # Windows that start within this are scored together.
_SWITCH_COST = 1.5
_SLACK = 0.7  # A window scores lower than its turn, which is what the threshold is for.
_REACH = 70  # Ticks of speech over which a change is looked for, on either side.
_JUDGED = 10 * TICKS_PER_SECOND  # The most speech that names a turn.


def label(
    audio: AudioInput, channel: int | None, naming: Callable[[], Naming], progress: Progress | None
) -> Iterator[Turn]:
    extractor, last = naming().model.extractor, None
    for start, segments in _chunks(_counted(audio, channel, progress), extractor):
        for turn in _Chunk(segments, naming()).turns(start):
            if last and last.name == turn.name and turn.start - last.end <= LONGEST_PAUSE / TICKS_PER_SECOND:
                last = _joined(last, turn)
                continue
            if last:
                yield last
            last = turn
    if last:
        yield last


def _counted(audio: AudioInput, channel: int | None, progress: Progress | None) -> Iterator[Samples]:
    heard, total = 0, round(audio.seconds) if isinstance(audio, Audio) else 0
    for block in blocks(audio, channel=channel):
        heard += len(block)
        if progress:
            progress("Labelling", heard // SAMPLE_RATE, total)
        yield block


def _joined(first: Turn, second: Turn) -> Turn:
    scored = [(turn.score, turn.seconds) for turn in (first, second) if turn.score is not None]
    score = sum(score * seconds for score, seconds in scored) / sum(s for _, s in scored) if scored else None
    return Turn(start=first.start, end=second.end, name=first.name, score=score)


def _chunks(blocks: Iterable[Samples], extractor: Extractor) -> Iterator[tuple[int, list[Segment]]]:
    """Runs of segments with all their pauses, and the tick at which each run starts."""
    start = length = 0
    segments: list[Segment] = []
    for samples in cut(blocks):
        if length >= _CHUNK:
            yield start, segments
            start, length, segments = start + length, 0, []
        segments.append(Segment.whole(samples, checked.detect(extractor.gate, samples)))
        length += len(samples) // TICK
    if segments:
        yield start, segments


@dataclass
class _Chunk:
    segments: list[Segment]
    naming: Naming

    def turns(self, start: int) -> Iterator[Turn]:
        spoken = np.flatnonzero(np.concatenate([segment.speech for segment in self.segments]))
        runs = np.split(spoken, np.flatnonzero(np.diff(spoken) > LONGEST_PAUSE) + 1)
        parts = [run for run in runs if len(run) >= LEAST_TICKS]
        names: list[tuple[str | None, float | None]] = [(None, None)] * len(parts)
        if parts and len(self.naming.ready):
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
        self._track = Track(self.segments, self.naming.model.extractor)
        self._cepstra, self._ticks = self._track.frames(boundaries.cepstra, boundaries.ticks)

    def _score(self, windows: Spans) -> tuple[Scores, Mask]:
        """(windows, ready), and which windows had the frames to be scored; the others score 0."""
        scored = np.diff(self._ticks.searchsorted(windows))[:, 0] >= 5
        scores, rows = np.zeros((len(windows), len(self.naming.ready)), np.float32), np.flatnonzero(scored)
        for batch in (
            np.split(rows, np.flatnonzero(np.diff(windows[rows, 0] // _BATCH)) + 1) if len(rows) else ()
        ):
            checkpoint()
            probe = self.naming.model.windows(self._track, windows[batch])
            scores[batch] = self.naming.gallery.scores(probe)[:, self.naming.ready]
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
        evidence = self.naming.evidence(scores, _SLACK) * scored[:, None]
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
        for state in np.unique(states[(states < len(self.naming.ready)) & (weights > 0)]).tolist():
            own = evidence[states == state, state]
            levels[state] = float(np.average(own, weights=weights[states == state] * np.maximum(own, 0.1)))
        return self.naming.against_levels(evidence, levels)

    def _sharpened(self, run: Ticks, changes: list[int]) -> list[int]:
        """Move each change, a place in `run`, to where the sound changes."""
        places, ticks = [0, *changes, len(run)], np.append(run, run[-1] + 1)
        for index in range(1, len(places) - 1):
            before, change, after = places[index - 1 : index + 2]
            low, high = (
                change - min(_REACH, (change - before) // 2),
                change + min(_REACH, (after - change) // 2),
            )
            cuts = self._ticks.searchsorted(
                ticks[[max(before, low - _JUDGED), low, high, min(after, high + _JUDGED)]]
            )
            sides = [self._cepstra[first:stop] for first, stop in pairwise(cuts)]
            if min(map(len, sides)) >= 10:
                frame = min(cuts[1] + boundaries.change_point(*sides), cuts[2] - 1)
                places[index] = int(np.searchsorted(run, self._ticks[frame]))
        return places[1:-1]

    def _name(self, parts: list[Ticks]) -> list[tuple[str | None, float | None]]:
        middles = [part[max(len(part) - _JUDGED, 0) // 2 :][:_JUDGED] for part in parts]
        scores, scored = self._score(np.array([(middle[0], middle[-1] + 1) for middle in middles]))
        evidence = self.naming.evidence(scores)
        lengths = np.array(list(map(len, parts))) * scored
        states = self._against_levels(evidence, evidence.argmax(axis=1), lengths).argmax(axis=1)
        for index in range(1, len(parts) - 1):
            # Windows that straddle a change sound like neither person, and can leave a sliver to nobody.
            sides, joined = (
                states[[index - 1, index + 1]],
                parts[index + 1][0] - parts[index - 1][-1] <= 3 * HOP,
            )
            if joined and sides[0] != sides[1] and sides.max() < len(self.naming.ready) <= states[index]:
                states[index] = sides[scores[index, sides].argmax()]
        return [
            (self.naming.name(state), float(row.max())) if heard else (None, None)
            for state, row, heard in zip(states, scores, scored, strict=True)
        ]
