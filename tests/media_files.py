"""Recordings as cameras, recorders and editors leave them, made with the ffmpeg program."""

import random
import shutil
import subprocess

import pytest

from spkengine import audio
from voices import RATE, encoded, passage

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="there is no ffmpeg to write the files")

PICTURE = "-f lavfi -i color=s=32x32:r=25:d=12"


def gap(at, seconds):
    return f"-af asetpts=PTS+gte(T\\,{at})*{seconds}/TB"


def made(folder, name, arguments):
    """`john.wav` and `cori.wav`, of 8 s each, are there to be inputs."""
    for who in ("john", "cori"):
        if not (folder / f"{who}.wav").exists():
            (folder / f"{who}.wav").write_bytes(encoded(passage(who, 0, 8)))
    subprocess.run(
        ["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments.split(), name], check=True, cwd=folder
    )
    return folder / name


def two_tracks(folder, name="two.mkv", more="-disposition:a:0 0 -disposition:a:1 default"):
    """Cori on track 0, and john on track 1."""
    return made(folder, name, f"-i cori.wav -i john.wav -map 0 -map 1 {more}")


def spoilt(file, stretches):
    """With noise for each (share of the file before it, bytes)."""
    data, rng = bytearray(file.read_bytes()), random.Random(0)
    for share, count in stretches:
        at = int(share * len(data))
        data[at : at + count] = rng.randbytes(count)
    file.write_bytes(data)
    return file


def heard(source, **reading):
    """Its seconds, and its warnings as one text."""
    warnings = []
    return len(audio.read(source, warn=warnings.append, **reading)) / RATE, " ".join(warnings)
