"""Repeat the experiments of the two classic reports on real speech, and compare all backends.

    python benches/reports.py                 # every experiment; plots go to docs/images/
    python benches/reports.py speakers words  # only these
    python benches/reports.py table           # the backends, for docs/measurements.md

The first 20 s of a speaker's first session enrol. Times are CPU times on one thread.
"""

import argparse
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from matplotlib.figure import Figure
from numpy.typing import NDArray
from speech import ENROLLED, dev, options_for
from threadpoolctl import threadpool_limits

from spkengine import Audio, Config, Engine, kernels
from spkengine.arrays import SAMPLE_RATE, Frames, Samples
from spkengine.errors import NoSpeechError
from spkengine.evaluation.metrics import Trials, measure
from spkengine.frontend.features import Features
from spkengine.frontend.segments import Segment
from spkengine.model.choose import blank_model, choose_model, choose_recipe, speaker_model
from spkengine.model.speaker_model import Scorer
from spkengine.plugin.registry import Registry
from spkengine.scoring.calibration import threshold_for

Array = NDArray[Any]

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
PROBES_PER_SESSION = 6
GALLERY_SIZES = (2, 5, 10, 20, 30, 40, 50, 60, 70, 80)
SESSIONS = {False: "same session", True: "another session"}
RIGHT = "Named rightly (%)"


@dataclass(frozen=True)
class Task:
    """Who is enrolled, and for each probe whose it is and whether it is from another session."""

    names: list[str]
    enrolments: list[Samples]
    probes: list[Samples]
    owners: Array
    cross: Array


