"""The command that measures backends, and who spoke when."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import spkengine
from spkengine.cli import options as o
from spkengine.cli import output
from spkengine.errors import ArgumentError

if TYPE_CHECKING:
    from spkengine import Config, Engine
    from spkengine.evaluation import DiarizationEvaluation, Evaluation, Figure
    from spkengine.model.file import Model

_WHO = "Who spoke when"
_COLLAR = 0.25


def evaluate(
    corpus: Annotated[
        Path,
        Argument(
            help="A sub-folder of recordings for each speaker, a trial list or a Kaldi folder. "
            "With --reference: a recording or a folder to label, or an .rttm file of turns."
        ),
    ],
    backend: Annotated[
        list[str] | None, Option(metavar="NAME[,KEY=VALUE]", help="Repeat it to compare backends.")
    ] = None,
    model: Annotated[list[Path] | None, Option(help="A model file; repeat it to compare models.")] = None,
    root: Annotated[Path | None, Option(metavar="DIR", help="Where a trial list's recordings are.")] = None,
    enroll_seconds: Annotated[float, Option(help="The speech that enrols each speaker of a folder.")] = 20,
    probe_seconds: Annotated[float, Option(help="The speech in each probe cut from a folder.")] = 3,
    plots: Annotated[Path | None, Option(metavar="DIR", help="Write det.png and scores.png here.")] = None,
    scores: Annotated[
        Path | None, Option(metavar="FILE", help="Write each trial's score here, as CSV.")
    ] = None,
    reference: Annotated[
        Path | None,
        Option(
            "--reference",
            "--rttm",
            metavar="RTTM",
            help="The true turns: a file, or a folder of them.",
            rich_help_panel=_WHO,
        ),
    ] = None,
    uem: Annotated[
        Path | None, Option("--uem", metavar="UEM", help="Score only these stretches.", rich_help_panel=_WHO)
    ] = None,
    collar: Annotated[
        float,
        Option(help="The seconds not scored on each side of a true start or end.", rich_help_panel=_WHO),
    ] = _COLLAR,
    skip_overlap: Annotated[
        bool,
        Option("--skip-overlap", help="Leave out where several people speak at once.", rich_help_panel=_WHO),
    ] = False,
    known_count: Annotated[
        bool,
        Option("--known-count", help="Tell `label` how many people the reference has.", rich_help_panel=_WHO),
    ] = False,
    false_accept_rate: o.Rate = None,
    store: Annotated[
        Path | None,
        Option(help="Measure this store's model too. Its people take no part, except with --reference."),
    ] = None,
    config: o.ConfigFile = None,
    option: o.BackendOptions = None,
    feature: o.Features = None,
    vad: o.Vad = None,
    as_json: o.Json = False,
) -> None:
    """Measure top-1 accuracy, equal error rate, minDCF and the rates at the threshold.

    With --reference, measure who spoke when: the diarization error rate (DER) and its parts.
    """
    if reference:
        _refuse({"--root": root, "--plots": plots, "--scores": scores}, "has no use with --reference")
    elif corpus.suffix.lower() == ".rttm":
        raise ArgumentError(
            "an RTTM file is measured against, as in `evaluate RECORDINGS --reference TRUE.rttm`"
        )
    else:
        given = {
            "--uem": uem,
            "--collar": collar != _COLLAR,
            "--skip-overlap": skip_overlap,
            "--known-count": known_count,
        }
        _refuse(given, "needs --reference")
    named = [o.choice(text) for text in backend or []]
    chosen = o.load_config(config, None, option, feature, vad, false_accept_rate=false_accept_rate)
    systems: list[Config] = [
        *(o.load_config(config, one["name"], option, feature, vad, more=one["options"]) for one in named),
        *(spkengine.Config.load(chosen, model=file) for file in model or []),
    ]
    if reference:
        if len(systems) + bool(store) > 1:
            raise ArgumentError("with --reference, give one --backend, --model or --store at a time")
        settings = (
            systems[0]
            if systems
            else chosen
            if config or option or feature or vad or false_accept_rate
            else None
        )
        with _labeller(store, settings) as labeller, output.progress_bar() as progress:
            errors = spkengine.evaluate_diarization(
                corpus,
                reference,
                uem=uem,
                collar=collar,
                skip_overlap=skip_overlap,
                known_count=known_count,
                engine=labeller,
                progress=progress,
            )
        _show_diarization(errors, as_json)
        return

    from spkengine.evaluation.trial_list import list_in

    stored: list[Model] = []
    if store:
        with o.open_engine(store) as engine:
            stored.append(engine.model)
    if not list_in(corpus):
        output.warn_of_folders(corpus)
    with output.progress_bar() as progress:
        results = spkengine.evaluate(
            corpus,
            [*systems, *stored],
            config=chosen,
            root=root,
            enroll_seconds=enroll_seconds,
            probe_seconds=probe_seconds,
            plots=plots,
            scores=scores,
            progress=progress,
        )
    with output.beside(scores):
        _show_verification(results, chosen.false_accept_rate, as_json)


def _refuse(options: Mapping[str, object], reason: str) -> None:
    if given := next((name for name, value in options.items() if value), None):
        raise ArgumentError(f"{given} {reason}")


def _labeller(store: Path | None, config: "Config | None") -> "AbstractContextManager[Engine | None]":
    """None where nothing is chosen: a new store would take the best backend, and might download it."""
    from spkengine.store.database import MEMORY

    if store:
        return o.open_engine(store, config)
    return spkengine.Engine.open(MEMORY, config=config) if config else nullcontext()


def _show_diarization(result: "DiarizationEvaluation", as_json: bool) -> None:
    for warning in result.warnings:
        output.warn(warning, err=True)
    if as_json:
        output.say_json(result)
        return
    output.show_columns(
        ["Recording", "Speech s", "DER %", "Missed %", "False alarm %", "Confused %", "Speakers", "Found"],
        [
            [
                one.recording or "(all)",
                f"{one.speech_seconds:.1f}",
                *(
                    "-" if rate is None else f"{100 * rate:.1f}"
                    for rate in (one.der, one.missed, one.false_alarm, one.confused)
                ),
                one.reference_speakers,
                one.found_speakers,
            ]
            for one in (*result.recordings, result.total)
        ],
    )
    output.say(f"The number of speakers is right in {result.right_counts} of {len(result.recordings)}.")
    overlap = "left out" if result.skip_overlap else "scored"
    output.say(f"The collar is {result.collar:g} s on each side, and overlapping speech is {overlap}.")


def _show_verification(results: "list[Evaluation]", rate: float, as_json: bool) -> None:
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
    output.say(f"Accepted means at a false-accept rate of {rate:g}, which needs a calibration.")


def _cell(figure: "Figure | None", scale: float = 100, digits: int = 1) -> str:
    if figure is None:
        return "-"
    value, low, high = (f"{number * scale:.{digits}f}" for number in (figure.value, figure.low, figure.high))
    return f"{value}\n{low}-{high}"
