"""The commands that make models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import spkengine
from spkengine.cli import exits, output
from spkengine.cli import options as o
from spkengine.cli.recognize import Scheduler


def train(
    folder: Annotated[Path, Argument(help="A sub-folder of recordings for each speaker.")],
    out: Annotated[Path, Option(help="The model file to write.")] = Path("model.safetensors"),
    replace: o.Replace = False,
    noise: Annotated[Path | None, Option(metavar="DIR", help="Noises to mix into the speech.")] = None,
    impulses: Annotated[
        Path | None, Option(metavar="DIR", help="Impulse responses to play it through.")
    ] = None,
    copies: Annotated[
        int | None, Option(help="Degraded and speed-changed copies of the speech to learn from (3).")
    ] = None,
    cohort_size: Annotated[int | None, Option(help="Voiceprints to normalise scores against (700).")] = None,
    calibration_speakers: Annotated[
        int | None, Option(help="The most speakers to hold out for the calibration (280).")
    ] = None,
    scheduler: Scheduler = None,
    scratch: Annotated[
        Path | None, Option(metavar="DIR", help="Keep frames here meanwhile. All workers must reach it.")
    ] = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    backend: o.Backend = None,
    option: o.BackendOptions = None,
    feature: o.Features = None,
    vad: o.Vad = None,
    denoise: o.Denoise = None,
    as_json: o.Json = False,
) -> None:
    """Build and calibrate a model. Use it with `enroll --model` or `rebuild --model`.

    Of a backend such as compact, the network stays as it is: this fits what surrounds it.
    """
    chosen = o.load_config(config, backend, option, feature, vad, denoise=denoise)
    file = o.model_file(out, replace, folder, noise, impulses, config)
    output.warn_of_folders(folder)
    with output.progress_bar() as progress:
        model = spkengine.train(
            folder,
            config=chosen,
            noise=noise,
            impulses=impulses,
            copies=copies,
            cohort_size=cohort_size,
            calibration_speakers=calibration_speakers,
            client=scheduler,
            scratch=scratch,
            progress=progress,
        )
    with exits.committing():
        file.write(model.to_bytes())
    with output.beside(out):
        if as_json:
            output.say_fields(file=out, **model.card)
        else:
            output.say(f"Wrote {out}")
