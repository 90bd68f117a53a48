"""How the work grows with threads, corpus and length: python benches/scaling.py [PART...]"""

from timing import duration, timed  # isort: skip

import argparse
import subprocess
import sys
from functools import partial
from itertools import islice

import numpy as np
import soundfile
from speech import SPEECH, dev, options_for

from engine import clips, enrolled, people, scratch
from spkengine import Engine, audio, kernels
from spkengine.arrays import SAMPLE_RATE

_CHILD = """import time, spkengine
start = time.perf_counter()
{}
own = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(time.perf_counter() - start, own)"""


def alone(code: str, threads: int = 1) -> tuple[float, float]:
    """The seconds that `code` takes in a process of its own, and its megabytes."""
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
    folder = corpus(40)
    files, wavs = list(islice(audio.audio_files(folder), 100)), [scratch(".wav") for _ in range(100)]
    for wav, (_, samples) in zip(wavs, clips(list(dev()), len(wavs)), strict=True):
        soundfile.write(wav, samples, SAMPLE_RATE)

    def enroll(backend: str) -> None:
        with Engine.open(scratch(".db"), backend=backend, options=options_for(backend)) as engine:
            engine.enroll_folders(folder, force=True)

    for backend in ("compact", "neural", "gmm-ubm"):
        engine = enrolled(backend, people(10))
        jobs = {
            "`enroll_folders`, 40 people": partial(enroll, backend),
            f"`identify_many`, {len(files)} Opus files": partial(engine.identify_many, files),
            f"`identify_many`, {len(wavs)} WAV files of 5 s": partial(engine.identify_many, wavs),
        }
        for name, job in jobs.items():
            times = []
            for count in (1, 2):
                kernels.set_threads(count)
                times.append(timed(job, 2)[1])
            print(
                f"| `{backend}` | {name} | {duration(times[0])} on one thread | {times[0] / times[1]:.2f}x on two |",
                flush=True,
            )


def training() -> None:
    for count in (300, 3_000):
        seconds, megabytes = alone(f"spkengine.train({corpus(count)!r}, backend='gmm-ubm', copies=0)", 2)
        print(
            f"| `train`, {count:,} speakers, no copies | {duration(seconds)} on two threads | {megabytes:.0f} MB |",
            flush=True,
        )


def length() -> None:
    minute = np.concatenate([sessions[0][: 6 * SAMPLE_RATE] for sessions in islice(dev().values(), 10)])
    with enrolled("compact", people(4)) as engine:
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


PARTS = {part.__name__: part for part in (threads, training, length)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default all")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
