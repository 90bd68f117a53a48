"""A model from a folder of speakers: the backend's shared arrays, a cohort and a calibration."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from spkengine.audio import blocks, speaker_folders
from spkengine.config import Config, StrPath
from spkengine.jobs import Progress, tracked
from spkengine.model.calibration import Calibration
from spkengine.model.choose import choose_recipe
from spkengine.model.file import BandModel, Model
from spkengine.model.scorer import Scorer
from spkengine.pipeline.bands import BANDS
from spkengine.pipeline.listener import Speech
from spkengine.plugin import Plugin, TrainingSpeaker, checked
from spkengine.plugin.registry import Registry


class Speakers(list):
    def sample(self, frames):
        everything = np.concatenate([u for speaker in self for u in speaker.sessions[0]])
        return everything[:: -(-len(everything) // frames)]


def train(
    folder: StrPath,
    *,
    backend: str | None = None,
    options: Mapping[str, Any] | None = None,
    config: Config | StrPath | None = None,
    plugins: Iterable[type[Plugin]] = (),
    noise: StrPath | None = None,
    impulses: StrPath | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Model:
    """Train on `folder`, which has a sub-folder of recordings for each speaker."""
    registry = Registry(plugins)
    recipe = choose_recipe(Config.load(config, backend=backend, options=options, **settings), registry)
    listener, folders = recipe.create_listener(registry), speaker_folders(folder)

    def hear(files):
        pieces = [piece for file in files for piece in listener.pieces(blocks(file))]
        return {band: listener.speech(pieces, band) for band in BANDS}

    heard = list(tracked(hear, list(folders.values()), "Listening", progress))
    bands = {}
    for band in BANDS:
        speech = [one[band] for one in heard if one[band].seconds > 8]
        held_out = speech[::4]
        rest = [one for index, one in enumerate(speech) if index % 4]
        speakers = Speakers(TrainingSpeaker("", [one.utterances]) for one in rest)
        shared = checked.train(recipe.create_backend(registry), speakers)
        scorer = Scorer(recipe.create_backend(registry), BandModel(shared))
        cohort = [scorer.enroll(one).arrays for one in rest[::3]]
        scorer = Scorer(recipe.create_backend(registry), BandModel(shared, cohort))
        probes = [Speech([np.concatenate(one.utterances)[:190]], 3, one.snr_db) for one in held_out]
        scores = scorer.score(scorer.prepare(probes), scorer.pack([scorer.enroll(one) for one in held_out]))
        apart = np.abs(np.subtract.outer(*[np.arange(len(scores))] * 2))
        bands[band] = BandModel(shared, cohort, Calibration.fit(scores[(apart > 0) & (apart < 20)]))
    return Model(recipe, bands, {"speakers": len(folders)})
