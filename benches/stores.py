"""Large stores to time things on."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
from speech import background, options_for

from spkengine import Audio, Engine, Voiceprint
from spkengine.arrays import SAMPLE_RATE

_VOICES = 64
_SECONDS = 8, 10, 15
_BATCH = 1_024
_scratch = tempfile.TemporaryDirectory()


@cache
def real_voices(backend: str) -> list[Voiceprint]:
    """They differ in length, noise and band, as a store's people do."""
    with Engine.open(":memory:", backend=backend, options=options_for(backend)) as engine:
        return [
            engine.embed(Audio(samples[: seconds * SAMPLE_RATE], SAMPLE_RATE))
            for (_, samples), seconds in zip(islice(background(), _VOICES), cycle(_SECONDS))
        ]


def voiceprints(backend: str = "compact") -> Iterator[Voiceprint]:
    """Without end, and no two alike.

    Half of a vector's variance is that of real voices, and half is even. A classic voiceprint is a real one with
    its bytes shuffled.
    """
    real, rng = real_voices(backend), np.random.default_rng(0)
    if real[0].vector is None:
        for one in cycle(real):
            mixed = {key: rng.permuted(own, axis=0) for key, own in one.arrays.items() if own.itemsize == 1}
            yield replace(one, arrays={**one.arrays, **mixed})
    vectors = np.array([one.vector for one in real])
    dimensions = vectors.shape[1]
    axes = np.vstack([vectors / len(real) ** 0.5, np.eye(dimensions, dtype=np.float32) / dimensions**0.5])
    while True:
        drawn = rng.standard_normal((_BATCH, len(axes)), np.float32) @ axes
        drawn /= np.linalg.norm(drawn, axis=1, keepdims=True)
        yield from (replace(one, vector=vector) for one, vector in zip(cycle(real), drawn))


def big_store(path: Path, speakers: int, backend: str = "compact") -> Path:
    """`speakers` made-up people, from "speaker 00000" on."""
    names = (f"speaker {number:05}" for number in count())
    with Engine.open(path, backend=backend, options=options_for(backend)) as engine:
        engine.add_voiceprints(islice(zip(names, voiceprints(backend), strict=False), speakers))
    return path


def kept_path(speakers: int) -> Path:
    return Path(os.getenv("SPKENGINE_BENCH_STORES") or _scratch.name, f"{speakers}.db")


def kept_store(speakers: int) -> Path:
    """`big_store`, made once for the process or for the folder `SPKENGINE_BENCH_STORES`. Change only a copy."""
    return path if (path := kept_path(speakers)).exists() else big_store(path, speakers)
