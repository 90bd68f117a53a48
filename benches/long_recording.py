"""How fast `label` is on an hour of eight enrolled people, decoding included, and its memory on four hours.

python benches/long_recording.py [--format flac|wav|mp3|opus] [--backends compact neural]
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import dialogues
import soundfile
from speech import ENROLLED, options_for
from timing import require, timed

from spkengine import Audio, Engine, kernels
from spkengine.arrays import SAMPLE_RATE, Samples

_HOUR = 3_600
_PEAK = """
import re, sys, spkengine
turns = spkengine.Engine.open(sys.argv[1]).label(sys.argv[2])
print(len({turn.speaker for turn in turns}), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def written(path: Path, samples: Samples, times: int = 1) -> Path:
    kind = {"format": "OGG", "subtype": "OPUS"} if path.suffix == ".opus" else {}
    with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1, **kind) as file:
        for _ in range(times):
            for start in range(0, len(samples), 10 * SAMPLE_RATE):
                file.write(samples[start : start + 10 * SAMPLE_RATE].clip(-1, 1))
    return path


def speed(engine: Engine, title: str, hour: Path) -> None:
    found = []
    for threads in 1, 2:
        kernels.set_threads(threads)
        found.append(timed(partial(engine.label, hour), 8))
    (turns, one), (same, two) = found
    speakers = require(turns == same, f"{len({turn.speaker for turn in turns})} speakers")
    print(
        f"{title}: {_HOUR / one:.0f} times real time; two threads {one / two:.2f} times as fast; {speakers}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", default="flac", choices=["flac", "wav", "mp3", "opus"])
    parser.add_argument("--backends", nargs="+", default=["compact", "neural"])
    arguments = parser.parse_args()
    talk = next(dialogues.long("dev", 1, _HOUR))
    samples = talk.sound.samples.ravel()[: _HOUR * SAMPLE_RATE]
    with tempfile.TemporaryDirectory() as folder:
        hour = written(Path(folder, f"hour.{arguments.format}"), samples)
        four = written(Path(folder, "four.wav"), samples, 4)
        for backend in arguments.backends:
            with Engine.open(
                store := Path(folder, backend), backend=backend, options=options_for(backend)
            ) as engine:
                for name in talk.truth.labels():
                    speech = Audio(dialogues.sessions("dev")[name][0][:ENROLLED], SAMPLE_RATE)
                    engine.enroll(name, speech, force=True)
                speed(engine, f"{backend}, an hour of {arguments.format}", hour)
            speakers, kilobytes = subprocess.check_output([sys.executable, "-c", _PEAK, store, four]).split()
            print(
                f"{backend}, four hours: {int(kilobytes) * 1.024e-3:.0f} MB; {int(speakers)} speakers",
                flush=True,
            )


if __name__ == "__main__":
    main()
