"""How the work grows with threads, speakers, corpus and length: python benches/scaling.py [PART...]"""

from timing import duration, timed  # isort: skip

import argparse
import shutil
import subprocess
import sys
import time
from itertools import islice

import numpy as np
import soundfile
from speech import SPEECH, dev
from threadpoolctl import threadpool_limits

import spkengine
from engine import clips, enrolled, people, scratch, sound, store_of
from spkengine import Engine, audio, kernels
from spkengine.arrays import SAMPLE_RATE

_CHILD = """import resource, time, spkengine
start = time.perf_counter()
{}
own = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(time.perf_counter() - start, max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))"""


def alone(code: str, threads: int = 1) -> tuple[float, float]:
    """The seconds that `code` takes in a process of its own, and the megabytes of that or of its largest worker."""
    code = f"from spkengine import kernels; kernels.set_threads({threads})\n{code}"
    seconds, peak = subprocess.check_output([sys.executable, "-c", _CHILD.format(code)], text=True).split()
    return float(seconds), int(peak) / 1_000


def corpus(speakers: int) -> str:
    """So many background speakers, evenly spread, and repeated where there are too few."""
    (folder := scratch()).mkdir()
    everyone = sorted((SPEECH / "background").iterdir())
    for number in range(speakers):
        source = everyone[number * len(everyone) // speakers]
        # A folder that is linked twice would be read once.
        (own := folder / f"{source.name}-{number}").mkdir()
        for file in source.iterdir():
            (own / file.name).symlink_to(file)
    return str(folder)


def threads() -> None:
    folder, many = corpus(80), corpus(200)
    engine, files = enrolled("gmm-ubm", people(20)), list(islice(audio.audio_files(folder), 300))
    wavs = [scratch(".wav") for _ in range(400)]
    for wav, (_, samples) in zip(wavs, clips(list(dev()), len(wavs)), strict=True):
        soundfile.write(wav, samples, SAMPLE_RATE)
    jobs = {
        "`train`, 200 speakers": lambda: spkengine.train(many, copies=1),
        "`enroll_folders`, 80 people": lambda: Engine.open(scratch(".db")).enroll_folders(folder, force=True),
        f"`identify_many`, {len(files)} Opus files": lambda: engine.identify_many(files),
        f"`identify_many`, {len(wavs)} WAV files of 5 s": lambda: engine.identify_many(wavs),
    }
    for name, job in jobs.items():
        times = []
        for count in (1, 2):
            kernels.set_threads(count)
            with threadpool_limits(count):  # Training also uses NumPy's BLAS.
                times.append(timed(job, 6)[1])
        print(
            f"| {name} | {duration(times[0])} on one thread | {times[0] / times[1]:.2f}x on two |", flush=True
        )


def speakers() -> None:
    kernels.set_threads(1)
    for count in (10, 10_000):
        with Engine.open(shutil.copy(store_of(count), scratch(".db"))) as engine:
            times = []
            for name, samples in people(12).items():
                start = time.perf_counter()
                engine.enroll(name, sound(samples))
                times.append(time.perf_counter() - start)
        print(
            f"| Enrolling 20 s among {count:,} people | {duration(float(np.median(times)))} | |", flush=True
        )


def training() -> None:
    for count in (300, 3_000):
        seconds, megabytes = alone(f"spkengine.train({corpus(count)!r}, copies=0)", 2)
        print(
            f"| `train`, {count:,} speakers, no copies | {duration(seconds)} on two threads | {megabytes:.0f} MB |",
            flush=True,
        )


def length() -> None:
    minute = np.concatenate([sessions[0][: 6 * SAMPLE_RATE] for sessions in islice(dev().values(), 10)])
    with enrolled("gmm-ubm", people(4)) as engine:
        opened = f"spkengine.Engine.open({str(engine.path)!r})"
    for minutes in (24, 240):
        with soundfile.SoundFile(file := scratch(".wav"), "w", SAMPLE_RATE, 1) as wav:
            for _ in range(minutes):
                wav.write(minute)
        for call, first in (("identify", ""), ("label", ""), ("enroll", f"'{minutes}', ")):
            seconds, megabytes = alone(f"{opened}.{call}({first}{str(file)!r})")
            print(
                f"| `{call}`, {minutes} minutes of WAV | {duration(seconds)} | {megabytes:.0f} MB |",
                flush=True,
            )
        file.unlink()


PARTS = {part.__name__: part for part in (threads, speakers, training, length)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default all")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
