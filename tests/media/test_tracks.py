"""The track is a player's choice or the user's, and every result says what was passed over."""

import pytest

from media_files import heard, needs_ffmpeg, two_tracks
from spkengine.errors import AudioError

pytestmark = needs_ffmpeg


def test_every_call_hears_the_default_track_or_the_one_asked_for(engine, tmp_path):
    file = two_tracks(tmp_path)
    results = [
        engine.verify("john", file),
        engine.identify(file),
        *engine.identify_many([file]),
        engine.label(file),
        *engine.label_each(file),
        *engine.find("john", file),
        engine.inspect(file),
        engine.enroll("john", file),
    ]
    assert (results[0].accepted, results[1].name) == (True, "john")
    assert all("2 sound tracks: track 1 was read" in result.warnings[0] for result in results)
    assert engine.verify("cori", file, track=0)
    assert engine.identify_many([file], track=0)[0].name == engine.label(file, track=0)[0].name == "cori"
    assert not any("track" in warning for warning in engine.enroll("cori", file, track=0).warnings)


@pytest.mark.parametrize("track", [2, -1, "1", 0.5])
def test_a_track_that_is_not_there(tmp_path, track):
    with pytest.raises(AudioError, match="no sound track"):
        heard(two_tracks(tmp_path), track=track)


def test_of_equal_tracks_the_first_is_heard(engine, tmp_path):
    assert engine.identify(two_tracks(tmp_path, "a.ts", "-b:a:0 64k -b:a:1 128k")).name == "cori"


@pytest.mark.parametrize("codec", [b"apac", b"ac-3"])
def test_a_track_that_does_not_decode_gives_way(engine, tmp_path, codec):
    data = two_tracks(tmp_path, "a.mov", "-c:a:0 alac -c:a:1 aac").read_bytes()
    at = data.rindex(b"moov")
    data = data[:at] + data[at:].replace(b"alac", codec)
    assert engine.identify(data).name == "john"
    with pytest.raises(AudioError):
        engine.identify(data, track=0)


def test_commands_warn_on_standard_error(cli, store, tmp_path):
    file = two_tracks(tmp_path)
    commands = ["verify", "john"], ["identify"], ["label"], ["label", tmp_path / "john.wav"], ["find", "cori"]
    for command in (*commands, ["enroll", "john"]):
        run = cli(*command, file, "--store", store)
        assert (run.err.count("2 sound tracks"), "sound tracks" in run.out) == (1, False)
    assert cli("verify", "cori", file, "--track", 0, "--store", store).code == 0
    assert cli("label", file, "--track", 0, "--store", store, "--json").json[0]["name"] == "cori"
