"""Write a small store and model of the present format, from the synthetic voices: python scripts/make_fixtures.py N

Run it once for each new format. The files of earlier formats are never written again.
"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

import spkengine
from spkengine import Audio, Engine, audio
from spkengine.demo import SAMPLES

stem = Path(__file__).parents[1] / "tests" / "fixtures" / f"format-{sys.argv[1]}"
if stem.with_suffix(".db").exists():
    sys.exit(f"{stem}.db exists")
voices = {name: audio.read(SAMPLES / "enroll" / name / "passage.opus") for name in ("john", "cori")}

with tempfile.TemporaryDirectory() as corpus:
    for name, samples in voices.items():
        for rate in range(11_000, 23_000, 1_000):  # Played at another rate, a voice is somebody else's.
            Path(corpus, f"{name}{rate}").mkdir()
            soundfile.write(Path(corpus, f"{name}{rate}", "passage.wav"), samples, rate)
    model = spkengine.train(corpus, options={"components": 8, "dimensions": 96, "nuisance_rank": 4}, copies=1)
model.save(stem.with_suffix(".safetensors"))

with Engine.open(stem.with_suffix(".db"), model=stem.with_suffix(".safetensors")) as engine:
    engine.enroll("John", Audio(voices["john"][: 7 * 16_000], 16_000))
    engine.enroll("Cori é", Audio(voices["cori"][: 7 * 16_000], 16_000))
    Image.new("RGB", (8, 8), "teal").save(avatar := io.BytesIO(), "PNG")
    engine.set_profile("John", age=40, sex="male", avatar=avatar.getvalue())
    engine.set_noise(Audio(np.random.default_rng(0).normal(0, 0.1, 8_000), 16_000))
    print(
        [(one.name, one.score) for one in engine.identify(SAMPLES / "probes/john.opus").candidates],
        engine.speakers(),
    )
