"""Which copies the service knows again, and whether it takes new speech for one: python benches/replays.py"""

import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
from scipy.signal import fftconvolve
from speech import SPEECH

from spkengine import Audio, Engine, audio
from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.engine.fingerprints import COPIED_SHARE, Fingerprint, fingerprint
from spkengine.server.heard import Heard

CLIP = 5 * SAMPLE_RATE
RANDOM = np.random.default_rng(0)
ROOM = audio.read(min((SPEECH / "places/room").iterdir()))

Change = Callable[[Samples], Samples]


def coded(codec: str, format: str, bits_per_second: int, rate: int = SAMPLE_RATE) -> Change:
    def change(samples: Samples) -> Samples:
        file = io.BytesIO()
        with av.open(file, "w", format=format) as container:
            stream = container.add_stream(codec, rate, {"b": str(bits_per_second)}, layout="mono")
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame) + stream.encode())
        return audio.read(file.getvalue())

    return change


def noisy(decibels: float) -> Change:
    return lambda samples: samples + RANDOM.normal(0, samples.std() / 10 ** (decibels / 20), len(samples))


def faster(factor: float) -> Change:
    return lambda samples: audio.read(Audio(samples, round(SAMPLE_RATE * factor)))


CHANGES: dict[str, Change] = {
    "20 dB softer, padded": lambda samples: np.pad(samples / 10, 20_000),
    "trimmed to 2 s": lambda samples: samples[CLIP // 4 :][: 2 * SAMPLE_RATE],
    "1.5 s of it, looped": lambda samples: np.tile(samples[CLIP // 4 :][:24_050], 10),
    "mu-law at 8 kHz": coded("pcm_mulaw", "wav", 64_000, 8_000),
    "MP3, 32 kbit/s": coded("libmp3lame", "mp3", 32_000),
    "Opus, 24 kbit/s": coded("libopus", "ogg", 24_000),
    "Opus, 12 kbit/s": coded("libopus", "ogg", 12_000),
    "noise 20 dB down": noisy(20),
    "noise 10 dB down": noisy(10),
    "1 % faster": faster(1.01),
    "3 % faster": faster(1.03),
    "through a room": lambda samples: fftconvolve(samples, ROOM),
}


def main(engine: Engine, heard: Heard) -> None:
    def taken(samples: Samples) -> Fingerprint:
        return fingerprint(engine, [samples.astype(np.float32)])

    first, later = {}, []
    for name, files in audio.speaker_folders(SPEECH / "dev").items():
        samples = audio.read(files[0])[: 6 * CLIP]
        first[name], *others = samples[: len(samples) // CLIP * CLIP].reshape(-1, CLIP)
        heard.add(name, taken(first[name]), None, genuine=True)
        later += [(name, taken(clip)) for clip in others]

    print(
        f"| Copy of 5 s, by {len(first)} people | Known under the same name | Under another |\n|---|---|---|"
    )
    for title, change in CHANGES.items():
        copies = {name: taken(change(clip[RANDOM.integers(100, 1_600) :])) for name, clip in first.items()}
        known = [
            (bool(heard.find(one)), heard.passed_as(name, one))
            for name, one in copies.items()
            if len(one.keys)
        ]
        print(
            f"| {title} | {np.any(known, axis=1).mean():.0%} | {np.mean(known, axis=0)[0]:.0%} |", flush=True
        )

    wrong, start = 0, time.process_time()
    for name, one in later:
        wrong += bool(heard.find(one) or heard.passed_as(name, one))
        heard.add(name, one, None, genuine=True)
    each = 1e3 * (time.process_time() - start) / len(later)
    print(
        f"\nNew speech of the same sessions taken for a copy: {wrong} of {len(later)}, at {each:.1f} ms of CPU each"
    )

    shares = []
    for person in sorted((SPEECH / "background").glob("an4*"))[40:]:  # The first 40 set the constants.
        takes = [taken(audio.read(file)) for file in sorted(person.iterdir())]
        shares += [take.share_in([one.words for one in takes if one is not take]) for take in takes]
    copied = sum(share >= COPIED_SHARE for share in shares)
    print(
        f"People who say letters and digits again: {copied} of {len(shares)}; at most {max(shares):.0%} matches"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Engine.open(":memory:"), Heard(Path(folder, "heard")))
