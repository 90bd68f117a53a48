"""Whether the default false-accept rate holds, and what true speakers pay for it. Figures are percentages.

    python benches/accuracy.py ../shared
    python benches/accuracy.py ../shared --backend neural --conditions clean gsm --tests all women-1
    python benches/accuracy.py ../shared --conditions clean --tests voices pairs

The tests:
    all, women          one store of everyone, or of the women: error rates and decisions
    all-N, women-N      stores of N people, where the others of their corpus are the impostors
    pairs               `compare` of two clips, each as long as a probe
    voices              wrong clips, and recordings of two people, beside those of one
"""

import argparse
import csv
import re
import sys
from collections import defaultdict
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from spkengine import Audio, Engine
from spkengine.errors import WrongSpeakerError

RATE = 16_000
QUIET = 10 ** (-25 / 20)


def part(samples, start, end):
    return samples[start * RATE : end * RATE]


def enrols(engine, name, samples):
    """Whether it is taken unforced. The store is left as it was."""
    try:
        clips = engine.enroll(name, Audio(samples, RATE)).clips
    except WrongSpeakerError:
        return False
    if clips > 1:
        engine.remove_clip(name, engine.clips(name)[-1].id)
    else:
        engine.remove(name)
    return True


def voice_trials(engine, sessions, other, sneeze):
    """The outcomes for a store of one person, against the speech of an `other`."""
    own, *later = sessions
    other, claim = other * own.std() / other.std(), part(own, 20, 25)
    yield "one voice: enrolment taken for two", not enrols(engine, "own", part(own, 0, 20))
    for label, samples in {
        "in turn": np.r_[part(own, 0, 10), part(other, 0, 10)],
        "short turns": np.r_[part(own, 0, 5), part(other, 0, 3), part(own, 5, 10), part(other, 3, 6)],
        "by channel": np.c_[part(own, 0, 10), part(other, 0, 10)],
    }.items():
        yield f"two enrolled: {label}", enrols(engine, "own", samples)

    engine.enroll("own", Audio(part(own, 0, 20), RATE), force=True)
    yield "wrong clip added", enrols(engine, "own", part(other, 0, 8))
    for session in later:
        yield "true clip refused", not enrols(engine, "own", part(session, 0, 8))
    for samples in claim, part(claim, 1, 4), *(part(one, 0, end) for one in later for end in (3, 7)):
        reason = engine.verify("own", Audio(samples, RATE)).reason
        yield "one voice: claim taken for two", "more than one voice" in reason
    sneeze = sneeze[max(abs(sneeze).argmax() - RATE // 8, 0) :][:RATE]
    for label, samples in {
        "two accepted: 5 s, then 2 s true": np.r_[part(other, 0, 5), part(claim, 0, 2)],
        "two accepted: 3 s, then 4 s true": np.r_[part(other, 0, 3), part(claim, 0, 4)],
        "two accepted: true voice 25 dB down": np.r_[part(other, 0, 5), QUIET * claim],
        "two accepted: at once": part(other, 0, 5) + claim,
        "true accepted: alone": claim,
        "true accepted: distant voice": QUIET * part(other, 0, 9) + np.pad(claim, 2 * RATE),
        "true accepted: sneeze": np.r_[sneeze * 3 * abs(claim).max() / abs(sneeze).max(), claim],
    }.items():
        yield label, engine.verify("own", Audio(samples, RATE)).accepted
    engine.remove("own")


def voice_figures(yardstick, backend, speech, condition, names):
    change = import_module("conditions").changes(condition, speech / "places")[0]
    people = {
        name: [
            change(part(yardstick.trim_silence(yardstick.read(file)), 0, 40))
            for file in sorted((speech / "dev" / name).iterdir())[:3]
        ]
        for name in names
    }
    sneezes = [yardstick.read(file) for file in sorted((speech / "noise" / "person_sneeze").iterdir())]
    rng, outcomes = np.random.default_rng(0), defaultdict(list)
    with yardstick.enrolled(backend, {}) as engine:
        for name, sessions in people.items():
            others = [
                one for one in names if one != name and yardstick.source_of(one) == yardstick.source_of(name)
            ]
            other, sneeze = people[rng.choice(others)][0], sneezes[rng.integers(len(sneezes))]
            for label, outcome in voice_trials(engine, sessions, other, sneeze):
                outcomes[label].append(outcome)
    return {label: f"{100 * np.mean(found):.1f} of {len(found)}" for label, found in outcomes.items()}


def pair_figures(yardstick, backend, people, probes):
    """Each probe against the opening of its speaker's enrolment, and of some others'."""
    rng, outcomes = np.random.default_rng(0), defaultdict(list)
    openings = {name: Audio(own[: len(probes[0].samples)], RATE) for name, own in people.items()}
    with yardstick.enrolled(backend, {}) as engine:
        for probe in probes:
            audio, source = Audio(probe.samples, RATE), yardstick.source_of(probe.speaker)
            claim = engine.compare(openings[probe.speaker], audio)
            outcomes["cross_accepted" if probe.cross_session else "same_accepted"].append(claim.accepted)
            outcomes["inconclusive"].append(claim.decision == "inconclusive")
            others = [one for one in people if one != probe.speaker and yardstick.source_of(one) == source]
            for other in rng.permutation(others)[: yardstick.IMPOSTORS_PER_PROBE]:
                outcomes["impostor_accepted"].append(engine.compare(openings[other], audio).accepted)
    return {key: round(100 * float(np.mean(found)), 2) for key, found in sorted(outcomes.items())}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds speech/, models/ and tools/yardstick.py")
    parser.add_argument("--backend", default="compact")
    parser.add_argument("--conditions", nargs="+", help="of tools/conditions.py; by default all")
    parser.add_argument(
        "--tests", nargs="+", default=["all", "all-4", "all-1", "women", "women-4", "women-1"]
    )
    parser.add_argument("--seconds", type=float, default=3, help="the length of a probe")
    parser.add_argument("--vad")
    parser.add_argument("--denoise", action="store_true", default=None)
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.data / "tools"))
    yardstick, speech, backend = import_module("yardstick"), arguments.data / "speech", arguments.backend
    unknown = [
        one for one in arguments.tests if not re.fullmatch(r"voices|pairs|(all|women)(-[1-9]\d*)?", one)
    ]
    if unknown := unknown + [one for one in arguments.conditions or () if one not in yardstick.CONDITIONS]:
        parser.error(f"no such test or condition: {', '.join(unknown)}")
    # The yardstick opens its own stores, and takes no settings.
    Engine.open = partial(Engine.open, vad=arguments.vad, denoise=arguments.denoise)
    with (speech / "speakers.tsv").open() as table:
        women = {row["speaker"] for row in csv.DictReader(table, delimiter="\t") if row["sex"] == "f"}

    for condition in arguments.conditions or yardstick.CONDITIONS:
        everyone, all_probes = yardstick.load_trials(speech / "dev", arguments.seconds, condition)
        for test in arguments.tests:
            who, _, size = test.partition("-")
            people = {name: own for name, own in everyone.items() if who != "women" or name in women}
            probes = [probe for probe in all_probes if probe.speaker in people]
            if test == "voices":
                figures = voice_figures(yardstick, backend, speech, condition, list(people))
            elif test == "pairs":
                figures = pair_figures(yardstick, backend, people, probes)
            elif size:
                figures = yardstick.household_figures(backend, people, probes, int(size))
            else:
                figures = yardstick.measure(f"spkengine:{backend}", people, probes, decisions=True)
            print(
                backend,
                condition,
                test,
                *(f"{key}={value}" for key, value in figures.items()),
                sep=" | ",
                flush=True,
            )


if __name__ == "__main__":
    main()
