"""The microphone through real PortAudio. It finds its devices once, so each test records in a new process."""

import sys
import textwrap

import numpy as np
import pytest
import soundfile

from sound_server import sound_server
from spkengine.audio import microphone
from spkengine.audio.microphone import InputDevice, Microphone
from spkengine.errors import MicrophoneError

PRELUDE = """
import subprocess, sys, threading, time
import numpy as np
from spkengine import jobs
from spkengine.audio.microphone import Microphone, input_devices
from spkengine.errors import MicrophoneError
"""


@pytest.fixture
def server():
    with sound_server() as running:
        yield running


def python(server, code, *arguments):
    done = server.run(sys.executable, "-c", PRELUDE + textwrap.dedent(code), *map(str, arguments))
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_reader_that_comes_late_gets_every_sample_at_the_devices_rate(server, tmp_path):
    played = np.random.default_rng(0).integers(2_000, 20_000, 66_150).astype(np.int16)
    soundfile.write(tmp_path / "played.wav", played, 44_100)
    out = python(
        server,
        """
        with Microphone("pulse") as microphone:
            next(microphone.blocks())
            subprocess.run(["paplay", "-d", "mic", sys.argv[1]], check=True)
            time.sleep(1)
            microphone.stop()
            blocks = list(microphone.blocks())
        np.save(sys.argv[2], np.concatenate([block.samples[:, 0] for block in blocks]))
        print(microphone.sample_rate, *{(block.sample_rate, block.seconds) for block in blocks})
        """,
        tmp_path / "played.wav",
        tmp_path / "heard.npy",
    )
    assert out.strip() == "44100 (44100, 0.05)"
    heard = np.trim_zeros(np.load(tmp_path / "heard.npy"))
    np.testing.assert_allclose(heard * 32_768, played, atol=1)


def test_cancelling_stops_it_and_a_wrong_device_lists_the_right_ones(server):
    out = python(
        server,
        """
        stop = threading.Event()
        try:
            with jobs.cancellable(stop), Microphone() as microphone:
                for count, _ in enumerate(microphone.blocks(), 1):
                    if count == 3:
                        stop.set()
        except jobs.Cancelled:
            print("cancelled after", count)
        try:
            Microphone("studio")
        except MicrophoneError as error:
            print(error)
        """,
    )
    assert "cancelled after 3" in out
    assert "there is no microphone 'studio'" in out
    assert ": pulse" in out


def test_without_portaudio_the_error_says_what_to_install(monkeypatch, tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    with pytest.raises(MicrophoneError, match="apt install libportaudio2"):
        Microphone()


def test_a_device_is_chosen_by_number_name_or_part_of_one(monkeypatch):
    names = {0: "USB 2 Audio", 3: "USB", 4: "Built-in Audio"}
    devices = [InputDevice(index, name, 48_000, 1, index == 4) for index, name in names.items()]
    monkeypatch.setattr(microphone, "input_devices", lambda: devices)
    chosen = {wanted: Microphone(wanted).device.index for wanted in (None, 0, "3", "usb", "built")}
    assert chosen == {None: 4, 0: 0, "3": 3, "usb": 3, "built": 4}
    with pytest.raises(MicrophoneError, match=r"several microphones match 'audio'.*4: Built-in Audio"):
        Microphone("audio")
    with pytest.raises(MicrophoneError, match="no microphone 2"):
        Microphone(2)
    devices.clear()
    with pytest.raises(MicrophoneError, match="connect one"):
        Microphone()


def test_a_device_that_falls_silent_is_an_error_not_a_hang(monkeypatch):
    monkeypatch.setattr(microphone, "input_devices", lambda: [InputDevice(0, "USB", 48_000, 1, True)])
    monkeypatch.setattr(microphone, "_STALL_SECONDS", 0.1)
    with pytest.raises(MicrophoneError, match="unplugged"):
        next(Microphone().blocks())
