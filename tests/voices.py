"""Speech for tests: the demo's synthetic voices, and the real speech in ../shared where it is there."""

import io
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from spkengine import Audio, audio
from spkengine.demo import SAMPLES

RATE = 16_000
ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("SPKENGINE_TEST_DATA", ROOT.parent / "shared"))

needs_shared = pytest.mark.skipif(
    not (SHARED / "speech").is_dir(), reason=f"there is no real speech in {SHARED}: set SPKENGINE_TEST_DATA"
)

read = cache(audio.read)


def passage_file(name):
    """About 25 s of john or cori."""
    return SAMPLES / "enroll" / name / "passage.opus"


def probe_file(name):
    """About 5 s of john, cori or the stranger, saying something else."""
    return SAMPLES / "probes" / f"{name}.opus"


def clip(samples, start=0, end=None):
    return Audio(samples[int(start * RATE) : None if end is None else int(end * RATE)], RATE)


def passage(name, start=0, end=None):
    return clip(read(passage_file(name)), start, end)


def probe(name, start=0, end=None):
    return clip(read(probe_file(name)), start, end)


def resampled(sound, rate):
    return Audio(soxr.resample(sound.samples, sound.sample_rate, rate), rate)


def another_voice(sound, factor):
    """Played faster or slower, a voice has another pitch and other formants."""
    return Audio(sound.samples, round(sound.sample_rate * factor))


def in_turn(*sounds):
    return Audio(np.vstack([sound.samples for sound in sounds]), RATE)


def at_once(first, second):
    length = min(len(first.samples), len(second.samples))
    return Audio(first.samples[:length] + second.samples[:length], RATE)


def softer(sound, decibels):
    return Audio(sound.samples * 10 ** (-decibels / 20), sound.sample_rate)


def gated(sound):
    """With digital silence wherever it is quiet, as a noise gate leaves it."""
    samples = sound.samples[:, 0]
    level = np.sqrt(np.convolve(samples**2, np.ones(480) / 480, "same"))
    return Audio(samples * np.convolve(level > samples.std() / 4, np.ones(80) / 80, "same"), RATE)


def encoded(sound, kind="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, sound.samples, sound.sample_rate, subtype, format=kind)
    return file.getvalue()


def noise(seconds, seed=0):
    return Audio(np.random.default_rng(seed).normal(0, 0.1, int(seconds * RATE)), RATE)


def silence(seconds):
    return Audio(np.zeros(int(seconds * RATE)), RATE)


def people_folder(parent, seconds=12):
    """Ten people, made from two voices at five speeds."""
    for name in ("john", "cori"):
        for speed in (1, 0.75, 0.87, 1.15, 1.3):
            (folder := parent / "people" / f"{name} at {speed}").mkdir(parents=True)
            (folder / "passage.wav").write_bytes(
                encoded(another_voice(passage(name, 0, seconds * speed), speed))
            )
    return parent / "people"
