"""Detection error trade-off curves and score histograms, as image files."""

import io
from collections.abc import Mapping
from pathlib import Path
from statistics import NormalDist

import numpy as np
from matplotlib.figure import Figure

from spkengine.errors import ArgumentError
from spkengine.evaluation.metrics import Sessions, Trials, error_curve
from spkengine.files import Output

Curves = Mapping[tuple[str, Sessions], tuple[Trials, float | None]]
"""For each backend and kind of session, its trials and its threshold."""

_TICKS = np.array([0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40])
_TITLES = {"same": "same session", "cross": "another session", "all": "all trials"}
_probit = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-6), 1 - 1e-6)))


def plot_files(folder: Path) -> list[Output]:
    """Where the plots will go. Ask before the work, so that a bad folder is refused then."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ArgumentError(f"cannot write plots in {folder}: {error.strerror}") from None
    return [Output(folder / name) for name in ("det.png", "scores.png")]


def write_plots(curves: Curves, folder: Path) -> None:
    for file, draw in zip(plot_files(folder), (_trade_off, _histograms), strict=True):
        draw(curves).savefig(image := io.BytesIO(), format="png", dpi=110)
        file.write(image.getvalue())


def _trade_off(curves: Curves) -> Figure:
    figure = Figure((6.5, 6), layout="constrained")
    axes, backends = figure.subplots(), list(dict.fromkeys(backend for backend, _ in curves))
    for (backend, sessions), (trials, threshold) in curves.items():
        misses, false_accepts = error_curve(trials, np.ones((1, trials.speaker.max() + 1)))
        colour, label = f"C{backends.index(backend)}", f"{backend}, {_TITLES[sessions]}"
        style = "--" if sessions == "same" else "-"
        axes.step(
            _probit(false_accepts[0]), _probit(misses[0]), style, where="pre", color=colour, label=label
        )
        if threshold is not None:
            rates = trials.accepted[~trials.target].mean(), 1 - trials.accepted[trials.target].mean()
            axes.plot(*_probit(rates), "o", color=colour)
    places, labels = _probit(_TICKS / 100), [f"{tick:g}" for tick in _TICKS]
    axes.set(xticks=places, xticklabels=labels, yticks=places, yticklabels=labels)
    axes.set(xlim=places[[0, -1]], ylim=places[[1, -1]], title="Detection errors (a dot marks the threshold)")
    axes.set(xlabel="Impostors accepted (%)", ylabel="True claims rejected (%)")
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _histograms(curves: Curves) -> Figure:
    backends, kinds = (list(dict.fromkeys(key[part] for key in curves)) for part in (0, 1))
    figure = Figure((5 * len(kinds), 2.8 * len(backends)), layout="constrained")
    grid = figure.subplots(len(backends), len(kinds), squeeze=False, sharex="row")
    for (backend, sessions), (trials, threshold) in curves.items():
        axes = grid[backends.index(backend), kinds.index(sessions)]
        for label, rows in (("impostors", ~trials.target), ("true claims", trials.target)):
            if len(scores := trials.scores[rows & np.isfinite(trials.scores)]):
                axes.hist(scores, 40, density=True, alpha=0.6, label=label)
        if threshold is not None:
            axes.axvline(threshold, color="black", linewidth=1, label="threshold")
        axes.set(title=f"{backend}, {_TITLES[sessions]}", xlabel="Score", yticks=[])
    grid[0, 0].legend()
    return figure
