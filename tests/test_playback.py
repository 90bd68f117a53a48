"""Sound that is kept on disk, and played through real PortAudio."""

import errno
import sys
import threading
import tracemalloc

import numpy as np
import pytest

from sound_server import sound_server
from spkengine import audio, jobs
from spkengine.audio.tape import Tape
from spkengine.errors import AudioError

PLAY = """
import sys, time
import numpy as np
from spkengine.audio.microphone import Microphone
from spkengine.audio.playback import play

tone = (0.5 * np.sin(2 * np.pi * 440 * np.arange(32_000) / 16_000)).astype(np.float32)
with Microphone("pulse") as microphone:
    next(microphone.blocks())
    play(np.split(tone, 40), lambda _: None)
    time.sleep(1)
    microphone.stop()
    np.save(sys.argv[1], np.concatenate([block.samples[:, 0] for block in microphone.blocks()]))
print(microphone.sample_rate)
"""


def test_a_sound_is_heard_whole_and_at_its_pitch(tmp_path):
    with sound_server() as server:
        done = server.run(sys.executable, "-c", PLAY, str(tmp_path / "heard.npy"))
    assert done.returncode == 0, done.stderr
    heard, rate = np.load(tmp_path / "heard.npy"), int(done.stdout)
    assert np.square(heard).sum() / 0.125 / rate == pytest.approx(2, abs=0.03)
    assert np.abs(np.fft.rfft(heard)).argmax() * rate / len(heard) == pytest.approx(440, abs=2)


def test_a_long_tape_takes_no_memory_and_is_read_from_anywhere():
    tape, second = Tape(), np.linspace(-1, 1, 16_000, dtype=np.float32)
    tracemalloc.start()
    try:
        tape.record(second for _ in range(600))
        end = np.concatenate(list(tape.blocks(599.5, 700)))
        whole = tape.audio()
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(end, second[8_000:], atol=1e-4)
    assert whole.seconds == 600


def test_a_reader_waits_for_the_tape_unless_it_is_cancelled():
    tape, stop = Tape(), threading.Event()
    threading.Timer(0.1, tape.add, [np.ones(1_600, np.float32)]).start()
    assert sum(map(len, tape.blocks(0, 0.1))) == 1_600
    stop.set()
    with pytest.raises(jobs.Cancelled), jobs.cancellable(stop):
        list(tape.blocks(1, 2))


def test_a_file_that_has_gone_and_a_full_disk_are_told_to_the_reader(tmp_path, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    gone, unkept = Tape(), Tape()
    gone.record(audio.blocks(tmp_path / "gone.wav"))
    with pytest.raises(AudioError, match=r"gone\.wav"):
        list(gone.blocks(0, 1))
    monkeypatch.setattr("tempfile.TemporaryFile", full)
    unkept.add(np.ones(16, np.float32))
    with pytest.raises(AudioError, match="No space left"):
        unkept.audio()
