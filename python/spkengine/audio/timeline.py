"""Decoded frames at the times that their container gives them, with silence between."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

import av

Stamped = tuple[av.AudioFrame, float | None, float]
"""A frame, its time if that can be trusted, and about how many seconds before it did not decode."""

_JITTER = 0.05  # Timestamps are rounded, or taken from a clock as the sound arrives.
_JITTER_AFTER_LOSS = 0.004
_PRIMING = 0.15  # The most that a decoder swallows before its first frame.
_RESTART = 0.5  # A smaller step back is made up for at the next gap, so that jitter does not add up.
_AHEAD_SECONDS, _AHEAD_FRAMES = 1, 100
# A longer jump is a clock that was reset. The second bound keeps a few bytes from becoming hours of work.
_LONGEST_GAP, _SILENCE_PER_SOUND = 1_800, 60


class Timeline:
    """No sound is ever dropped: after a step back, or a jump too long to be a pause, it simply goes on.

    `origin` is the time at which the file starts to play and `start` that of this track, where they are known.
    """

    def __init__(self, origin: float | None, start: float | None, *, live: bool) -> None:
        self._origin, self._start, self._live = origin, start, live
        self._silent = 0.0
        self.heard = 0.0
        """Seconds of sound."""
        self.gaps = 0.0
        """Seconds of silence that were put in since the track's start."""
        self.skipped = 0.0
        """Seconds of jumps that were too long for that."""
        self.broken = 0.0
        """Seconds of the gaps that follow a bad packet."""
        self.late = 0.0
        """Seconds by which the track begins after `start`, which FFmpeg may only have guessed."""

    def follow(self, frames: Iterator[Stamped]) -> Iterator[av.AudioFrame | float]:
        """The frames, and before some the seconds of silence."""
        ahead: deque[Stamped] = deque()
        due, heard = None, 0.0
        while item := ahead.popleft() if ahead else next(frames, None):
            frame, time, lost = item
            seconds = frame.samples / (frame.sample_rate or 1)
            if due is None:
                due = frame.time or 0.0
                self.late = 0 if lost else max(due - (self._start or 0), 0)
                if lead := self._lead(frame.time, lost):
                    yield lead
            elif lost or (time is not None and not -_RESTART < time - due <= _JITTER):
                jump, jitter = lost if time is None else time - due, _JITTER_AFTER_LOSS if lost else _JITTER
                stray = time is not None and self._comes_back(due + seconds, jitter, ahead, frames)
                if not stray and not -_RESTART < jump <= jitter:
                    due += jump
                    if jump > 0 and self._allow(jump, heard):
                        self.gaps += jump
                        self.broken += jump if lost else 0
                        yield jump
            due += seconds
            self.heard = heard = heard + seconds
            yield frame

    def _lead(self, time: float | None, lost: float) -> float:
        """The silence before the first frame."""
        if time is None or self._origin is None or self._start is None:
            lead, own = (lost, lost) if lost > _PRIMING else (0.0, 0.0)
        elif self._start - self._origin > _JITTER or time - self._origin > _PRIMING:
            lead, own = time - self._origin, time - self._start if lost else 0.0
        else:
            return 0
        if lead <= 0 or not self._allow(lead, 0):
            return 0
        self.gaps += own
        return lead

    def _allow(self, silence: float, heard: float) -> bool:
        if silence > min(_LONGEST_GAP, _LONGEST_GAP + _SILENCE_PER_SOUND * heard - self._silent):
            self.skipped += silence
            return False
        self._silent += silence
        return True

    def _comes_back(
        self, due: float, jitter: float, ahead: deque[Stamped], frames: Iterator[Stamped]
    ) -> bool:
        """Whether the next frames go on as if there had been no jump, which was then only a wrong timestamp."""
        if self._live:
            return False
        known, until = len(ahead), due + _AHEAD_SECONDS
        for count, item in enumerate(chain(tuple(ahead), frames)):
            if count >= known:
                ahead.append(item)
            frame, time, _ = item
            if time is not None and -_RESTART < time - due <= jitter:
                return True
            due += frame.samples / (frame.sample_rate or 1)
            if due > until or count >= _AHEAD_FRAMES:
                break
        return False
