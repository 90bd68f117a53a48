"""Calibrate a shipped model for the other built-in VADs and for noise reduction, on the speakers that `train` held out.

python scripts/add_calibrations.py MODEL FOLDER
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from spkengine import Config
from spkengine.model.choose import choose_model, speaker_model
from spkengine.model.file import Alternative, Model
from spkengine.plugin.registry import Registry
from spkengine.training.calibrate import calibrate
from spkengine.training.train import held_out_speakers

CHOICES = ({"vad": "energy"}, {"vad": "ltsd"}, {"denoise": True}, {"vad": "ltsd", "denoise": True})

file, folder = map(Path, sys.argv[1:])
model, registry, alternatives = Model.load(file), Registry(), []
speakers = {
    name: cache(read) for name, read in held_out_speakers(folder, speaker_model(model, registry)).items()
}
for choice in CHOICES:
    chosen = choose_model(Config.load(model=file, **choice), registry)
    fitted = calibrate(speaker_model(chosen, registry), speakers)
    calibrations = {name: one.calibration for name, one in fitted.subsystems.items()}
    alternatives.append(Alternative(recipe=fitted.recipe, calibrations=calibrations))
file.write_bytes(replace(model, alternatives=alternatives).to_bytes())
