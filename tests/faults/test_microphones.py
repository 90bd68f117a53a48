"""Microphones as other systems present them, and ones that fail. PortAudio is a stand-in here."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from spkengine.audio.microphone import Microphone
from spkengine.errors import MicrophoneError
from voices import RATE, probe


@pytest.fixture
def plug_in(monkeypatch):
    """Takes (name, host API) of each device. Any gives `samples`, and then nothing more."""

    def plug(*devices, default=0, samples=()):
        def stream(callback, blocksize, **_):
            def start():
                for at in range(0, len(samples), blocksize):
                    callback(samples[at : at + blocksize])

            return SimpleNamespace(start=start, close=lambda: None)

        listed = [
            {"name": name, "hostapi": api, "default_samplerate": RATE, "max_input_channels": 1}
            for name, api in devices
        ]
        sounddevice = SimpleNamespace(
            default=SimpleNamespace(device={"input": default}),
            query_devices=lambda: listed,
            InputStream=stream,
        )
        monkeypatch.setitem(sys.modules, "sounddevice", sounddevice)

    monkeypatch.setattr("spkengine.audio.microphone._STALL_SECONDS", 0.05)
    return plug


@pytest.mark.parametrize(("format", "line"), [("rttm", "<NA> john <NA>"), ("table", "Talk time: john")])
def test_the_open_turn_is_written_when_the_microphone_goes(cli, store, plug_in, format, line):
    plug_in(("USB", 0), samples=probe("john", 0, 3).samples)
    run = cli("listen", "--device", "USB", "--format", format, "--store", store)
    assert (run.code, line in run.out, "unplugged" in run.err) == (2, True, True)


def test_one_microphone_under_several_host_apis_is_one(plug_in):
    plug_in(
        ("Microphone Array (Realtek(R) Au", 0),
        ("Microphone (2- Yeti Stereo Micr", 0),
        ("Microphone Array (Realtek(R) Audio)", 1),
        ("Microphone (2- Yeti Stereo Microphone)", 1),
        ("Microphone (Yeti Stereo Microphone)", 2),
    )
    assert [Microphone(wanted).device.index for wanted in ("yeti", "realtek", "(R) Audio")] == [1, 0, 2]
    with pytest.raises(MicrophoneError, match="several"):
        Microphone("microphone")


def test_a_stored_name_is_found_on_another_card(plug_in):
    plug_in(("HDA: Analog (hw:1,0)", 0), ("Yeti: USB Audio (hw:2,0)", 0), ("Yeti: USB Audio (hw:2,1)", 0))
    assert Microphone("Yeti: USB Audio (hw:1,0)").device.index == 1
    with pytest.raises(MicrophoneError, match="no microphone"):
        Microphone("Zoom: USB Audio (hw:1,0)")


@pytest.mark.parametrize(("system", "cause"), [("darwin", "Privacy & Security"), ("linux", "muted")])
def test_a_microphone_that_gives_only_zeros_has_the_cause_named(
    cli, store, plug_in, monkeypatch, system, cause
):
    monkeypatch.setattr("spkengine.audio.microphone.sys", SimpleNamespace(platform=system), raising=False)
    for level, warnings in ((0, 1), (1e-5, 0)):
        plug_in(("Built-in", 0), samples=np.full((3 * RATE, 1), level, np.float32))
        assert cli("listen", "--device", 0, "--seconds", 2.5, "--store", store).err.count(cause) == warnings
