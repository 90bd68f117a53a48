"""Make the compensation, cohort and calibration that ship with `compact` or, given its network, with `neural`.

python scripts/train_network_model.py SPEECH [CAMPPLUS.onnx]
"""

import sys
from dataclasses import replace
from pathlib import Path

import spkengine
from spkengine.cli.output import progress_bar
from spkengine.model.choose import choose_recipe
from spkengine.model.file import MAIN, Alternative, Model
from spkengine.plugin.registry import Registry
from spkengine.scratch import scratch_folder

CHOICES = ({"vad": "energy"}, {"vad": "ltsd"}, {"denoise": True}, {"vad": "ltsd", "denoise": True})

# Added to the threshold where both sides are on the telephone. Plain cosines have been measured on real calls, which
# made strangers a little less alike than our made-up lines do to `compact`, and much more alike to CAM++.
CALLS = {"compact": -0.02, "neural": 0.06}

# Added everywhere, which is about 0.1 on the scale. Without it CAM++ let in 1.3 % of strangers of one sex and one first
# language, among 80 people of speechocean762 who have no part in this model.
EVERYWHERE = {"compact": 0, "neural": 0.015}


def ship(model: Model) -> None:
    """It must not say where the network happened to be. The other VADs barely move its scores, so one fit serves."""
    name, registry = model.recipe.backend.name, Registry()
    plain, *others = (
        choose_recipe(spkengine.Config(backend=name, **one), registry) for one in ({}, *CHOICES)
    )
    fitted = model.subsystems[MAIN].calibration
    start = (fitted.start[0] + EVERYWHERE[name], *fitted.start[1:-1], fitted.start[-1] + CALLS[name])
    subsystem = replace(model.subsystems[MAIN], calibration=fitted.model_copy(update={"start": start}))
    model = replace(model, subsystems={MAIN: subsystem})
    calibrations = {MAIN: model.subsystems[MAIN].calibration}
    alternatives = [Alternative(recipe=recipe, calibrations=calibrations) for recipe in others]
    file = plain.create_backend(registry).models[0]
    file.write_bytes(replace(model, recipe=plain, alternatives=alternatives).to_bytes())


if __name__ == "__main__":
    speech, *network = (Path(argument).absolute() for argument in sys.argv[1:])
    with scratch_folder() as folder, progress_bar() as progress:
        # Only people whom the network has never heard.
        for speaker in (*(speech / "calibration").iterdir(), *(speech / "crowd").iterdir()):
            (folder / speaker.name).symlink_to(speaker)
        model = spkengine.train(
            folder,
            backend="neural" if network else "compact",
            options={"model_file": network[0]} if network else None,
            noise=speech / "noise",
            impulses=speech / "impulses",
            progress=progress,
        )
    ship(model)
