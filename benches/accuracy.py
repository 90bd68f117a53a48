"""Whether the default false-accept rate holds, and what true speakers pay for it, in many conditions.

    python benches/accuracy.py ../shared [--model FILE] [--only WORD]

The trials are those of the yardstick, with every impostor of the same source tried. Figures are percentages.
"""

import argparse
import csv
import importlib
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import soxr

from spkengine import Audio, Engine, audio
from spkengine.scoring.calibration import threshold_for
from spkengine.training import augment, channels

RATE = 16_000
COLUMNS = (
    "Condition", "EER same", "EER cross", "True same", "True cross", "Named same", "Named cross",
    "Impostors", "Women", "Men", "At 0.1 %", "True women", "True men", "Refused", "Caught",
)  # fmt: skip


def unchanged(samples):
    return samples


def upsampled(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8_000), 8_000, RATE)


def landline(samples):
    """300-3400 Hz, in 8-bit mu-law at 8 kHz."""
    line = soxr.resample(augment.telephone(samples), RATE, 8_000)
    line /= np.abs(line).max()
    codes = np.round(127 * np.log1p(255 * np.abs(line)) / np.log(256))
    return soxr.resample(np.sign(line) * np.expm1(codes / 127 * np.log(256)) / 255, 8_000, RATE)


def chance(samples):
    return np.random.default_rng(samples[:8].view(np.uint32))


def one_room(samples):
    """Everyone at one microphone, each recording from another seat."""
    impulse = channels.microphone(np.random.default_rng(99), echoes=True, seat=chance(samples))
    return augment.convolve(samples, impulse)


def pink_noise(samples):
    return augment.mix(samples, augment.coloured_noise(chance(samples), len(samples), 1), 15)


def recoded(samples):
    return channels.through_codec(samples, "libopus", bit_rate=24_000)


def conditions(data):
    """Name, probe seconds, the yardstick's condition, then what is done to enrolments and to probes."""
    yield "3 s", 3, "clean", unchanged, unchanged
    yield "1.5 s", 1.5, "clean", unchanged, unchanged
    yield "10 s", 10, "clean", unchanged, unchanged
    yield "6 s enrolled", 3, "clean", lambda samples: samples[: 6 * RATE], unchanged
    yield "Both at 8 kHz", 3, "telephone", unchanged, unchanged
    yield "Probe at 8 kHz", 3, "clean", unchanged, upsampled
    yield "Both on a landline", 3, "clean", landline, landline
    yield "Probe on a landline", 3, "clean", unchanged, landline
    yield "Both in noise, 10 dB", 3, "noise", unchanged, unchanged
    yield "Probe in noise, 15 dB", 3, "clean", unchanged, pink_noise
    yield "Both in one room", 3, "clean", one_room, one_room
    for name, file in (
        ("loudspeaker", "loudspeakers/AK-SPKRS_016"),
        ("seat, far off", "rooms/AK-SROOMS_007"),
    ):
        measured = partial(
            augment.convolve, impulse=audio.read(data / "speech" / "impulses" / f"{file}.flac")
        )
        yield f"Both at one {name}", 3, "clean", measured, measured
    yield "Both through a codec", 3, "clean", recoded, recoded


def score_all(model, enrolment, probes):
    """(probes, speakers), and the wrong-person check's threshold in the wide band."""
    names = list(enrolment)
    scores = np.full((len(probes), len(names)), -1e9)
    with tempfile.TemporaryDirectory() as folder, Engine.open(Path(folder, "v.db"), model=model) as engine:
        for name, samples in enrolment.items():
            engine.enroll(name, Audio(samples, RATE))
        for row, samples in zip(scores, probes, strict=True):
            for candidate in engine.identify(
                Audio(samples, RATE), closed_set=True, top=len(names)
            ).candidates:
                row[names.index(candidate.name)] = candidate.score
        return scores, engine.model.subsystems["wide"].calibration.mismatch_score


def figures(yardstick, scores, mismatch, names, probes, sexes):
    def pairs(key):
        return np.equal.outer([key(probe.speaker) for probe in probes], [key(name) for name in names])

    target = pairs(str)
    impostor = pairs(yardstick.source_of) & ~target
    cross = np.array([probe.cross_session for probe in probes])
    women = np.array([sexes[probe.speaker] == "f" for probe in probes])
    true, accepted = scores[target], scores >= threshold_for(0.01)
    half = pairs(lambda name: names.index(name) % 2)
    best = np.where(half, scores, -np.inf).max(axis=1)
    named = (true == best) & (true >= threshold_for(0.01, len(names) // 2))
    ranking = yardstick.ranking_figures(scores, names, probes)
    return [
        ranking["same_eer"],
        ranking["cross_eer"],
        *(accepted[target][rows].mean() for rows in (~cross, cross)),
        *(named[rows].mean() for rows in (~cross, cross)),
        accepted[impostor].mean(),
        *(accepted[impostor & pairs(sexes.get) & rows[:, None]].mean() for rows in (women, ~women)),
        (scores[impostor] >= threshold_for(0.001)).mean(),
        *(accepted[target][rows].mean() for rows in (women, ~women)),
        (true[cross] < mismatch).mean(),
        (scores[impostor] < mismatch).mean(),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "data", type=Path, help="holds speech/dev, speech/speakers.tsv and tools/yardstick.py"
    )
    parser.add_argument("--model", type=Path)
    parser.add_argument("--only", default="", help="run the conditions whose name has this")
    arguments = parser.parse_args()
    sys.path.append(str(arguments.data / "tools"))
    yardstick = importlib.import_module("yardstick")
    yardstick.read = cache(yardstick.read)
    with (arguments.data / "speech" / "speakers.tsv").open() as table:
        sexes = {row["speaker"]: row["sex"] for row in csv.DictReader(table, delimiter="\t")}

    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for label, seconds, condition, enrolled, heard in conditions(arguments.data):
        if arguments.only in label:
            enrolment, probes = yardstick.load_trials(arguments.data / "speech" / "dev", seconds, condition)
            enrolment = {name: enrolled(samples) for name, samples in enrolment.items()}
            scores, mismatch = score_all(arguments.model, enrolment, [heard(one.samples) for one in probes])
            row = figures(yardstick, scores, mismatch, list(enrolment), probes, sexes)
            print("|", label, "|", " | ".join(f"{100 * value:.2f}" for value in row), "|", flush=True)


if __name__ == "__main__":
    main()
