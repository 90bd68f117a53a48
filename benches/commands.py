"""Every command as a whole process, on a small store and a large one: python benches/commands.py [SPEAKERS...]"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
from speech import SPEECH
from stores import kept_store
from timing import duration

from spkengine import audio
from spkengine.arrays import SAMPLE_RATE

# Each is in an order in which it leaves the store fit for the next.
OF_ANY_STORE = {
    "enroll, 20 s": "enroll ada enrolment.wav",
    "verify, 5 s": "verify ada clips/0.wav",
    "identify, 5 s": "identify clips/0.wav",
    "label, 1 min": "label minute.wav",
    "speakers ada": "speakers ada",
    "speakers --limit 1000": "speakers --limit 1000",
    "speakers, into a pipe": "speakers",
    "rename": "rename ada renamed",
    "remove": "remove renamed",
    "backup": "backup backup.db",
    "restore": "restore backup.db --replace",
}
LONGER = {
    "speakers --json": "speakers --json",
    "identify, 400 files": "identify clips",
    "label, 10 min": "label talk.wav",
    "enroll --folders, 80 people": "enroll --folders people --force",
    "calibrate, 80 people": "calibrate people",
}


def write_inputs(folder: Path) -> None:
    voices = [audio.read(files[0]) for files in islice(audio.speaker_folders(SPEECH / "dev").values(), 10)]
    minute = np.concatenate([samples[-6 * SAMPLE_RATE :] for samples in voices])
    sounds = {"enrolment": voices[0][: 20 * SAMPLE_RATE], "minute": minute, "talk": np.tile(minute, 10)}
    for number in range(400):
        sounds[f"clips/{number}"] = voices[number % 10][number * 800 :][: 5 * SAMPLE_RATE]
    for name in ("clips", "people"):
        (folder / name).mkdir()
    for name, samples in sounds.items():
        soundfile.write(folder / f"{name}.wav", samples, SAMPLE_RATE)
    for person in sorted((SPEECH / "calibration").iterdir())[-80:]:
        (folder / "people" / person.name).symlink_to(person)


def measure(speakers: int, commands: Mapping[str, str]) -> dict[str, float]:
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        store = shutil.copy(kept_store(speakers), folder)
        for title, arguments in commands.items():
            start = time.perf_counter()
            command = [sys.executable, "-m", "spkengine", *arguments.split(), "--store", store]
            run = subprocess.run(command, capture_output=True, cwd=folder)
            times[title] = time.perf_counter() - start
            if run.returncode not in (0, 1):  # 1 is for a voice that is not known.
                sys.exit(f"{title} failed: {run.stderr.decode()}")
    return times


def main(sizes: Sequence[int], commands: Mapping[str, str]) -> None:
    columns = [measure(speakers, commands) for speakers in sizes]
    print(f"| Command | {' | '.join(f'Among {size:,}' for size in sizes)} |\n{'|---' * (1 + len(sizes))}|")
    for title in commands:
        print(f"| {title} | {' | '.join(duration(times[title]) for times in columns)} |")


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or (10, 10_000), OF_ANY_STORE | LONGER)
