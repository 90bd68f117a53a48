"""A store of a million people, on one thread: python benches/gallery.py [PART...]

It is made once if `SPKENGINE_BENCH_STORES` names a folder to keep it in.
"""

from timing import Row, duration, require, timed  # isort: skip

import argparse
import multiprocessing
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from speech import SPEECH
from stores import big_store, kept_path, kept_store, real_voices

from spkengine import Audio, Engine, audio, kernels
from spkengine.arrays import SAMPLE_RATE
from spkengine.engine.cache import Cache
from spkengine.plugin import unit
from spkengine.plugin.registry import Registry
from spkengine.plugin.vectors import voiceprints_of
from spkengine.store import Store

MILLION = 1_000_000
_PROBES, _TOP = 10, 5


def search() -> Iterator[tuple[str, Row]]:
    """From a probe's vector to the five best. Ours are named and calibrated; the peer's are rows and cosines."""
    import faiss

    with closing(Store.open(kept_store(MILLION))) as store:
        model, gallery = Cache(store, Registry(), None).current()
    rng, index = np.random.default_rng(0), faiss.IndexFlatIP(192)
    backend = model.scorers["main"].backend
    index.add(np.vstack([backend.prepare_voiceprints(block.voiceprints) for block in gallery.blocks]))
    # Each probe is somebody's voice on another day.
    places = rng.integers(MILLION, size=_PROBES).tolist()
    vectors = unit(np.array([index.reconstruct(place) + 0.04 * rng.normal(size=192) for place in places]))
    side = dict(real_voices("compact")[2].arrays)
    probes = [{**one, **side} for one in voiceprints_of(vectors)]

    found, ours = timed(lambda: [gallery.search(model.as_probe(one), _TOP)[0].name for one in probes])
    rows, theirs = timed(lambda: [int(index.search(one[None], _TOP)[1][0, 0]) for one in vectors])
    same = sum(name == gallery.name(row) for name, row in zip(found, rows, strict=True))
    quality = require(same == _PROBES, f"the same winner for {same} of {_PROBES} probes")
    yield "Search among 1,000,000", Row("faiss `IndexFlatIP`", ours / _PROBES, theirs / _PROBES, quality)


def seconds_of(call: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def _with_peak(work: Callable[[], dict[str, float]]) -> tuple[dict[str, float], float]:
    kernels.set_threads(1)
    return work(), int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1.024e-3


def alone(work: Callable[..., dict[str, float]], *arguments: Any) -> tuple[dict[str, float], float]:
    """The times that `work` gives in a process of its own, and the peak megabytes of that."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, partial(work, *arguments)).result()


def _add(path: Path) -> dict[str, float]:
    real_voices("compact")
    return {"add": seconds_of(big_store, path, MILLION)}


def _use(path: Path) -> dict[str, float]:
    files = [own[0] for own in list(audio.speaker_folders(SPEECH / "dev").values())[:5]]
    people = [audio.read(file)[: 25 * SAMPLE_RATE].copy() for file in files]
    clip = Audio(people[0][-5 * SAMPLE_RATE :], SAMPLE_RATE)

    def changes(engine: Engine, after: str, search: bool) -> dict[str, float]:
        times: dict[str, list[float]] = {}
        for samples in people:
            calls = {
                f"`enroll`, 20 s, {after}": partial(
                    engine.enroll, "new", Audio(samples[: 20 * SAMPLE_RATE], SAMPLE_RATE)
                ),
                **({"`identify` next": partial(engine.identify, clip)} if search else {}),
                f"`verify`, {after}": partial(engine.verify, "speaker 00003", clip),
                f"`remove`, {after}": partial(engine.remove, "speaker 00005"),
            }
            fifth = engine.voiceprint("speaker 00005")
            for title, call in calls.items():
                times.setdefault(title, []).append(seconds_of(call))
            engine.remove("new")
            engine.add_voiceprints([("speaker 00005", fifth)])
        return {title: statistics.median(own) for title, own in times.items()}

    start = time.perf_counter()
    with Engine.open(path) as engine:
        engine.identify(clip)
        times = {"`Engine.open` and the first `identify`": time.perf_counter() - start}
        times["`identify`, 5 s"] = statistics.median(seconds_of(engine.identify, clip) for _ in range(9))
        times |= changes(engine, "after an `identify`", True)
    with Engine.open(path) as engine:
        return times | changes(engine, "with no `identify` before", False)


def store() -> None:
    if not (path := kept_path(MILLION)).exists():
        times, megabytes = alone(_add, path)
        print(f"Added in {duration(times['add'])}, with the making of the vectors; peak {megabytes:.0f} MB")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(shutil.copy(kept_store(size), folder)) for size in (10, MILLION)]
        columns, peaks = zip(*(alone(_use, path) for path in paths), strict=True)
    print("| | Among 10 | Among 1,000,000 |\n|---|---|---|")
    print("| On disk |", *(f"{kept_store(size).stat().st_size / 1e6:.0f} MB |" for size in (10, MILLION)))
    print("| Peak memory of the process |", *(f"{peak:.0f} MB |" for peak in peaks))
    for title in columns[0]:
        print(f"| {title} |", *(f"{duration(times[title])} |" for times in columns))


def beside_faiss() -> None:
    import faiss

    kernels.set_threads(1)
    faiss.omp_set_num_threads(1)
    for title, row in search():
        times = f"{duration(row.ours)}, {row.peer} {duration(row.theirs)}"
        print(f"{title}: {times}, {row.theirs / row.ours:.2f}x; {row.quality}")


def app() -> None:
    import tui

    tui.main(MILLION)


def command_line() -> None:
    import commands

    commands.main((10, MILLION), commands.OF_ANY_STORE)


PARTS = {"store": store, "search": beside_faiss, "app": app, "cli": command_line}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default all")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
