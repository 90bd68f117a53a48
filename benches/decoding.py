"""Reading each common format, beside FFmpeg's decoder alone, and on two threads: python benches/decoding.py"""

from timing import duration, timed  # isort: skip

import subprocess
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np
from speech import dev

from engine import scratch
from spkengine import audio
from spkengine.arrays import SAMPLE_RATE

FORMATS = {
    "WAV, 16 kHz": (".wav", ""),
    "FLAC, 16 kHz": (".flac", ""),
    "Opus": (".opus", "-compression_level 0"),
    "MP3, 44.1 kHz stereo": (".mp3", "-ar 44100 -ac 2"),
    "AAC, 48 kHz": (".m4a", "-ar 48000 -aac_coder fast"),
}
SHORT, LONG = 3, 120


def saved(seconds: int, suffix: str, flags: str) -> Path:
    speech = np.resize(np.concatenate([one[0] for one in islice(dev().values(), 3)]), seconds * SAMPLE_RATE)
    file = Path(scratch(suffix))
    command = f"ffmpeg -v error -y -f f32le -ar {SAMPLE_RATE} -i - {flags}".split()
    subprocess.run([*command, file], input=speech.tobytes(), check=True)
    return file


def read(file: Path) -> None:
    deque(audio.blocks(file), 0)


def decode_only(file: Path) -> None:
    with av.open(file) as container:
        deque(container.decode(audio=0), 0)


def read_on(pool: ThreadPoolExecutor, files: list[Path]) -> None:
    deque(pool.map(read, files), 0)


if __name__ == "__main__":
    print(
        f"| Format | {SHORT} s | {LONG} s | Times real time | PyAV's frames alone | Gain from two threads |"
    )
    print("|---" * 6 + "|")
    with ThreadPoolExecutor(2) as pool:
        for title, kind in FORMATS.items():
            short, long = saved(SHORT, *kind), saved(LONG, *kind)
            calls = partial(read, short), partial(read, long), partial(decode_only, long)
            brief, whole, bare = (timed(call, 1)[1] for call in calls)
            gain = 4 * whole / timed(partial(read_on, pool, [long] * 4), 2)[1]
            times = f"{duration(brief)} | {duration(whole)} | {LONG / whole:,.0f} | {duration(bare)}"
            print(f"| {title} | {times} | {gain:.2f}x |", flush=True)
