"""The real speech that benchmarks measure on: `SPKENGINE_TEST_DATA`, or else `../shared`."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from spkengine import audio
from spkengine.arrays import SAMPLE_RATE, Samples

DATA = Path(os.getenv("SPKENGINE_TEST_DATA") or Path(__file__).resolve().parents[2] / "shared")
SPEECH = DATA / "speech"
CAMPPLUS = DATA / "models" / "campplus-for-tests.onnx"
ENROLLED = 20 * SAMPLE_RATE


def options_for(backend: str) -> dict[str, str] | None:
    return {"model_file": str(CAMPPLUS)} if backend == "neural" else None


def without_pauses(samples: Samples) -> Samples:
    """What lies within 100 ms of a loud moment, judged by level alone so that no VAD under test has a say."""
    hops = samples[: len(samples) // 320 * 320].reshape(-1, 320)
    decibels = 10 * np.log10(np.square(hops).mean(axis=1) + 1e-10)
    floor, top = np.quantile(decibels, [0.1, 0.95])
    loud = decibels > max(top - 30, (3 * floor + top) / 4)
    return hops[np.convolve(loud, np.ones(11), "same") > 0].ravel()


@cache
def sessions(speakers: str) -> dict[str, list[Samples]]:
    """Each speaker's recording sessions, without their pauses. The first 20 s of the first are for enrolling."""
    folders = audio.speaker_folders(SPEECH / speakers)
    return {name: [without_pauses(audio.read(file)) for file in files] for name, files in folders.items()}


def dev() -> dict[str, list[Samples]]:
    return sessions("dev")


def background() -> Iterator[tuple[str, Samples]]:
    for name, files in audio.speaker_folders(SPEECH / "background").items():
        yield name, np.concatenate([audio.read(file) for file in files])
