"""The command that measures backends."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import spkengine
from spkengine.cli import options as o
from spkengine.cli import output

if TYPE_CHECKING:
    from spkengine import Config
    from spkengine.evaluation import Figure
    from spkengine.model.file import Model


def evaluate(
    corpus: Annotated[Path, Argument(help="A sub-folder of recordings for each speaker, or a trial list.")],
    backend: Annotated[
        list[str] | None, Option(metavar="NAME[,KEY=VALUE]", help="Repeat it to compare backends.")
    ] = None,
    model: Annotated[list[Path] | None, Option(help="A model file; repeat it to compare models.")] = None,
    root: Annotated[Path | None, Option(metavar="DIR", help="Where a trial list's recordings are.")] = None,
    enroll_seconds: Annotated[float, Option(help="The speech that enrols each speaker of a folder.")] = 20,
    probe_seconds: Annotated[float, Option(help="The speech in each probe cut from a folder.")] = 3,
    plots: Annotated[Path | None, Option(metavar="DIR", help="Write det.png and scores.png here.")] = None,
    false_accept_rate: o.Rate = None,
    store: Annotated[
        Path | None, Option(help="Measure this store's model too. Its people take no part.")
    ] = None,
    config: o.ConfigFile = None,
    option: o.BackendOptions = None,
    feature: o.Features = None,
    vad: o.Vad = None,
    as_json: o.Json = False,
) -> None:
    """Measure top-1 accuracy, equal error rate, minDCF and the rates at the threshold."""
    named = [o.choice(text) for text in backend or []]
    chosen = o.load_config(config, None, option, feature, vad, false_accept_rate=false_accept_rate)
    systems: list[Config | Model] = [
        *(o.load_config(config, one["name"], option, feature, vad, more=one["options"]) for one in named),
        *(spkengine.Config.load(chosen, model=file) for file in model or []),
    ]
    if store:
        with o.open_engine(store) as engine:
            systems.append(engine.model)
    output.warn_of_folders(corpus)
    with output.progress_bar() as progress:
        results = spkengine.evaluate(
            corpus,
            systems,
            config=chosen,
            root=root,
            enroll_seconds=enroll_seconds,
            probe_seconds=probe_seconds,
            plots=plots,
            progress=progress,
        )
    if as_json:
        for result in results:
            output.say_json(result)
        return
    output.show_table(
        [
            "Backend",
            "Session",
            "Trials",
            "Top-1 %",
            "EER %",
            "minDCF",
            "True claims\naccepted %",
            "Impostors\naccepted %",
        ],
        [
            [
                one.backend,
                one.sessions,
                f"{one.target_trials:,}\n{one.impostor_trials:,}",
                _cell(one.top1),
                _cell(one.eer),
                _cell(one.min_dcf, 1, 2),
                _cell(one.true_accepted),
                _cell(one.impostors_accepted),
            ]
            for one in results
        ],
    )
    output.say("Trials are true claims over impostors. Under each figure is its 95 % interval.")
    output.say(
        f"Accepted means at a false-accept rate of {chosen.false_accept_rate:g}, which needs a calibration."
    )


def _cell(figure: "Figure | None", scale: float = 100, digits: int = 1) -> str:
    if figure is None:
        return "-"
    value, low, high = (f"{number * scale:.{digits}f}" for number in (figure.value, figure.low, figure.high))
    return f"{value}\n{low}-{high}"
