"""Make the cohort and the calibration that ship with spkengine-neural.

python scripts/train_neural_model.py SPEECH CAMPPLUS.onnx
"""

import sys
from dataclasses import replace
from pathlib import Path

import spkengine
from spkengine.cli.output import progress_bar
from spkengine_neural.backend import Neural

speech, network = map(Path, sys.argv[1:])
with progress_bar() as progress:
    model = spkengine.train(
        speech / "background",
        backend="neural",
        options={"model_file": network},
        noise=speech / "noise",
        impulses=speech / "impulses",
        copies=0,
        cohort_size=360,
        calibration_speakers=160,
        progress=progress,
    )
# The model is bound to the network's weights, and must not say where they happened to be.
backend = model.recipe.backend.model_copy(update={"options": Neural.Config().model_dump()})
Neural.models[0].write_bytes(
    replace(model, recipe=model.recipe.model_copy(update={"backend": backend})).to_bytes()
)
