"""Samples with no header, and folders that hold more than the usual files."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from spkengine import Audio, audio
from spkengine.errors import AudioError
from voices import RATE, encoded, probe, resampled

JOHN = probe("john")


@pytest.mark.parametrize(
    ("encoding", "subtype"), [(None, "PCM_16"), ("mulaw", "ULAW"), ("a-law", "ALAW"), ("pcm_f32le", "FLOAT")]
)
def test_raw_samples_equal_their_wav(encoding, subtype):
    sound = resampled(JOHN, 22_050)
    wav, raw = encoded(sound, subtype=subtype), encoded(sound, "RAW", subtype)
    for source in (raw, wav):  # A header is believed.
        assert np.array_equal(audio.read(source, rate=22_050, encoding=encoding), audio.read(wav))


@pytest.mark.parametrize(
    ("reading", "message"),
    [({}, "give it"), ({"rate": 8}, "8 Hz"), ({"rate": "x"}, "whole number"), ({"encoding": "hls"}, "mulaw")],
)
def test_a_missing_or_wrong_format_is_named(tmp_path, reading, message):
    (tmp_path / "a.pcm").write_bytes(bytes(8_000))
    with pytest.raises(AudioError, match=message):
        audio.read(tmp_path / "a.pcm", **reading)


def test_lists_of_ints(engine):
    samples = (JOHN.samples[:, 0] * 30_000).astype(np.int16)
    assert np.array_equal(audio.read(Audio(samples.tolist(), RATE)), audio.read(Audio(samples, RATE)))
    assert engine.enroll("john", samples.tolist(), rate=RATE).added_seconds
    with pytest.raises(AudioError, match="32 bits"):
        Audio([2**40], RATE)


def test_nothing_in_a_folder_is_passed_over_in_silence(cli, engine, store, tmp_path):
    (folder := tmp_path / "people/john").mkdir(parents=True)
    (folder / "a.sln16").write_bytes(encoded(JOHN, "RAW", "PCM_16"))
    (folder / "b.ulaw").write_bytes(encoded(resampled(JOHN, 8_000), "RAW", "ULAW"))
    (folder / "c.xyz").touch()
    (folder.parent / "loose.ts").touch()
    run = cli("identify", folder, "--store", store, "--json")
    assert ([one["name"] for one in run.json], "c.xyz" in run.err) == (["john", "john"], True)
    assert "c.xyz" in engine.enroll("john", folder).warnings[0]
    said = cli("enroll", "--folders", folder.parent, "--store", store).err
    assert (said.count("c.xyz"), said.count("loose.ts")) == (1, 1)


def test_commands_take_the_rate_and_the_encoding(cli, store, tmp_path):
    (file := tmp_path / "call.raw").write_bytes(encoded(JOHN, "RAW", "ULAW"))
    raw = file, "--rate", RATE, "--encoding", "mulaw", "--store", store, "--json"
    for command in (["verify", "john"], ["identify"], ["label"], ["enroll", "john"]):
        run = cli(*command, *raw)
        assert (run.code, run.json[0]["name"]) == (0, "john")


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_listening_to_raw_samples_is_live_and_stops_at_ctrl_c(store):
    command = [
        sys.executable,
        "-m",
        "spkengine",
        "listen",
        "--rate=16000",
        "--encoding=mulaw",
        "--store",
        store,
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(encoded(probe("john", 0, 3), "RAW", "ULAW"))
        assert process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.send_signal(signal.SIGINT)
        assert (process.wait(20), process.stderr.read(), b"john" in process.stdout.read()) == (0, b"", True)
