"""Who spoke when, scored by pyannote.metrics beside a plain baseline.

    python benches/conversations.py [strangers] [meetings] [long] [absent] [enrolled] [archive] [--backend NAME]

Constants are chosen with `--speakers calibration`. Figures are percentages of the speech.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import combinations

import dialogues
import numpy as np
from dialogues import Dialogue, sessions
from numpy.typing import NDArray
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from pyannote.metrics.identification import IdentificationErrorRate
from sklearn.cluster import spectral_clustering
from speech import ENROLLED, options_for

from spkengine import Audio, Engine, Turn
from spkengine.arrays import SAMPLE_RATE, TICK
from spkengine.plugin import Framing, unit

COLLAR = 0.5  # pyannote's collar is the whole width around a boundary.

PARTS = ["strangers", "meetings", "long", "absent", "enrolled", "archive"]
METHODS = ["label", "counted", "listen", "baseline"]

Method = Callable[[Dialogue], Sequence[Turn]]


def open_engine(backend: str) -> Engine:
    return Engine.open(":memory:", backend=backend, options=options_for(backend))


def live(engine: Engine, sound: Audio, **choices) -> list[Turn]:
    conversation = engine.listen(**choices)
    conversation.feed(sound)
    conversation.finish()
    return conversation.turns


@cache
def _campplus():
    from spkengine.builtin.gate import Gate
    from spkengine_neural.backend import KaldiFbank, Neural

    return Gate(), KaldiFbank(), Neural(Neural.Config(**options_for("neural")))


def baseline(sound: Audio) -> list[Turn]:
    """CAM++ on 1.5 s of speech every 0.5 s, each window's nearest 15 %, the largest eigengap, spectral clustering."""
    (gate, fbank, network), samples = _campplus(), sound.samples.ravel()
    frames = fbank.extract(samples, Framing(SAMPLE_RATE, 25, 10))
    if len(ticks := np.flatnonzero(gate.detect(samples)[: len(frames)])) < 300:
        return []
    starts = np.arange(0, len(ticks) - 149, 50)
    vectors = unit(np.array([network.embed_frames(frames[ticks[at : at + 150]]).ravel() for at in starts]))
    graph = (vectors @ vectors.T).clip(0)
    graph[graph < np.quantile(graph, 0.85, axis=1, keepdims=True)] = 0
    graph = (graph + graph.T) / 2
    values = np.linalg.eigvalsh(np.diag(graph.sum(axis=1)) - graph)[:11]
    count = int(np.diff(values).argmax()) + 1
    labels = spectral_clustering(graph + 1e-6, n_clusters=count, random_state=0) if count > 1 else 0 * starts
    own = labels[np.searchsorted(starts[1:] + 50, np.arange(len(ticks)))]
    breaks = np.flatnonzero((np.diff(own) != 0) | (np.diff(ticks) > 120)) + 1
    return [
        Turn(start=span[0], end=span[-1] + 0.01, name=None, speaker=str(label[0]))
        for span, label in zip(
            np.split(ticks * TICK / SAMPLE_RATE, breaks), np.split(own, breaks), strict=True
        )
    ]


def annotation(turns: Iterable[Turn], label: Callable[[Turn], str] = lambda turn: turn.speaker) -> Annotation:
    labelled = Annotation()
    for turn in turns:
        labelled[Segment(turn.start, turn.end)] = label(turn)
    return labelled


def whole(dialogue: Dialogue) -> Timeline:
    return Timeline([Segment(0, dialogue.sound.seconds)])


def wrong(metric) -> float:
    return 100 * (metric["missed detection"] + metric["confusion"]) / metric["total"]


def diarization(title: str, method: Method, some: Iterable[Dialogue]) -> None:
    apart, full = DiarizationErrorRate(COLLAR, skip_overlap=True), DiarizationErrorRate(COLLAR)
    excess = []
    for dialogue in some:
        answer = annotation(method(dialogue))
        for metric in apart, full:
            metric(dialogue.truth, answer, uem=whole(dialogue))
        excess.append(len(answer.labels()) - len(dialogue.truth.labels()))
    fewer, right, more = (100 * np.mean(np.sign(excess) == sign) for sign in (-1, 0, 1))
    print(
        f"{title:<20} missed or confused {wrong(apart):4.1f}   full DER {100 * abs(full):4.1f}   "
        f"count right {right:3.0f} (too few {fewer:.0f}, too many {more:.0f})",
        flush=True,
    )


def enrolled(
    engine: Engine, speakers: str, count: int, methods: dict[str, Callable[..., list[Turn]]]
) -> None:
    """Four enrolled people and a stranger, on another day than that of their enrolment."""
    rng, voices = np.random.default_rng(0), sessions(speakers)
    later = {name: np.concatenate(own[1:]) for name, own in voices.items() if len(own) > 1}
    for name in later:
        engine.enroll(name, Audio(voices[name][0][:ENROLLED], SAMPLE_RATE), force=True)
    metrics = {(way, named): IdentificationErrorRate(collar=COLLAR) for way in methods for named in (1, 0)}
    for _ in range(count):
        *members, stranger = people = dialogues.of_one_corpus(list(later), 5, rng)
        dialogue = dialogues.joined({name: later[name] for name in people}, rng, 3)
        for way, method in methods.items():
            answer = annotation(
                method(dialogue.sound, among=members), lambda turn, n=stranger: turn.name or n
            )
            for named in 1, 0:
                truth = dialogue.truth.subset(members, invert=not named)
                metrics[way, named](truth, answer, uem=truth.get_timeline())
    for way in methods:
        members, stranger = wrong(metrics[way, 1]), wrong(metrics[way, 0])
        print(
            f"enrolled, {way:<10} wrong name or none {members:4.1f}   stranger's named or missed {stranger:4.1f}"
        )


