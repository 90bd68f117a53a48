"""Labelling a conversation while it goes on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from spkengine.arrays import TICK, TICKS_PER_SECOND, Ticks
from spkengine.audio import Audio
from spkengine.diarization.naming import Name, Naming, stranger
from spkengine.diarization.recording import LONGEST_PAUSE
from spkengine.diarization.rolling import STEP, Rolling
from spkengine.diarization.windows import beyond_chance, built_in, likeness, survey
from spkengine.frontend.segments import Segment, speech_seconds
from spkengine.plugin import Vectors, unit
from spkengine.results import Turn

WINDOW = 100
"""The ticks of speech that each look hears."""

_FIRST_LOOK = 60  # Ticks of speech before a turn is shown.
_SAME_COSINE, _SWITCH_COST = 0.34, 0.15  # Looks less like the speaker add up, until they show a change.
_SETTLED = 160  # Ticks of speech after which a turn is taken for real, and that before it has ended.
_SETTLED_AS_NEW = 500  # A new voice may yet turn out to be the one before.
_AS_IF_SECONDS = 5.5, 8
_LEAST_NEW_SECONDS = 2  # A shorter turn is the nearest voice's.
_SAMPLE_SECONDS, _RENAMING_GROWTH = 20, 1.5


@dataclass(eq=False)
class _Voice:
    """The sum of its windows, the speech that it is named by, and how much of that there was when it last was."""

    total: Vectors
    seconds: float = 0
    speech: list[Segment] = field(default_factory=list)
    name: Name = field(default_factory=Name)
    named_at: tuple[Naming | None, float] = None, 0
    label: str | None = None


@dataclass(eq=False)
class _Turn:
    """In ticks. `own` is what this turn alone says of its speaker, and `voice` who that is taken to be."""

    start: int
    end: int
    own: _Voice
    voice: _Voice
    spoken: int = 0
    sampled: int = 0


class Conversation:
    """Feed it chunks of any size. The result does not depend on how the audio was cut into them."""

    def __init__(self, naming: Callable[[], Naming], channel: int | None = None) -> None:
        self._naming = naming
        self._rolling = Rolling(naming().model.extractor.gate, channel)
        self._voices: list[_Voice] = []
        self._finished: list[Turn] = []
        self._before: Turn | None = None  # It waits to see whether the change after it was real.
        self._open: _Turn | None = None
        self._began: int | None = None  # Where the speech of the turn in progress began,
        self._heard = 0  # and where it has come to.
        self._doubt, self._doubted = 0.0, list[Vectors]()

    @property
    def seconds(self) -> float:
        """How much audio has been heard."""
        return self._rolling.seconds

    @property
    def current(self) -> Turn | None:
        """The turn in progress; none while nobody speaks. Who it is may still change."""
        if not self._open:
            return None
        turn = self._as_turn(self._open)
        return _continued(self._before, turn) or turn

    @property
    def turns(self) -> list[Turn]:
        """All so far, with the one in progress."""
        current = self.current
        waiting = (
            self._before if self._before and not (current and current.start == self._before.start) else None
        )
        return [*self._finished, *filter(None, [waiting, current])]

    def feed(self, chunk: Audio) -> list[Turn]:
        """Hear more, and return the turns that have thereby ended."""
        return self._follow(self._rolling.steps(chunk))

    def finish(self) -> list[Turn]:
        """End the turn in progress, and return those not returned before."""
        known = len(self._finished)
        self._follow(self._rolling.last_steps())
        self._pause()
        return self._finished[known:]

    def _follow(self, steps: Iterator[None]) -> list[Turn]:
        known = len(self._finished)
        for _ in steps:
            self._step()
        return self._finished[known:]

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
            self._open.end, self._open.spoken = self._heard, self._open.spoken + len(new)
        if len(spoken := spoken[spoken >= self._began]) >= _FIRST_LOOK:
            self._look(spoken)

    def _look(self, spoken: Ticks) -> None:
        """`spoken` are the ticks of the turn in progress that are still held."""
        if (vector := self._vector(spoken[-WINDOW:])) is None:
            return
        if turn := self._open:
            reference = turn.own.total + (turn.voice.total if turn.voice is not turn.own else 0)
            self._doubt = max(self._doubt + _SAME_COSINE - float(vector @ unit(reference)), 0)
            if self._doubt > _SWITCH_COST and turn.spoken > WINDOW:
                # The newcomer has filled most of the window by the time that it is so unlike the speaker.
                spoken = spoken[
                    -min(3 * WINDOW // 4 + STEP * len(self._doubted), len(spoken), turn.spoken - STEP) :
                ]
                self._began = turn.end = int(spoken[0])
                self._close()
                vector = self._vector(spoken) if len(spoken) < WINDOW else vector
            elif self._doubt:
                self._doubted.append(vector)
                return
        if vector is None:
            return
        if not self._open:
            own = _Voice(np.zeros_like(vector))
            self._open = _Turn(self._began or 0, self._heard, own, own, len(spoken), int(spoken[0]))
        turn = self._open
        turn.own.total += vector + sum(self._doubted)
        turn.own.seconds, self._doubted = turn.spoken / TICKS_PER_SECOND, []
        speech = self._sampled(turn, spoken[spoken >= turn.sampled])
        self._name(turn.own, speech)
        turn.voice = self._nearest(turn.own, False) or turn.own
        if turn.voice is not turn.own:
            self._name(turn.voice, turn.voice.speech + speech)
        settled = _SETTLED if turn.voice is not turn.own or turn.own.name.name else _SETTLED_AS_NEW
        if self._before and turn.spoken >= settled and not _continued(self._before, self._as_turn(turn)):
            self._finished.append(self._before)
            self._before = None

    def _segment(self, ticks: Ticks) -> Segment:
        held = ticks - self._rolling.now + len(self._rolling.speech)
        first, end = int(held[0]), int(held[-1]) + 1
        return Segment.whole(
            self._rolling.samples[first * TICK : end * TICK], self._rolling.speech[first:end]
        )

    def _vector(self, ticks: Ticks) -> Vectors | None:
        utterances = built_in().extractor.features([self._segment(ticks)]).utterances
        return unit(survey(utterances[0]).vectors.sum(axis=0)) if utterances else None

    def _nearest(self, own: _Voice, anyway: bool) -> _Voice | None:
        """What the store's backend makes of this turn alone outweighs a likeness to some other person's voice."""
        name = own.name.name
        if name and (same := [voice for voice in self._voices if voice.name.name == name]):
            return same[0]
        unlike_anyone = own.seconds >= _LEAST_NEW_SECONDS and self._naming().rules_out(own.name)
        if not (voices := [one for one in self._voices if not (one.name.name and (name or unlike_anyone))]):
            return None
        seconds = np.array([voice.seconds for voice in (own, *voices)])
        alike = likeness(np.array([voice.total for voice in (own, *voices)]), seconds)[0, 1:]
        # A turn was not picked for being different, so a short one must be as alike as a longer one.
        excess = beyond_chance(alike, np.minimum(seconds[1:], own.seconds).clip(*_AS_IF_SECONDS))
        return voices[int(alike.argmax())] if anyway or excess[alike.argmax()] > 0 else None

    def _sampled(self, turn: _Turn, unsampled: Ticks) -> list[Segment]:
        """The speech by which the turn is named."""
        speech = list(turn.own.speech)
        if speech_seconds(speech) < _SAMPLE_SECONDS and len(unsampled) >= STEP:
            speech.append(self._segment(unsampled))
            if len(unsampled) >= 2 * WINDOW:
                turn.own.speech.append(speech[-1])
                turn.sampled = int(unsampled[-1]) + 1
        return speech

    def _name(self, voice: _Voice, speech: list[Segment]) -> None:
        """Ask the store's backend again whenever there is half as much speech again, or the store has changed."""
        naming, seconds, (before, then) = self._naming(), speech_seconds(speech), voice.named_at
        if naming is not before or (then < _SAMPLE_SECONDS and seconds >= _RENAMING_GROWTH * then):
            name = naming.name(speech)
            others = [other.name for other in self._voices if other is not voice]
            voice.name = name if seconds < 3 or naming.stands(name, others) else Name(None, name.score)
            voice.named_at = naming, seconds

    def _as_turn(self, turn: _Turn) -> Turn:
        name, score = turn.voice.name
        speaker = name or turn.voice.label or stranger(1 + sum(bool(voice.label) for voice in self._voices))
        return Turn(
            start=turn.start / TICKS_PER_SECOND,
            end=turn.end / TICKS_PER_SECOND,
            name=name,
            speaker=speaker,
            score=score,
        )

    def _close(self) -> None:
        if not (turn := self._open):
            return
        if turn.voice is turn.own and turn.own.seconds < _LEAST_NEW_SECONDS and not turn.own.name.name:
            turn.voice = self._nearest(turn.own, True) or turn.own
        ended = self._as_turn(turn)
        if turn.voice is turn.own:
            self._voices.append(turn.own)
        else:
            turn.voice.total += turn.own.total
            turn.voice.seconds += turn.own.seconds
            if speech_seconds(turn.voice.speech) < _SAMPLE_SECONDS:
                turn.voice.speech += turn.own.speech
        turn.voice.label = turn.voice.label or (None if ended.name else ended.speaker)
        if self._before and not _continued(self._before, ended):
            self._finished.append(self._before)
        self._before = _continued(self._before, ended) or ended
        self._open, self._doubt, self._doubted = None, 0, []

    def _pause(self) -> None:
        self._close()
        self._finished += filter(None, [self._before])
        self._before = self._began = None


def _continued(before: Turn | None, turn: Turn) -> Turn | None:
    """Both as one turn, if they are of one speaker."""
    return (
        turn.model_copy(update={"start": before.start}) if before and before.speaker == turn.speaker else None
    )
