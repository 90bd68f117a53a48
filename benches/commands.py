"""Every command as a whole process, on a small store and a large one: python benches/commands.py"""

import shutil
import subprocess
import sys
import time
from itertools import islice

import numpy as np
import soundfile
from scaling import corpus
from speech import dev
from timing import duration

from engine import clips, people, scratch, store_of
from spkengine.arrays import SAMPLE_RATE, Samples

SIZES = (10, 10_000)


def wav(samples: Samples, file: object = None) -> str:
    soundfile.write(file := str(file or scratch(".wav")), samples, SAMPLE_RATE)
    return file


def commands() -> dict[str, list[str]]:
    """In an order in which each leaves the store fit for the next."""
    (name, enrolment), probes = next(iter(people(1).items())), clips(list(dev()), 400)
    (folder := scratch()).mkdir()
    files = [wav(samples, folder / f"{number}.wav") for number, (_, samples) in enumerate(probes)]
    talk = wav(
        np.tile(np.concatenate([one[0][-6 * SAMPLE_RATE :] for one in islice(dev().values(), 10)]), 10)
    )
    backup = str(scratch(".db"))
    return {
        "enroll, 20 s": ["enroll", name, wav(enrolment)],
        "verify, 5 s": ["verify", name, files[0]],
        "identify, 5 s": ["identify", files[0]],
        "identify, 400 files": ["identify", str(folder)],
        "label, 10 min": ["label", talk],
        "speakers": ["speakers"],
        "speakers --json": ["speakers", "--json"],
        "rename": ["rename", name, "renamed"],
        "remove": ["remove", "renamed"],
        "backup": ["backup", backup],
        "restore": ["restore", backup, "--replace"],
        "enroll --folders, 80 people": ["enroll", "--folders", corpus(80), "--force"],
        "calibrate, 80 people": ["calibrate", corpus(80)],
    }


def measure(speakers: int) -> dict[str, float]:
    store, times = shutil.copy(store_of(speakers), scratch(".db")), {}
    for title, arguments in commands().items():
        start = time.perf_counter()
        run = subprocess.run(
            [sys.executable, "-m", "spkengine", *arguments, "--store", store], capture_output=True
        )
        times[title] = time.perf_counter() - start
        if run.returncode and "--folders" not in arguments:  # Some of those people have no speech.
            sys.exit(f"{title} failed: {run.stderr.decode()}")
    return times


if __name__ == "__main__":
    columns = [measure(speakers) for speakers in SIZES]
    print(f"| Command | {' | '.join(f'Among {size:,}' for size in SIZES)} |\n{'|---' * (1 + len(SIZES))}|")
    for title in columns[0]:
        print(f"| {title} | {' | '.join(duration(times[title]) for times in columns)} |")