@cache
def task(probe_seconds: float, enrolled: int = ENROLLED, reserved: int = ENROLLED) -> Task:
    """The first `enrolled` samples enrol, and probes begin after the first `reserved`."""
    length = int(probe_seconds * SAMPLE_RATE)
    people = {name: own for name, own in dev().items() if len(own[0]) >= reserved + 5 * SAMPLE_RATE}
    rows = [
        (session[n * length : (n + 1) * length], owner, index > 0)
        for owner, (first, *others) in enumerate(people.values())
        for index, session in enumerate([first[reserved:], *others])
        for n in range(min(len(session) // length, PROBES_PER_SESSION))
    ]
    probes, owners, cross = zip(*rows, strict=True)
    enrolments = [own[0][:enrolled] for own in people.values()]
    return Task(list(people), enrolments, list(probes), np.array(owners), np.array(cross))


def scorer(**settings: Any) -> Scorer:
    """With no shared arrays unless the backend needs them, so that its default options have no head start."""
    registry, config = Registry(), Config.load(**settings)
    recipe = choose_recipe(config, registry)
    trained = recipe.create_backend(registry).needs_training
    model = choose_model(config, registry) if trained else blank_model(recipe, registry)
    return speaker_model(model, registry).scorers["wide"]


@cache
def gated(*arguments: float) -> list[list[list[Segment]]]:
    """The speech in a task's enrolments and in its probes, found once for all settings."""
    extractor, chosen = scorer(backend="classic").extractor, task(*arguments)
    return [
        [list(extractor.segments([clip])) for clip in clips] for clips in (chosen.enrolments, chosen.probes)
    ]


def heard(system: Scorer, *arguments: float) -> list[list[Features]]:
    return [[system.extractor.features(segments) for segments in side] for side in gated(*arguments)]


def scores_of(arguments: tuple[float, ...], **settings: Any) -> Array:
    """The backend's own scores (probes, speakers). A probe in which no speech is heard ties with everyone."""
    system = scorer(**settings)
    (enrolments, probes), backend = heard(system, *arguments), system.backend
    gallery = backend.pack([backend.enroll(speech.utterances) for speech in enrolments])
    scores = np.zeros((len(probes), len(enrolments)))
    frames = {
        row: np.concatenate(speech.utterances) for row, speech in enumerate(probes) if speech.utterances
    }
    scores[list(frames)] = backend.score(backend.prepare(list(frames.values())), gallery)
    return scores


def accuracy(scores: Array, chosen: Task, cross: bool, gallery: int | None = None) -> float:
    """Percent named rightly: the exact mean over all galleries of that size that hold the speaker."""
    rows, others = np.flatnonzero(chosen.cross == cross), scores.shape[1] - 1
    beaten = (scores[rows] < scores[rows, chosen.owners[rows], None]).sum(axis=1)
    drawn = np.arange((gallery or others + 1) - 1)
    return float(100 * ((beaten[:, None] - drawn).clip(0) / (others - drawn)).prod(axis=1).mean())


def plot(axes: Any, x: Sequence[float], curves: dict[str, list[float]], **labels: str) -> None:
    print(*labels.values(), list(x), sep=" | ")
    for label, values in curves.items():
        axes.plot(x, values, "o-", markersize=3, label=label)
        print(f"  {label}:", *(f"{value:.1f}" for value in values), flush=True)
    axes.set(**labels)
    axes.grid(alpha=0.3)
    axes.legend()


def panels(name: str, rows: int, columns: int) -> Iterator[Any]:
    """Yield each panel, and then save the picture."""
    figure = Figure((4.4 * columns, 3.3 * rows), layout="constrained")
    yield from figure.subplots(rows, columns).ravel()
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / f"reports-{name}.png", dpi=90)


def by_gallery(axes: Any, systems: dict[str, tuple[Array, Task]], cross: bool) -> None:
    curves = {
        label: [accuracy(*one, cross, size) for size in GALLERY_SIZES] for label, one in systems.items()
    }
    plot(axes, GALLERY_SIZES, curves, title=SESSIONS[cross], xlabel="Speakers enrolled", ylabel=RIGHT)


def speakers() -> None:
    systems = {f"{s} s probes": (scores_of((s,), backend="classic"), task(s)) for s in (2, 3, 4, 5)}
    for axes, cross in zip(panels("speakers", 1, 2), SESSIONS, strict=True):
        by_gallery(axes, systems, cross)


def parameters() -> None:
    def stack(mfcc: dict[str, int], lpc: dict[str, int]) -> dict[str, Any]:
        return {"features": [{"name": "mfcc", **mfcc}, {"name": "lpc", **lpc}]}

    sweeps: dict[str, tuple[tuple[int, ...], Callable[[int], dict[str, Any]]]] = {
        "Cepstra, MFCC alone": (
            (5, 10, 15, 20, 25, 30),
            lambda n: {"features": [{"name": "mfcc", "cepstra": n}]},
        ),
        "Filters, MFCC alone": (
            (20, 30, 40, 55, 70),
            lambda n: {"features": [{"name": "mfcc", "filters": n}]},
        ),
        "LPC order, LPC alone": ((7, 11, 15, 23, 31), lambda n: {"features": [{"name": "lpc", "order": n}]}),
        "LPC order, beside MFCC": ((7, 15, 23, 31), lambda n: stack({}, {"order": n})),
        "Frame length (ms)": ((16, 24, 32, 48, 64), lambda n: {"frame_ms": n, "shift_ms": n / 2}),
        "Mixture components": ((2, 4, 8, 16, 32, 64), lambda n: {"options": {"components": n}}),
    }
    for axes, (label, (values, settings)) in zip(panels("parameters", 2, 3), sweeps.items(), strict=True):
        runs = [scores_of((2,), backend="gmm", **settings(value)) for value in values]
        curves = {title: [accuracy(run, task(2), cross) for run in runs] for cross, title in SESSIONS.items()}
        plot(axes, values, curves, xlabel=label, ylabel=RIGHT)


def cpu_ms(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return 1_000 * (time.process_time() - start)


def scikit_learn() -> None:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    warnings.simplefilter("ignore", ConvergenceWarning)
    mixture = partial(GaussianMixture, 32, covariance_type="diag", reg_covar=1e-3, random_state=0)
    enrolments, probes = (
        [np.concatenate(speech.utterances or [np.zeros((1, 38), np.float32)]) for speech in side]
        for side in heard(scorer(backend="classic"), 2)
    )
    frames, counts = np.concatenate(probes), np.array(list(map(len, probes)))
    likelihoods = np.array([mixture().fit(own).score_samples(frames) for own in enrolments])
    systems = {
        f"spkengine, {init}": (scores_of((2,), backend="gmm", options={"init": init}), task(2))
        for init in ("k-means++", "k-means||")
    }
    systems["scikit-learn"] = (
        (np.add.reduceat(likelihoods, counts.cumsum() - counts, axis=1) / counts).T,
        task(2),
    )

    sizes, pool = (1_000, 4_000, 16_000, 64_000), np.concatenate(enrolments)
    fits: dict[str, Callable[[Frames], object]] = {
        "spkengine": lambda data: kernels.fit_gmm(data, 32, iterations=10, tolerance=0, init="random"),
        "scikit-learn": mixture(max_iter=10, tol=0, init_params="random_from_data").fit,
    }
    times = {
        label: [min(cpu_ms(partial(fit, pool[:size])) for _ in range(3)) for size in sizes]
        for label, fit in fits.items()
    }
    for index, axes in enumerate(panels("scikit-learn", 1, 3)):
        if index < len(SESSIONS):
            by_gallery(axes, systems, bool(index))
        else:
            labels = {"title": "10 rounds of EM", "xlabel": "Frames", "ylabel": "CPU time (ms)"}
            plot(axes, sizes, times, xscale="log", yscale="log", **labels)


def crbm() -> None:
    lengths = (2, 5, 10, 20, 30, 40)
    tasks = [(3, seconds * SAMPLE_RATE, lengths[-1] * SAMPLE_RATE) for seconds in lengths]
    runs = {name: [scores_of(one, backend=name) for one in tasks] for name in ("crbm", "gmm")}
    chosen = task(*tasks[0])
    for axes, (cross, title) in zip(panels("crbm", 1, 2), SESSIONS.items(), strict=True):
        curves = {name: [accuracy(run, chosen, cross) for run in own] for name, own in runs.items()}
        title = f"{title}, {len(chosen.names)} speakers"
        plot(axes, lengths, curves, title=title, xlabel="Seconds enrolled", ylabel=RIGHT)


def said(word: str, voice: str, speed: int, pitch: int, folder: Path) -> Samples:
    file = folder / "word.wav"
    subprocess.run(
        ["espeak-ng", "-v", f"en-us+{voice}", f"-s{speed}", f"-p{pitch}", "-w", file, word], check=True
    )
    samples, rate = soundfile.read(file, dtype="float32")
    return np.asarray(soxr.resample(samples, rate, SAMPLE_RATE)[: SAMPLE_RATE // 2])


def fullest(samples: Samples) -> Samples:
    """The half second that has the least pause in it."""
    halves = samples.reshape(-1, SAMPLE_RATE // 2)
    power = np.square(halves).reshape(len(halves), 25, -1).mean(axis=2)
    return np.asarray(halves[np.quantile(power, 0.25, axis=1).argmax()])


def duels(people: Sequence[tuple[Samples, Samples]], rate: int) -> list[float]:
    """For each pair of people and each of the two, the lead that `vq` gives them: NaN if it gives no answer."""
    with tempfile.TemporaryDirectory() as folder, Engine.open(Path(folder, "v.db"), backend="vq") as engine:
        scores = np.full((len(people), len(people)), np.nan)
        clips = [[Audio(soxr.resample(clip, SAMPLE_RATE, rate), rate) for clip in one] for one in people]
        for index, (enrolment, _) in enumerate(clips):
            try:
                engine.enroll(str(index), enrolment)
            except NoSpeechError:
                continue
        for row, (_, probe) in zip(scores, clips, strict=True):
            for candidate in engine.identify(probe, closed_set=True, top=len(people)).candidates:
                row[int(candidate.name)] = candidate.score
    pairs = list(combinations(range(len(people)), 2))
    return [scores[own, own] - scores[own, other] for pair in pairs for own, other in (pair, pair[::-1])]


def words() -> None:
    """Half a second on each side. Nobody in the real speech repeats a word, so espeak-ng says those."""
    digits, voices = ("zero", "one", "seven", "nine"), ("m1", "m3", "m7", "f2", "f4", "klatt")
    with tempfile.TemporaryDirectory() as folder:
        first, second = (
            {word: [said(word, voice, *manner, Path(folder)) for voice in voices] for word in digits}
            for manner in ((140, 50), (155, 55))
        )
    real = [
        (fullest(own[0][: 3 * SAMPLE_RATE]), fullest(own[0][15 * SAMPLE_RATE : 18 * SAMPLE_RATE]))
        for own in dev().values()
    ]
    cases = {
        "Synthetic voices, the same word": [
            list(zip(first[word], second[word], strict=True)) for word in digits
        ],
        "Synthetic voices, different words": [
            list(zip(first[word], second[other], strict=True))
            for word, other in zip(digits, digits[::-1], strict=True)
        ],
        "Real voices, different words": [real],
    }
    for label, groups in cases.items():
        for rate in (8_000, 16_000, 44_100):
            leads = np.concatenate([duels(people, rate) for people in groups])
            counts = (
                f"{(leads > 0).sum()} right, {(leads <= 0).sum()} wrong, {np.isnan(leads).sum()} unanswered"
            )
            print(f"{label}, {rate} Hz: {counts}", flush=True)


def table_row(backend: str, options: dict[str, Any] | None) -> list[float]:
    chosen = task(3)
    scores = np.full((len(chosen.probes), len(chosen.names)), -np.inf)

    def identify(row: Array, samples: Samples) -> None:
        for found in engine.identify(Audio(samples, SAMPLE_RATE), closed_set=True, top=len(row)).candidates:
            row[chosen.names.index(found.name)] = found.score

    with (
        tempfile.TemporaryDirectory() as folder,
        Engine.open(Path(folder, "v.db"), backend=backend, options=options) as engine,
    ):
        enrolments = zip(chosen.names, chosen.enrolments, strict=True)
        enrolling = [
            cpu_ms(partial(engine.enroll, name, Audio(clip, SAMPLE_RATE))) for name, clip in enrolments
        ]
        identifying = [cpu_ms(partial(identify, *one)) for one in zip(scores, chosen.probes, strict=True)]

    # Impostors are of the speaker's own source, so that microphones do not give the answer away.
    sources = np.array([name.partition("-")[0] for name in chosen.names])
    probe, claimed = np.nonzero(sources[chosen.owners, None] == sources)
    tried, owner = scores[probe, claimed], chosen.owners[probe]
    trials = Trials(tried, tried >= threshold_for(0.01), owner == claimed, chosen.cross[probe], probe, owner)
    kinds = [trials.where(trials.cross == cross) for cross in SESSIONS]
    return [
        *(accuracy(scores, chosen, cross) for cross in SESSIONS),
        *(100 * measure(kind, backend, "all", 0.01, calibrated=True).eer.value for kind in kinds),
        *(100 * kind.accepted[kind.target].mean() for kind in kinds),
        100 * trials.accepted[~trials.target].mean(),
        float(np.median(enrolling)),
        float(np.median(identifying)),
    ]


def table() -> None:
    systems = {
        "`neural`": ("neural", options_for("neural")),
        "`gmm-ubm`": ("gmm-ubm", None),
        "`gmm-ubm`, `llr`": ("gmm-ubm", {"scoring": "llr"}),
        **{f"`{name}`": (name, None) for name in ("jfa", "vq", "gmm", "crbm")},
    }
    print(
        "| Backend | Top-1 | EER | True claims accepted | Impostors accepted | Enrol (ms) | Identify (ms) |"
    )
    print("|---" * 7 + "|")
    cells = "{:.1f} / {:.1f} | " * 3 + "{:.1f} | {:.0f} | {:.1f} |"
    for label, system in systems.items():
        print(f"| {label} |", cells.format(*table_row(*system)), flush=True)


def main() -> None:
    experiments = {one.__name__: one for one in (speakers, parameters, scikit_learn, crbm, words)}
    everything = experiments | {"table": table}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(everything))
    names = parser.parse_args().names or experiments
    if unknown := set(names) - set(everything):
        parser.error(f"there is no experiment {unknown.pop()!r}")
    os.environ["SPKENGINE_THREADS"] = "1"
    kernels.set_threads(1)
    with threadpool_limits(1):
        for name in names:
            print(f"({name}: {cpu_ms(everything[name]) / 1_000:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
