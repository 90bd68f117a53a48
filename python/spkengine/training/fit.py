"""Calibrating a model that is in no store, and saying what a calibration supports."""

from collections.abc import Iterable
from typing import Any

from spkengine.config import Config, StrPath
from spkengine.jobs import Progress
from spkengine.model.choose import choose_model
from spkengine.model.file import Model
from spkengine.plugin import Plugin
from spkengine.plugin.registry import Registry
from spkengine.results import CalibrationReport
from spkengine.training.calibrate import calibrate
from spkengine.training.corpus import folder_speakers


def calibrate_folder(
    folder: StrPath,
    *,
    config: Config | StrPath | None = None,
    plugins: Iterable[type[Plugin]] = (),
    progress: Progress | None = None,
    **settings: Any,
) -> Model:
    """The model that the settings choose, calibrated on a folder with a sub-folder for each speaker."""
    registry = Registry(plugins)
    model = choose_model(Config.load(config, **settings), registry)
    speakers = folder_speakers(folder, model.recipe.create_listener(registry))
    return calibrate(model, speakers, registry, progress=progress)


def report(model: Model) -> CalibrationReport:
    return CalibrationReport(
        backend=model.recipe.backend.name,
        speakers=max(band["speakers"] for band in model.card["calibration"].values()),
        lowest_false_accept_rate=max(
            part.calibration.lowest_rate for part in model.bands.values() if part.calibration
        ),
    )
