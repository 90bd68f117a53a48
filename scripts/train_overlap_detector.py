"""Teach `compact` to tell when two people speak at once: a logistic regression on its pooled statistics.

python scripts/train_overlap_detector.py SPEECH
"""

import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
from sklearn.linear_model import LogisticRegression

from spkengine import audio, kernels
from spkengine.arrays import SAMPLE_RATE, TICK
from spkengine.builtin import compact_network
from spkengine.builtin.compact import OVERLAP, PART, WEIGHTS
from spkengine.builtin.gate import Gate
from spkengine.frontend.segments import Segment
from spkengine.jobs import parallel
from spkengine.training import augment, places
from spkengine.training.channels import Surroundings

CLIPS = 24_000
KINDS = [*places.KINDS, *["as recorded"] * 6, "noise", "room"]

speech, gate = Path(sys.argv[1]), Gate()
surroundings = Surroundings(*(augment.load_folder(speech / name) for name in ("noise", "impulses")))
steps, attention, head = compact_network.layers(safetensors.numpy.load_file(WEIGHTS))
network = kernels.SpeakerNetwork(steps, attention, kernels.Dense(np.eye(len(head) - 1)))


def spoken(samples: np.ndarray) -> np.ndarray:
    speech = gate.detect(samples)
    return samples[: len(speech) * TICK].reshape(-1, TICK)[speech].ravel()


def voice(files: list[Path]) -> np.ndarray:
    return np.concatenate([spoken(audio.read(file)[: 15 * SAMPLE_RATE]) for file in files[:3]])


def statistics(index: int) -> np.ndarray | None:
    """Every other clip is of two people. A few of the rest have somebody far off, who is not to count."""
    rng = np.random.default_rng(index)
    length = int(rng.uniform(2, 4) * SAMPLE_RATE)
    clip, other = (
        augment.excerpt(rng, voices[one], length) for one in rng.choice(len(voices), 2, replace=False)
    )
    if index % 2 or rng.random() < 0.2:
        clip = augment.mix(clip, other, rng.uniform(0, 6) if index % 2 else rng.uniform(15, 30))
    place = places.place(KINDS[rng.integers(len(KINDS))], rng, surroundings)
    heard = spoken(place.play(rng, Segment(clip, np.ones(length // TICK, bool))).samples)
    return network(heard, local=PART)[0] if len(heard) > 1.5 * SAMPLE_RATE else None


held_out = {path.name for path in (speech / "calibration").iterdir()}
folders = [
    files for name, files in audio.speaker_folders(speech / "background").items() if name not in held_out
]
voices = [one for one in parallel(voice, folders) if len(one) > 4 * SAMPLE_RATE]
rows = {index: row for index, row in enumerate(parallel(statistics, range(CLIPS))) if row is not None}
inputs = np.array(list(rows.values()))
mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
fitted = LogisticRegression(C=0.02, max_iter=500).fit((inputs - mean) / spread, [index % 2 for index in rows])
weights = fitted.coef_[0] / spread
OVERLAP.write_bytes(
    safetensors.numpy.save(
        {"column": np.append(weights, fitted.intercept_ - mean @ weights).astype(np.float32)}
    )
)
