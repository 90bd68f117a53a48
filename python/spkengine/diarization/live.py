"""Labelling a conversation while it goes on."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from spkengine.arrays import TICK, TICKS_PER_SECOND, Scores
from spkengine.audio import Audio
from spkengine.diarization.naming import LONGEST_PAUSE, Naming
from spkengine.diarization.rolling import STEP, Rolling
from spkengine.frontend.segments import LEAST_SECONDS, Segment
from spkengine.results import Turn

WINDOW = 120
"""The ticks that each look scores."""

_FIRST_LOOK = 60  # Ticks of speech before a turn's first decision.
_SWITCH_COST = 1.0  # How far another's scores must add up above the speaker's, for a change.
_SLACK = 0.4  # So short a window scores lower than a turn, which is what the threshold is for.


@dataclass
class _Mean:
    total: float = 0
    count: int = 0

    def add(self, value: float) -> None:
        self.total += value
        self.count += 1

    @property
    def value(self) -> float:
        return self.total / self.count


@dataclass
class _Open:
    """The turn in progress, in ticks."""

    start: int
    end: int
    name: str | None
    score: _Mean = field(default_factory=_Mean)

    def turn(self) -> Turn:
        start, end = self.start / TICKS_PER_SECOND, self.end / TICKS_PER_SECOND
        return Turn(
            start=start, end=end, name=self.name, score=self.score.value if self.score.count else None
        )


class Conversation:
    """Feed it chunks of any size. The result does not depend on how the audio was cut into them."""

    def __init__(self, naming: Callable[[], Naming], channel: int | None = None) -> None:
        """Use `Engine.listen`."""
        self._naming = naming
        self._rolling = Rolling(naming().model.extractor.gate, channel)
        self._finished: list[Turn] = []
        self._open: _Open | None = None
        self._began: int | None = None  # Where the speech since the last long pause began,
        self._heard = 0  # and where it has come to.
        self._leads: Scores = np.zeros(0)
        self._levels: dict[str, _Mean] = defaultdict(_Mean)

    @property
    def seconds(self) -> float:
        """How much audio has been heard."""
        return self._rolling.seconds

    @property
    def current(self) -> Turn | None:
        """The turn in progress; none while nobody speaks."""
        return self._open.turn() if self._open else None

    @property
    def turns(self) -> list[Turn]:
        """All so far, with the one in progress."""
        return [*self._finished, *filter(None, [self.current])]

    def feed(self, chunk: Audio) -> list[Turn]:
        """Hear more, and return the turns that have thereby ended."""
        return self._follow(self._rolling.steps(chunk))

    def finish(self) -> list[Turn]:
        """End the turn in progress, and return those not returned before."""
        count = len(self._finished)
        self._follow(self._rolling.last_steps())
        self._pause()
        return self._finished[count:]

    def _follow(self, steps: Iterator[None]) -> list[Turn]:
        count = len(self._finished)
        for _ in steps:
            self._step()
        return self._finished[count:]

    def _step(self) -> None:
        now, speech = self._rolling.now, self._rolling.speech
        spoken = now - len(speech) + np.flatnonzero(speech)
        new = spoken[spoken >= self._heard]
        if (new[0] if len(new) else now) - self._heard > LONGEST_PAUSE:
            self._pause()
        if not len(new):
            return
        if self._began is None:
            self._began = int(new[0])
        self._heard = int(new[-1]) + 1
        if self._open:
            self._open.end = self._heard
        window = spoken[spoken >= self._began][-WINDOW:]
        if len(window) >= _FIRST_LOOK:
            self._look(window)

    def _look(self, window: np.ndarray[tuple[int, ...], np.dtype[np.intp]]) -> None:
        """Score the speech in these ticks, and change the speaker once the evidence has added up."""
        first = int(window[0]) - self._rolling.now + len(self._rolling.speech)
        segment = Segment.around(self._rolling.samples[first * TICK :], self._rolling.speech[first:])
        naming = self._naming()
        if not len(naming.ready) or (probe := naming.model.probe([segment])).seconds < LEAST_SECONDS:
            self._open = self._open or _Open(self._began or 0, self._heard, None)
            return
        scores = naming.gallery.scores(probe)[0, naming.ready]
        held = naming.state(self._open.name) if self._open else None
        levels = {
            state: mean.value
            for name, mean in self._levels.items()
            if (state := naming.state(name)) is not None
        }
        evidence = naming.against_levels(naming.evidence(scores[None], _SLACK), levels)[0]
        if held is None:
            self._change(
                naming.name(int(evidence.argmax())), self._open.end if self._open else self._began or 0
            )
        else:
            leads = self._leads if len(self._leads) == len(evidence) else 0
            self._leads = np.maximum(leads + evidence - evidence[held], 0)
            if self._leads.max() > _SWITCH_COST:
                # The newcomer has filled half of the window by the time that they lead.
                self._change(
                    naming.name(int(self._leads.argmax())), int(window[max(len(window) // 2 - STEP, 0)])
                )
        if self._open:
            self._open.score.add(float(scores.max()))
            if self._open.name and held == naming.state(self._open.name) == scores.argmax():
                self._levels[self._open.name].add(float(scores.max()))

    def _change(self, name: str | None, at: int) -> None:
        if self._open:
            at = self._open.end = max(at, self._open.start)
            if at - self._open.start > 2 * STEP:
                self._finished.append(self._open.turn())
            else:
                at = self._open.start  # It was only a first guess at the newcomer.
        self._open, self._leads = _Open(at, self._heard, name), np.zeros(0)

    def _pause(self) -> None:
        if self._open:
            self._finished.append(self._open.turn())
        elif self._began is not None and self._heard - self._began >= STEP:
            self._finished.append(_Open(self._began, self._heard, None).turn())
        self._open = self._began = None
