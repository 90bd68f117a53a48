"""Conversations whose truth is known: joined from real speech, or recorded in meetings."""

import importlib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from pyannote.core import Annotation, Segment
from pyannote.database.util import load_rttm
from speech import DATA, SPEECH, sessions

from spkengine import Audio, audio
from spkengine.arrays import SAMPLE_RATE, Samples

_SHORTEST, _LONGEST = 2, 7  # A turn, in seconds.


@dataclass(frozen=True)
class Dialogue:
    sound: Audio
    truth: Annotation


def joined(speech: dict[str, Samples], rng: np.random.Generator, rounds: int) -> Dialogue:
    """Everyone takes a turn in each round while they have speech left. Half of the changes have no pause."""
    left, parts, truth, now = dict(speech), [], Annotation(), 0
    for name in (str(name) for _ in range(rounds) for name in rng.permutation(list(speech))):
        length = int(rng.uniform(_SHORTEST, _LONGEST) * SAMPLE_RATE)
        spoken, left[name] = left[name][:length], left[name][length:]
        if len(spoken) >= _SHORTEST * SAMPLE_RATE:
            pause = np.zeros(int(rng.choice([0, rng.uniform(0.1, 0.6)]) * SAMPLE_RATE), np.float32)
            truth[Segment(now / SAMPLE_RATE, (now + len(spoken)) / SAMPLE_RATE)] = name
            parts += [spoken * np.float32(0.05 / speech[name].std()), pause]
            now += len(spoken) + len(pause)
    return Dialogue(Audio(np.concatenate(parts), SAMPLE_RATE), truth.support())


def of_one_corpus(names: Sequence[str], count: int, rng: np.random.Generator) -> list[str]:
    while True:
        corpus = str(rng.choice(names)).partition("-")[0]
        if len(alike := [name for name in names if name.startswith(corpus)]) >= count:
            return [str(name) for name in rng.choice(alike, count, replace=False)]


def strangers(speakers: str, condition: str, count: int) -> Iterator[Dialogue]:
    """Of 1 to 8 people in turn. In `room`, each keeps a seat."""
    rng, voices = np.random.default_rng(0), sessions(speakers)
    change = _conditions().changes(condition, SPEECH / "places")[0]
    usable = [name for name, own in voices.items() if len(own[0]) >= 2 * _LONGEST * SAMPLE_RATE]
    for index in range(count):
        people = of_one_corpus(usable, index % 8 + 1, rng)
        speech = {name: change(voices[name][0][: 5 * _LONGEST * SAMPLE_RATE]) for name in people}
        yield joined(speech, rng, 5 if len(people) == 1 else int(rng.integers(2, 6)))


def long(speakers: str, count: int, seconds: int = 1_200) -> Iterator[Dialogue]:
    """Of 8 people down to 1, whose speech comes round again and again, cut differently each time."""
    rng, voices = np.random.default_rng(0), sessions(speakers)
    for index in range(count):
        people = of_one_corpus(list(voices), 8 - index % 8, rng)
        each = seconds * SAMPLE_RATE // len(people)
        yield joined({name: np.resize(voices[name][0], each) for name in people}, rng, seconds // _SHORTEST)


def archive(speakers: str, seed: int) -> list[Dialogue]:
    """Twenty recordings that share twelve voices, each of which goes through its days in turn."""
    rng, voices = np.random.default_rng(seed), sessions(speakers)
    days = {name: [day for day in own if len(day) >= 6 * SAMPLE_RATE] for name, own in voices.items()}
    people = rng.choice([name for name, own in days.items() if len(own) > 1], 12, replace=False).tolist()
    recordings = []
    for _ in range(20):
        present = rng.choice(people, rng.integers(2, 5), replace=False).tolist()
        recordings.append(joined({name: days[name][0] for name in present}, rng, 3))
        for name in present:  # When a day comes round again, other words of it are spoken first.
            day = days[name].pop(0)
            days[name].append(np.roll(day, -14 * SAMPLE_RATE))
    return recordings


def meetings() -> dict[str, Dialogue]:
    folder = SPEECH / "meetings"
    return {
        name: Dialogue(Audio(audio.read(folder / f"{name}.opus"), SAMPLE_RATE), truth)
        for name, truth in load_rttm(folder / "reference.rttm").items()
    }


@cache
def _conditions():
    sys.path.insert(0, str(DATA / "tools"))
    return importlib.import_module("conditions")
