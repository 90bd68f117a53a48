"""A store whose people are alike grows stricter by itself, and `calibrate` narrows nothing."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from release.probes import JOHN
from release_stores import add_twins, released_answers, released_store
from spkengine import Engine, Verification
from toy_plugins import Means
from voices import another_voice, passage, people_folder, probe, probe_file

SPEEDS = 0.95, 0.97, 1.03, 1.05


def brother(speed):
    return another_voice(passage("john", 10, 17), speed)


def score(engine):
    return engine.verify("john", probe("john", 0, 1.5)).score


def is_warned(engine):
    return any("hard to tell apart" in note for note in engine.advice())


@pytest.mark.parametrize(
    ("backend", "keep_speech"), [("compact", True), ("compact", False), ("gmm-ubm", False), ("vq", False)]
)
def test_alike_people_make_it_stricter_until_they_are_removed(tmp_path, backend, keep_speech):
    with Engine.open(tmp_path / "voices.db", backend=backend, keep_speech=keep_speech) as engine:
        engine.enroll("john", passage("john", 0, 10))
        alone, outsider = score(engine), another_voice(probe("john"), 0.94)
        assert (engine.verify("john", outsider).accepted, is_warned(engine)) == (True, False)
        for speed in SPEEDS:
            engine.enroll(str(speed), brother(speed))
        with Engine.open(engine.path) as other:
            assert (other.verify("john", outsider).decision, is_warned(other)) == ("reject", True)
            assert other.identify(probe("john", 0, 1.5), among=["john"]).score == score(engine) < alone - 0.5
            for speed in SPEEDS:
                other.remove(str(speed))
        assert (score(engine), is_warned(engine)) == (alone, False)
    with closing(sqlite3.connect(engine.path)) as db:
        assert db.execute("SELECT total(length(trials)) FROM trials").fetchone() == (0,)


def test_a_rebuild_makes_the_trials_anew_and_a_new_voice_under_an_old_name_drops_its_own(empty):
    empty.enroll("john", passage("john", 0, 10))
    alone = score(empty)
    for speed in SPEEDS[1:3]:
        empty.enroll(str(speed), brother(speed))
    empty.rebuild("gmm-ubm")
    assert is_warned(empty)
    empty.rebuild("compact")
    assert score(empty) < alone - 0.5
    empty.enroll(str(SPEEDS[1]), probe("cori"), afresh=True)
    empty.enroll(str(SPEEDS[2]), another_voice(probe("cori"), 1.3), force=True)
    empty.remove_clip(str(SPEEDS[2]), 1)
    assert score(empty) == pytest.approx(alone, abs=0.1)


def test_one_person_enrolled_twice_costs_the_others_little(engine):
    before = score(engine)
    assert engine.enroll("cori again", probe("cori")).sounds_like == "cori"
    assert (score(engine), engine.advice()) == (pytest.approx(before, abs=0.2), [])


def test_a_store_of_the_release_is_corrected_without_speech_and_though_it_cannot_be_written(tmp_path):
    path = add_twins(released_store("no-speech", tmp_path), JOHN, 8)
    (released,) = (
        one["result"]["score"]
        for one in released_answers("no-speech")["verify"]
        if (one["name"], one["clip"], one["choices"]) == (JOHN, "john", {})
    )
    before = path.read_bytes()
    path.chmod(0o400)
    # The superuser may write to any file, unless that right is dropped.
    command = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    command += [
        sys.executable,
        "-m",
        "spkengine",
        "verify",
        JOHN,
        probe_file("john"),
        "--json",
        "--store",
        path,
    ]
    read_only = Verification.model_validate_json(subprocess.run(command, capture_output=True).stdout)
    assert path.read_bytes() == before

    path.chmod(0o600)
    with Engine.open(path) as engine:
        assert engine.verify(JOHN, probe("john")).score == pytest.approx(read_only.score)
        assert (read_only.score < released - 1, is_warned(engine)) == (True, True)
        for number in range(8):
            engine.remove(f"twin {number}")
        assert engine.verify(JOHN, probe("john")).score == pytest.approx(released, abs=0.02)


@pytest.mark.parametrize(("backend", "plugins"), [("gmm-ubm", []), ("means", [Means])])
def test_calibrating_at_ten_people_still_serves_eleven_more(tmp_path, backend, plugins):
    """With a shipped calibration to refine, and with none."""
    with Engine.open(tmp_path / "voices.db", backend=backend, plugins=plugins) as engine:
        engine.enroll_folders(people_folder(tmp_path))
        assert engine.calibrate().speakers == 10
        for number in range(11):
            engine.enroll(str(number), another_voice(passage("cori", 0, 10), 1.4 + number / 50), force=True)
        found = engine.identify(probe("john"))
        assert (found.candidates[0].name, found.false_accept_rate) == ("john at 1", 0.01)
        assert found.decision != "inconclusive"
