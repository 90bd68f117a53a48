"""Two Dask workers on loopback beside two local threads: python benches/cluster.py [FILES [SPEAKERS]]

The scheduler runs in this process, so this process's CPU time is all that no number of workers can share.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import TypeVar

os.environ.setdefault(
    "OPENBLAS_NUM_THREADS", "1"
)  # As Dask sets it for its workers. NumPy reads it on import.

import numpy as np
import psutil
import soundfile
from distributed import Client, LocalCluster
from speech import SPEECH
from stores import big_store

import spkengine
from spkengine import Engine, audio, kernels
from spkengine.arrays import SAMPLE_RATE
from spkengine.demo import SAMPLES
from spkengine.model.file import Model
from spkengine.training.corpus import evenly

R = TypeVar("R")

WORKERS = 2
GALLERY = 100
LEAST_BYTES = 50_000  # About 15 s, so that those who are held out have enough to calibrate with.


def compare(job: Callable[..., R], client: Client, count: int, unit: str) -> tuple[R, R]:
    def clocks() -> np.ndarray[tuple[int], np.dtype[np.float64]]:
        workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
        return np.array([time.perf_counter(), time.process_time(), workers])

    start, ours, between, theirs = clocks(), job(), clocks(), job(client=client)
    (local, local_cpu, _), (remote, central, shared) = between - start, clocks() - between
    print(f"  local {local:.1f} s, cluster {remote:.1f} s ({remote / local - 1:+.0%})")
    print(
        f"  CPU ms a {unit}: local {1e3 * local_cpu / count:.2f}; on the cluster, "
        f"workers {1e3 * shared / count:.2f}, client and scheduler {1e3 * central / count:.2f}"
    )
    return ours, theirs


def identify(folder: Path, client: Client, count: int) -> None:
    clips = [folder / f"{probe.stem}.wav" for probe in sorted((SAMPLES / "probes").iterdir())]
    for clip in clips:
        samples = audio.read(SAMPLES / "probes" / f"{clip.stem}.opus")
        soundfile.write(clip, np.resize(samples, 5 * SAMPLE_RATE), SAMPLE_RATE)
    with Engine.open(big_store(folder / "voices.db", GALLERY - 2)) as engine:
        engine.enroll_folders(SAMPLES / "enroll")
        for where in (None, client):  # Neither side is timed on its imports.
            engine.identify_many(clips * 4, client=where)
        start = time.perf_counter()
        engine.identify_many(clips[:1], client=client)
        print(f"a job of one file: {time.perf_counter() - start:.2f} s")
        print(f"identify {count:,} WAV files of 5 s among {GALLERY} people")
        files = list(islice(cycle(clips), count))
        ours, theirs = compare(partial(engine.identify_many, files), client, count, "file")
    same = sum(
        (one.decision, one.name) == (other.decision, other.name)
        for one, other in zip(ours, theirs, strict=True)
    )
    print(f"  the same decision for {same:,}; every field equal: {ours == theirs}")


def train(folder: Path, client: Client, count: int) -> None:
    everyone = audio.speaker_folders(SPEECH / "background")
    enough = [
        name for name, files in everyone.items() if sum(file.stat().st_size for file in files) > LEAST_BYTES
    ]
    for name in evenly(enough, count):
        (folder / name).symlink_to(SPEECH / "background" / name)
    print(f"train gmm-ubm on {count} speakers")
    ours, theirs = compare(partial(spkengine.train, folder), client, count, "speaker")
    same = ours.to_bytes() == theirs.to_bytes()
    print(f"  largest difference in the arrays: {difference(ours, theirs):g}; the same file: {same}")


def difference(ours: Model, theirs: Model) -> float:
    return max(
        float(np.abs(one[key].astype(float) - other[key]).max(initial=0))
        for here, there in zip(ours.subsystems.values(), theirs.subsystems.values(), strict=True)
        for one, other in zip([here.shared, *here.cohort], [there.shared, *there.cohort], strict=True)
        for key in one
    )


def main(files: int = 3_000, speakers: int = 48) -> None:
    kernels.set_threads(WORKERS)
    for name in (
        "MALLOC_TRIM_THRESHOLD_",
        "MALLOC_MMAP_THRESHOLD_",
    ):  # For the workers, as docs/guides/cluster.md has it.
        os.environ.setdefault(name, "32000000")
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, env={"SPKENGINE_THREADS": "1"}, **addresses
        ) as cluster,
        Client(cluster) as client,
    ):
        for job, count in ((identify, files), (train, speakers)):
            with tempfile.TemporaryDirectory() as folder:
                if count:
                    job(Path(folder), client, count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