def absent(backend: str, speakers: str, count: int) -> None:
    """Seven people are enrolled, and meetings are labelled in which none of them speaks."""
    meetings, voices, rng = dialogues.meetings(), sessions(speakers), np.random.default_rng(0)

    def named(engine: Engine, some: Iterable[Dialogue], **choices) -> NDArray[np.float64]:
        turns = [turn for one in some for turn in engine.label(one.sound, **choices)]
        return np.array([sum(t.seconds for t in turns if t.name), sum(t.seconds for t in turns)])

    engine, talks = open_engine(backend), []
    for one in meetings.values():
        alone = one.truth.extrude(one.truth.get_overlap())
        for name in set(alone.labels()) - set(meetings["trn08"].truth.labels()):
            talks.append((alone.label_duration(name), name, one.sound, list(alone.label_timeline(name))))
    longest = {name: rest for seconds, name, *rest in sorted(talks, key=lambda talk: talk[0]) if seconds >= 2}
    for name, (sound, spans) in longest.items():
        engine.enroll(name, sound, spans=[tuple(span) for span in spans], force=True)
    part, total = named(engine, [meetings["trn08"]])
    print(f"absent, {len(longest)} from other meetings: {100 * part / total:.1f} of trn08 is named")

    engine, shares = open_engine(backend), []
    for _ in range(count):
        for name in (seven := rng.choice(list(voices), 7, replace=False).tolist()):
            engine.enroll(name, Audio(voices[name][0][:ENROLLED], SAMPLE_RATE), force=True)
        shares.append([named(engine, some, among=seven) for some in ([meetings["trn08"]], meetings.values())])
    one, every = (100 * part / total for part, total in np.sum(shares, axis=0))
    print(f"absent, 7 readers: {one:.1f} of trn08 is named, and {every:.1f} of all the meetings")


def archive(engine: Engine, speakers: str, count: int) -> None:
    """A link is a pair of voices, in two recordings, that have one label."""
    pairs: Counter[tuple[bool, bool]] = Counter()
    for seed in range(count):
        some, voices = dialogues.archive(speakers, seed), []
        for index, result in enumerate(engine.label_each([one.sound for one in some])):
            answer = annotation(result.turns)
            for label in answer.labels():
                voices.append((index, label, some[index].truth.argmax(answer.label_timeline(label))))
        pairs.update((a[2] == b[2], a[1] == b[1]) for a, b in combinations(voices, 2) if a[0] != b[0])
    right, false, missed = pairs[True, True], pairs[False, True], pairs[True, False]
    print(
        f"archive: {100 * right / (right + missed):.1f} of the {right + missed} true links are made, "
        f"and {100 * false / (right + false):.1f} of those made are wrong"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--backend", default="compact")
    parser.add_argument("--speakers", default="dev", choices=["dev", "calibration"])
    parser.add_argument("--count", type=int, default=80, help="conversations of each kind")
    parser.add_argument(
        "--methods", nargs="+", default=METHODS, choices=METHODS, help="counted: given the count"
    )
    arguments = parser.parse_args()
    engine, parts, count = open_engine(arguments.backend), arguments.parts, arguments.count
    methods: dict[str, Method] = {
        "label": lambda one: engine.label(one.sound),
        "counted": lambda one: engine.label(one.sound, speakers=len(one.truth.labels())),
        "listen": lambda one: live(engine, one.sound),
        "baseline": lambda one: baseline(one.sound),
    }
    kinds = {
        kind: partial(dialogues.strangers, arguments.speakers, kind, count) for kind in ("clean", "room")
    }
    kinds = kinds if "strangers" in parts else {}
    if "meetings" in parts:
        kinds["meetings"] = dialogues.meetings().values
    for kind, made in kinds.items():
        some = list(made())
        for name in arguments.methods:
            diarization(f"{kind}, {name}", methods[name], some)
    if "long" in parts:
        diarization("long, label", methods["label"], dialogues.long(arguments.speakers, max(count // 10, 1)))
    if "absent" in parts:
        absent(arguments.backend, arguments.speakers, max(count // 16, 1))
    if "archive" in parts:
        archive(engine, arguments.speakers, max(count // 16, 1))
    if "enrolled" in parts:
        ways = {"label": engine.label, "listen": partial(live, engine)}
        enrolled(
            engine,
            arguments.speakers,
            count // 4,
            {way: ways[way] for way in ways if way in arguments.methods},
        )


if __name__ == "__main__":
    main()
