"""Label conversations that are joined from real speech, and score them with pyannote.metrics.

python benches/conversations.py gmm-ubm neural
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.identification import IdentificationErrorRate
from speech import ENROLLED, dev, options_for

from spkengine import Audio, Engine, Turn, kernels
from spkengine.arrays import SAMPLE_RATE, Samples

COLLAR = 0.25  # pyannote's collar is the whole width around a boundary.
TURNS = 14


@dataclass(frozen=True)
class Meeting:
    members: list[str]
    samples: Samples
    truth: list[Turn]


def meetings(cross: bool, count: int, seed: int) -> Iterator[Meeting]:
    """Four enrolled people and a stranger, all from one corpus, in turns of 2-8 s with no gap or a short one."""
    rng = np.random.default_rng(seed)
    spare = {
        name: np.concatenate([np.zeros(0, np.float32), *rest]) if cross else first[ENROLLED:]
        for name, (first, *rest) in dev().items()
    }
    usable = [
        name for name in spare if len(spare[name]) >= 8 * SAMPLE_RATE and len(dev()[name][0]) >= ENROLLED
    ]
    while count:
        corpus = str(rng.choice(usable)).partition("-")[0]
        if len(alike := [name for name in usable if name.startswith(corpus)]) < 5:
            continue
        people = [str(name) for name in rng.choice(alike, 5, replace=False)]
        left, parts, truth, last, now = {name: spare[name] for name in people}, [], [], None, 0
        while len(truth) < TURNS and (
            able := [n for n in people if n != last and len(left[n]) >= 2 * SAMPLE_RATE]
        ):
            last, length = str(rng.choice(able)), int(rng.uniform(2, 8) * SAMPLE_RATE)
            spoken, left[last] = left[last][:length], left[last][length:]
            gap = np.zeros(int(rng.choice([0, rng.uniform(0.1, 0.6)]) * SAMPLE_RATE), np.float32)
            name = last if last in people[:4] else None
            truth.append(Turn(start=now / SAMPLE_RATE, end=(now + len(spoken)) / SAMPLE_RATE, name=name))
            parts += [spoken, gap]
            now += len(spoken) + len(gap)
        count -= 1
        yield Meeting(people[:4], np.concatenate(parts), truth)


def classic_rule(engine: Engine, meeting: Meeting) -> list[Turn]:
    """Every 0.4 s classify the last 1.5 s, and change speaker when two windows agree."""
    turns, before, current = [], None, None
    for end in np.arange(1.5, len(meeting.samples) / SAMPLE_RATE, 0.4):
        window = Audio(
            meeting.samples[round((end - 1.5) * SAMPLE_RATE) : round(end * SAMPLE_RATE)], SAMPLE_RATE
        )
        name = engine.identify(
            window, among=meeting.members, false_accept_rate=engine.config.label_false_accept_rate
        ).name
        current, before = name if name == before or not turns else current, name
        turns.append(Turn(start=turns[-1].end if turns else 0, end=end, name=current))
    return turns


def whole_file(engine: Engine, meeting: Meeting) -> list[Turn]:
    return engine.label(Audio(meeting.samples, SAMPLE_RATE), among=meeting.members)


@dataclass
class Live:
    """Also notes how long each change between two enrolled people takes to show."""

    delays: list[float]

    def __call__(self, engine: Engine, meeting: Meeting) -> list[Turn]:
        conversation, shown, chunk = engine.listen(among=meeting.members), [], SAMPLE_RATE // 10
        for start in range(0, len(meeting.samples), chunk):
            conversation.feed(Audio(meeting.samples[start : start + chunk], SAMPLE_RATE))
            shown.append(((start + chunk) / SAMPLE_RATE, conversation.current and conversation.current.name))
        conversation.finish()
        for turn in meeting.truth[1:]:
            if turn.name:
                right = (at for at, name in shown if turn.start < at <= turn.end + 0.5 and name == turn.name)
                self.delays.append(next(right, np.inf) - turn.start)
        return conversation.turns


def annotation(turns: list[Turn], unknown: str | None) -> Annotation:
    labelled = Annotation()
    for turn in turns:
        if name := turn.name or unknown:
            labelled[Segment(turn.start, turn.end)] = name
    return labelled.support()


def errors(meeting: Meeting, turns: list[Turn]) -> Counter[str]:
    """Seconds of members' speech and of the stranger's, and how many of each were labelled wrongly."""
    found: Counter[str] = Counter()
    for kind, named in (("members", True), ("stranger", False)):
        if truth := [turn for turn in meeting.truth if bool(turn.name) == named]:
            scope = Timeline([Segment(turn.start, turn.end) for turn in truth])
            reference, answer = annotation(truth, "?"), annotation(turns, "?")
            parts = IdentificationErrorRate(collar=COLLAR)(reference, answer, uem=scope, detailed=True)
            found[kind] += parts["total"]
            found[f"{kind} wrong"] += parts["confusion"] + parts["missed detection"]
    return found


def report(
    engine: Engine, title: str, method: Callable[[Engine, Meeting], list[Turn]], all: list[Meeting]
) -> None:
    start = time.process_time()
    answers = [method(engine, meeting) for meeting in all]
    speed = sum(len(meeting.samples) for meeting in all) / SAMPLE_RATE / (time.process_time() - start)
    total = sum(map(errors, all, answers), Counter[str]())
    line = (
        f"  {title:<24} wrong or no name {100 * total['members wrong'] / total['members']:5.1f} %   "
        f"stranger unknown {100 - 100 * total['stranger wrong'] / total['stranger']:5.1f} %   {speed:6.0f} x real time"
    )
    print(
        line
        + (f"   a change shows after {np.median(method.delays):.2f} s" if isinstance(method, Live) else ""),
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", default=["gmm-ubm"])
    parser.add_argument("--meetings", type=int, default=30, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", default=["file", "live", "classic"])
    arguments = parser.parse_args()
    kernels.set_threads(1)
    kinds = {
        kind: list(meetings(kind == "cross", arguments.meetings, arguments.seed))
        for kind in ("same", "cross")
    }
    for backend in arguments.backends:
        with (
            tempfile.TemporaryDirectory() as folder,
            Engine.open(Path(folder, "voices.db"), backend=backend, options=options_for(backend)) as engine,
        ):
            for name in sorted(
                {name for all in kinds.values() for meeting in all for name in meeting.members}
            ):
                engine.enroll(name, Audio(dev()[name][0][:ENROLLED], SAMPLE_RATE))
            print(backend)
            for kind, all in kinds.items():
                for method in arguments.methods:
                    labeller = {"file": whole_file, "live": Live([]), "classic": classic_rule}[method]
                    report(engine, f"{kind} session, {method}", labeller, all)


if __name__ == "__main__":
    main()
