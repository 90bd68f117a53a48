"""Every public call with every backend, VAD and feature, on small and large inputs: python benches/calls.py [WORD]"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from speech import dev, options_for
from timing import duration, timed

from engine import people, scratch, sound
from spkengine import Engine, kernels
from spkengine.arrays import SAMPLE_RATE
from spkengine.plugin.listing import list_plugins

COLUMNS = (
    "enroll 20 s",
    "verify 0.5 s",
    "verify 5 s",
    "embed 5 s",
    "compare 5 s",
    "identify 5 s",
    "identify 10 min",
    "label 1 min",
    "listen 10 s",
    "rebuild 10",
)


def choices() -> dict[str, dict[str, Any]]:
    plugins = [plugin for plugin in list_plugins() if not plugin.error]
    backends = {
        p.name: {"backend": p.name, "options": options_for(p.name)} for p in plugins if p.kind == "backend"
    }
    vads = [p.name for p in plugins if p.kind == "vad" and p.name != "gate"]
    features = [p.name for p in plugins if p.kind == "feature" and p.package == "spkengine"]
    return (
        backends
        | {"gmm-ubm, llr": {"backend": "gmm-ubm", "options": {"scoring": "llr"}}}
        | {"compact, denoise": {"backend": "compact", "denoise": True}}
        | {f"compact, {name}": {"backend": "compact", "vad": name} for name in vads}
        | {f"gmm, {name}": {"backend": "gmm", "features": [name]} for name in features}
    )


def measure(settings: dict[str, Any]) -> list[float]:
    speech = people(10)
    talk = np.concatenate([sessions[0][-6 * SAMPLE_RATE :] for sessions in islice(dev().values(), 10)])
    with Engine.open(scratch(".db"), **settings) as engine:
        enrolments = []
        for name, samples in speech.items():
            start = time.perf_counter()
            engine.enroll(name, sound(samples))
            enrolments.append(time.perf_counter() - start)
        calls: list[Callable[[], object]] = [
            partial(engine.verify, name, sound(talk[SAMPLE_RATE : 3 * SAMPLE_RATE // 2])),
            partial(engine.verify, name, sound(talk[: 5 * SAMPLE_RATE])),
            partial(engine.embed, sound(talk[: 5 * SAMPLE_RATE])),
            partial(engine.compare, engine.voiceprint(name), sound(talk[: 5 * SAMPLE_RATE])),
            partial(engine.identify, sound(talk[: 5 * SAMPLE_RATE])),
            partial(engine.identify, sound(np.tile(talk, 10))),
            partial(engine.label, sound(talk), closed_set=True),
            lambda: engine.listen(closed_set=True).feed(sound(talk[: 10 * SAMPLE_RATE])),
            partial(engine.rebuild, gate=False),
        ]
        return [
            float(np.median(enrolments)),
            *(timed(call, 0 if call is calls[-1] else 0.2)[1] for call in calls),
        ]


if __name__ == "__main__":
    kernels.set_threads(1)
    print(f"| Among 10 people | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    for title, settings in choices().items():
        if all(word in title for word in sys.argv[1:]):
            print(f"| {title} | {' | '.join(map(duration, measure(settings)))} |", flush=True)
