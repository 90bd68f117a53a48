"""Long recordings, input past the limits and Ctrl-C, each in a process of its own."""

import os
import signal
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import soundfile

from voices import passage, probe_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")

MEASURED = """
import re, sys
from spkengine import Engine
with Engine.open(sys.argv[1]) as engine:
    file = sys.argv[2]
    print("started", flush=True)
    {}
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.fixture(scope="module")
def four_hours(tmp_path_factory):
    """John and cori in turn, as 8-bit samples to keep the file small."""
    both = np.vstack([passage("john", 0, 25).samples, passage("cori", 0, 15).samples])
    path = tmp_path_factory.mktemp("long") / "long.wav"
    with soundfile.SoundFile(path, "w", 16_000, 1, "ULAW") as file:
        for _ in range(360):
            file.write(both)
    yield path
    path.unlink()


def peak_kilobytes(call, store, file):
    run = subprocess.run(
        [sys.executable, "-c", MEASURED.format(call), store, file],
        capture_output=True,
        text=True,
        env=os.environ | {"SPKENGINE_THREADS": "2"},  # Each has memory of its own.
    )
    assert run.returncode == 0, run.stderr
    return int(run.stdout.split()[-1])


@pytest.mark.parametrize(
    ("store_backend", "call"),
    [
        ("compact", "assert engine.identify(file, closed_set=True).speech_seconds > 20"),
        ("compact", "assert engine.enroll('both', file, force=True).speech_seconds > 3 * 3600"),
        ("compact", "assert [turn.name for turn in engine.label(file)] == ['john', 'cori'] * 360"),
    ],
    ids=["identify", "enroll", "label"],
)
def test_four_hours_take_under_300_mb(store, four_hours, call):
    assert peak_kilobytes(call, store, four_hours) < 300_000


@pytest.mark.parametrize(
    "call", ["engine.identify_many([file] * 400)", "engine.enroll('both', [file] * 400)"]
)
def test_ctrl_c_stops_work_that_would_take_many_minutes(store, four_hours, engine, call):
    command = [sys.executable, "-c", MEASURED.format(call), store, four_hours]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.7)
        process.send_signal(signal.SIGINT)
        try:
            assert "KeyboardInterrupt" in process.communicate(timeout=20)[1]
        finally:
            process.kill()
    assert len(engine.speakers()) == 2


def wav(channels=1, rate=16_000, size=32_000):
    form = struct.pack("<HHIIHH", 1, channels, rate, min(rate * channels * 2, 2**32 - 1), channels * 2, 16)
    return (
        b"RIFF"
        + struct.pack("<I", size + 36)
        + b"WAVEfmt \x10\0\0\0"
        + form
        + b"data"
        + struct.pack("<I", size)
    )


def capped(*arguments):
    """The command line, with 400 MB for data and 10 s of processor time."""
    command = [
        "sh",
        "-c",
        'ulimit -d 400000; ulimit -t 10; OPENBLAS_NUM_THREADS=1 exec "$@"',
        "-",
        sys.executable,
    ]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("header", "size", "message"),
    [
        (wav(channels=65, size=130_000), 130_000, "65 channels"),
        (wav(rate=1), 32_000, "1 Hz"),
        (wav(rate=10**9), 32_000, "1,000,000,000 Hz"),
        (wav(rate=8_000, size=25 * 3_600 * 16_000), 25 * 3_600 * 16_000, "24 hours"),
    ],
    ids=["channels", "slow", "fast", "long"],
)
def test_audio_past_a_limit_is_refused_at_once(store, tmp_path, header, size, message):
    with (tmp_path / "huge.wav").open("wb") as file:
        file.write(header)
        file.truncate(len(header) + size)
    run = capped("-m", "spkengine", "verify", "john", tmp_path / "huge.wav", "--store", store)
    assert (run.returncode, message in run.stderr) == (2, True), run.stderr


def test_the_cap_leaves_room_for_ordinary_work(store):
    assert capped("-m", "spkengine", "verify", "john", probe_file("john"), "--store", store).returncode == 0


def test_an_avatar_past_a_limit_is_refused_at_once(store, tmp_path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 9_000, 9_000, 8, 6, 0, 0, 0))
    (tmp_path / "wide.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with (tmp_path / "heavy.png").open("wb") as file:
        file.truncate(10**10)
    code = "import sys, spkengine; spkengine.Engine.open(sys.argv[1]).set_profile('john', avatar=sys.argv[2])"
    for name, message in (("wide.png", "million pixels"), ("heavy.png", "20 MB")):
        assert message in capped("-c", code, store, tmp_path / name).stderr.splitlines()[-1]
