"""A model from a folder of speakers: the backend's shared arrays, a cohort and a calibration."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from spkengine.arrays import Arrays
from spkengine.cluster import Cluster, workers
from spkengine.config import Config, Options, StrPath, validate
from spkengine.errors import ModelError
from spkengine.frontend.segments import Segment, excerpt, joined
from spkengine.jobs import Mapper, Progress, tracked
from spkengine.model.choose import blank_model, choose_recipe, speaker_model
from spkengine.model.file import Model, Subsystem
from spkengine.model.speaker_model import Scorer, SpeakerModel
from spkengine.plugin import EmbeddingBackend, Plugin, checked
from spkengine.plugin.registry import Registry
from spkengine.scratch import scratch_folder
from spkengine.stack import Stack
from spkengine.training import embeddings
from spkengine.training.augment import Rng, coloured_noise, load_folder, telephone
from spkengine.training.calibrate import calibrate
from spkengine.training.channels import Channel, Surroundings, far_microphone, microphone
from spkengine.training.corpus import (
    LEAST_SPEAKERS,
    Speakers,
    evenly,
    folder_speakers,
    split,
)
from spkengine.training.spool import Spool, SpooledSet

_COHORT_SECONDS, _LEAST_COHORT_SECONDS = 20, 3


class Effort(Options):
    """What bounds the work of training and the size of the model."""

    copies: int = Field(
        3, ge=0, le=20, description="Degraded and speed-changed copies of the training speech"
    )
    cohort_size: int = Field(
        700, ge=0, le=10_000, description="Voiceprints that scores are normalised against"
    )
    calibration_speakers: int = Field(280, ge=LEAST_SPEAKERS, le=10_000, description="Most to hold out")


def train(
    folder: StrPath,
    *,
    backend: str | None = None,
    options: Mapping[str, Any] | None = None,
    config: Config | StrPath | None = None,
    plugins: Iterable[type[Plugin]] = (),
    noise: StrPath | None = None,
    impulses: StrPath | None = None,
    copies: int | None = None,
    cohort_size: int | None = None,
    calibration_speakers: int | None = None,
    client: "Cluster | None" = None,
    scratch: StrPath | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Model:
    """Train on `folder`, which has a sub-folder of recordings for each speaker.

    `noise` and `impulses` are folders of recordings to degrade the speech with, besides synthetic ones.
    `Effort` describes the three counts. The speakers who calibrate the model have no other part in it.
    `client` is a Dask client or a scheduler's address, whose workers read the files. Frames are kept meanwhile in
    `scratch`, or the system's temporary folder, which they must reach too.
    """
    counts = {"copies": copies, "cohort_size": cohort_size, "calibration_speakers": calibration_speakers}
    effort = validate(Effort, {key: value for key, value in counts.items() if value is not None}, "training")
    registry = Registry(plugins)
    recipe = choose_recipe(Config.load(config, backend=backend, options=options, **settings), registry)
    blank = speaker_model(blank_model(recipe, registry), registry)
    everyone = folder_speakers(folder if client is None else Path(folder).absolute(), blank)
    if len(everyone) < 2 * LEAST_SPEAKERS:
        raise ModelError(
            f"training needs {2 * LEAST_SPEAKERS} speakers, and hundreds to do well, but {folder} has "
            f"{len(everyone)}: `spkengine calibrate` fits an existing model to as few as {LEAST_SPEAKERS}"
        )
    speakers, held_out = split(everyone, effort.calibration_speakers)
    surroundings = Surroundings(
        *(() if path is None else load_folder(Path(path)) for path in (noise, impulses))
    )

    with workers(client) as run:
        if isinstance(blank, Scorer) and isinstance(blank.backend, EmbeddingBackend):
            sessions = embeddings.hear(blank, everyone, surroundings, progress, run)
            return embeddings.fit(blank, sessions, 3_000 if cohort_size is None else effort.cohort_size)
        with _scratch_folder(scratch) as frames:
            spool = Spool(speakers, blank, surroundings, effort.copies, Path(frames), run)
            subsystems = {
                name: Subsystem(
                    checked.train(recipe.create_backend(registry), SpooledSet(spool, name, progress))
                )
                for name in blank.scorers
            }
        trained = speaker_model(Model(recipe, subsystems), registry)
        cohort = _cohort(trained, speakers, surroundings, effort.cohort_size, progress, run)
        card = {
            "training_speakers": len(spool.seconds),
            "training_hours": round(sum(spool.seconds.values()) / 3600, 2),
            "copies": effort.copies if spool.seconds else 0,
            "noises": len(surroundings.noises),
            "impulses": len(surroundings.impulses),
            "cohort_size": len(cohort),
        }
        subsystems = {
            name: replace(part, cohort=Stack.of([one[name] for one in cohort]))
            for name, part in subsystems.items()
        }
        return calibrate(
            speaker_model(Model(recipe, subsystems, card), registry), held_out, progress=progress, run=run
        )


@contextmanager
def _scratch_folder(parent: StrPath | None) -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(scratch_folder(parent))
        except OSError as error:
            raise ModelError(f"cannot make a folder for frames in {parent}: {error.strerror}") from None
        yield folder


def held_out_speakers(folder: StrPath, model: SpeakerModel, count: int | None = None) -> Speakers:
    """Those whom `train` keeps apart in `folder`, given `count` as its `calibration_speakers`."""
    everyone = folder_speakers(folder, model)
    return split(everyone, count or Effort().calibration_speakers)[1]


def _cohort(
    model: SpeakerModel,
    speakers: Speakers,
    surroundings: Surroundings,
    size: int,
    progress: Progress | None,
    run: Mapper,
) -> list[dict[str, Arrays]]:
    """Most are degraded, so that a probe in noise or in a room finds others there to be measured against."""
    readers = evenly(list(speakers.values()), size)

    def enroll(index: int) -> dict[str, Arrays] | None:
        segments = readers[index]()
        if not segments or (whole := joined(segments)).speech_seconds < _LEAST_COHORT_SECONDS:
            return None
        segment, rng = excerpt(whole, 0, _COHORT_SECONDS), np.random.default_rng([2, index])
        segment = _cohort_channel(index, rng, surroundings, len(segment.samples)).play(rng, segment)
        # Likewise for telephone lines, which would make all who use one sound alike.
        called = Segment(telephone(segment.samples), segment.speech) if index % 7 in (2, 5) else segment
        made = {}
        for name, scorer in model.scorers.items():
            if not (
                utterances := scorer.extractor.features([called if scorer.telephone else segment]).utterances
            ):
                return None
            made[name] = checked.enroll(scorer.backend, utterances)
        return made

    cohort = [
        one for one in tracked(enroll, range(len(readers)), "Enrolling the cohort", progress, run) if one
    ]
    return cohort if len(cohort) >= LEAST_SPEAKERS else []  # So few would only add noise to the scores.


def _cohort_channel(index: int, rng: Rng, surroundings: Surroundings, samples: int) -> Channel:
    """Of nine people, three are in noise, two among echoes, two at other microphones and two as recorded."""
    match index % 9:
        case 0 | 3 | 6:
            return Channel(None, coloured_noise(rng, samples, rng.uniform(0, 2)), rng.uniform(5, 20))
        case 1 | 5:
            return Channel(far_microphone(rng))
        case 8:
            return surroundings.any_channel(rng)
        case 4:
            return Channel(microphone(rng, echoes=False))
    return Channel()
