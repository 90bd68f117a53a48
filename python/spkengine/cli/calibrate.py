"""The commands that fit a store to its own people and its own room."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spkengine.cli import exits, output
from spkengine.cli import options as o
from spkengine.errors import ArgumentError


def calibrate(
    folder: Annotated[
        Path | None,
        Argument(help="A sub-folder of recordings for each speaker; by default, the people enrolled."),
    ] = None,
    out: Annotated[Path | None, Option(help="Write the calibrated model here, and change no store.")] = None,
    replace: o.Replace = False,
    store: o.Store = None,
    config: o.ConfigFile = None,
    backend: o.Backend = None,
    option: o.BackendOptions = None,
    feature: o.Features = None,
    vad: o.Vad = None,
    denoise: o.Denoise = None,
    model: o.ModelFile = None,
    as_json: o.Json = False,
) -> None:
    """Calibrate a backend that ships no calibration, or make one stricter for your own speakers.

    A store seldom needs it: it corrects its own scores as people are enrolled.
    """
    from spkengine.model.choose import choose_model, speaker_model
    from spkengine.plugin.registry import Registry
    from spkengine.training.calibrate import calibrate, report
    from spkengine.training.corpus import folder_speakers

    chosen = o.load_config(config, backend, option, feature, vad, denoise=denoise, model=model)
    file = out and o.model_file(out, replace, folder, config, o.store_path(store))
    output.warn_of_folders(folder)
    with output.progress_bar() as progress:
        if out and folder and (chosen.chooses_model or not o.store_path(store).exists()):
            ready = speaker_model(choose_model(chosen, registry := Registry()), registry)
            fitted = calibrate(ready, folder_speakers(folder, ready), progress=progress)
        else:
            with o.open_engine(store, chosen, create=bool(folder and chosen.chooses_model)) as engine:
                if out:
                    fitted = engine.calibrated_model(folder, progress=progress)
                else:
                    with exits.committing():
                        result = engine.calibrate(folder, progress=progress)
    if file:
        result = report(fitted)
        with exits.committing():
            file.write(fitted.to_bytes())
    with output.beside(out):
        if as_json:
            output.say_json(result)
        else:
            where = f", in {out}" if out else ""
            output.say(f"Calibrated {result.backend} on {result.speakers:,} speakers{where}")
            output.say(result.summary)


def noise(
    file: Annotated[Path | None, Argument(help="A few seconds of the room, with nobody speaking.")] = None,
    forget: Annotated[
        bool, Option("--forget", help="Go back to estimating the noise from each clip.")
    ] = False,
    channel: o.Channel = None,
    track: o.Track = None,
    rate: o.RawRate = None,
    encoding: o.RawEncoding = None,
    store: o.Store = None,
) -> None:
    """Give the ltsd VAD and noise reduction a sample of the room's noise."""
    if bool(file) == forget:
        raise ArgumentError("give either a recording or --forget")
    with o.open_engine(store) as engine, exits.committing():
        engine.set_noise(file, channel=channel, track=track, rate=rate, encoding=encoding)
    output.say("Forgot the noise sample" if forget else "Kept the noise sample")
