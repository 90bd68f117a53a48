"""Record how the calibrated copy of CAM++ embeds the sample voices. A downloaded file must do the same.

python plugins/spkengine-neural/scripts/make_reference.py CAMPPLUS.onnx
"""

import sys
from pathlib import Path

import numpy as np
import safetensors.numpy

from spkengine import audio
from spkengine.demo import SAMPLES
from spkengine.plugin import SAMPLE_RATE, Framing
from spkengine_neural.agreement import REFERENCE
from spkengine_neural.backend import KaldiFbank
from spkengine_neural.network import Network, Session

# CAM++ pools 200 frames at a time. Exports differ in a last window that is not full, so each voice has one.
LENGTHS = {"cori": 120, "john": 230, "stranger": 270}

network, reference = Network(Session(Path(sys.argv[1]))), {}
for voice, length in LENGTHS.items():
    samples = audio.read(SAMPLES / "probes" / f"{voice}.opus")
    frames = KaldiFbank().extract(samples, Framing(SAMPLE_RATE, 25, 10, 0, SAMPLE_RATE / 2))
    reference[f"{voice}.frames"] = kept = frames[:length].astype(np.float16)
    reference[f"{voice}.embedding"] = network(kept.astype(np.float32))
REFERENCE.write_bytes(safetensors.numpy.save(reference))
