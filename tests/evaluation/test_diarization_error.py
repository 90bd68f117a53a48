import shutil
import sys

import numpy as np
import pytest

import spkengine
from spkengine.errors import ArgumentError, ConfigError, TrialsError
from voices import SHARED, clip, encoded, needs_shared, passage


def rttm(*turns, recording="talk"):
    return "".join(
        f"SPEAKER {recording} 1 {start:.2f} {end - start:.2f} <NA> <NA> {name} <NA> <NA>\n"
        for start, end, name in turns
    )


TRUTH = rttm((0, 10, "ann"), (8, 20, "bo"))
# It misses 2 s of overlap and the last second, confuses 3 s, and hears 4 s that are not there.
FOUND = rttm((0, 13, "x"), (13, 19, "y"), (30, 34, "z"))


@pytest.fixture
def measure(tmp_path):
    def measure(found=FOUND, truth=TRUTH, uem=None, collar=0, **options):
        for name, text in {"found.rttm": found, "truth.rttm": truth, "map.uem": uem or ""}.items():
            (tmp_path / name).write_bytes(text.encode())
        files = tmp_path / "found.rttm", tmp_path / "truth.rttm"
        return spkengine.evaluate_diarization(
            *files, uem=uem and tmp_path / "map.uem", collar=collar, **options
        )

    return measure


def parts(errors):
    return errors.speech_seconds, errors.missed_seconds, errors.false_alarm_seconds, errors.confused_seconds


def test_the_parts_of_the_error(measure):
    total = measure().total
    assert parts(total) == (22, 3, 4, 3)
    assert (total.der, total.reference_speakers, total.found_speakers) == (10 / 22, 2, 3)
    assert parts(measure(skip_overlap=True).total) == (18, 1, 4, 3)
    within = measure(uem="talk 1 0 5\ntalk 1 4 12\n").total
    assert (parts(within), within.found_speakers) == ((14, 2, 0, 2), 1)


def test_the_collar_is_on_each_side(measure):
    truth = rttm((1, 10, "ann"))
    assert parts(measure(rttm((1.25, 10.25, "x")), truth, collar=0.25).total) == (8.5, 0, 0, 0)
    assert parts(measure(rttm((1.5, 10, "x")), truth, collar=0.25).total) == (8.5, 0.25, 0, 0)


def test_a_recording_without_turns_is_all_missed_and_a_stray_one_is_named(measure):
    result = measure(FOUND + rttm((0, 1, "x"), recording="stray"), TRUTH + rttm((0, 8, "cy"), recording="b"))
    assert [(one.recording, one.missed_seconds) for one in result.recordings] == [("talk", 3), ("b", 8)]
    assert result.total.der == 18 / 30
    assert [warning.split()[-1] for warning in result.warnings] == ["stray", "b"]
    assert measure("").total.missed == 1


def test_where_nobody_speaks_there_is_no_rate(measure):
    total = measure(uem="talk 1 25 40").total
    assert (total.false_alarm_seconds, total.der) == (4, None)


@pytest.mark.parametrize(
    "truth",
    [
        "\ufeff" + TRUTH.replace("\n", "\r\n"),
        ";; made in 2024 from 2 tapes\nSPKR-INFO talk 1 <NA> <NA> <NA> unknown ann <NA>\n\n" + TRUTH,
        TRUTH.replace(" ", "\t").replace(".", ","),
        TRUTH.replace(".", ","),
        "type,file,channel,start,duration\n" + TRUTH.replace(" ", ",").replace("<NA>", ""),
        TRUTH.replace(" ", "   ").replace("<NA>\n", "\n"),
        TRUTH.replace("ann", "Speaker 1").replace("bo", "Speaker 2"),
        TRUTH.replace("ann", "NA").replace("bo", "null"),
        TRUTH + TRUTH + rttm((2, 3, "ann")),
    ],
)
def test_files_as_people_save_them_measure_alike(measure, truth):
    assert measure(truth=truth) == measure()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"truth": ""}, "no SPEAKER lines"),
        ({"found": "WEBVTT\n"}, r"found\.rttm, line 1: 'WEBVTT' is not a turn"),
        ({"truth": TRUTH.replace("12.00", "-12")}, "line 2: '-12' is not a number of seconds"),
        ({"truth": TRUTH.replace("0.00 10.00", "nan nan")}, "line 1: 'nan'"),
        ({"truth": TRUTH.replace("talk", "my talk")}, "no space in the recording's name"),
        ({"found": FOUND.replace("talk", "other")}, "has talk, and .* has other"),
        ({"uem": "other 1 0 5"}, "is of other"),
        ({"uem": "talk 1 5 0"}, "ends before it starts"),
        ({"uem": TRUTH}, "not a stretch"),
    ],
)
def test_a_fault_is_named(measure, given, message):
    with pytest.raises(TrialsError, match=message):
        measure(**given)


def test_a_bad_collar_and_a_missing_extra_are_named(measure, monkeypatch):
    with pytest.raises(ArgumentError, match="collar"):
        measure(collar=-1)
    monkeypatch.setitem(sys.modules, "pyannote.metrics.diarization", None)
    with pytest.raises(ConfigError, match=r"\[metrics\]"):
        measure()


@pytest.fixture
def talks(tmp_path):
    samples = np.concatenate([passage(name, 0, 10).samples for name in ("john", "cori")])
    (folder := tmp_path / "talks").mkdir()
    (folder / "my talk.Mix.wav").write_bytes(encoded(clip(samples)))
    (folder / "truth.rttm").write_text(rttm((0, 10, "john"), (10, 20, "cori"), recording="my_talk"))
    return folder


def test_recordings_are_labelled_and_measured(cli, talks, store):
    command = ["evaluate", talks, "--reference", talks / "truth.rttm"]
    for options in ([], ["--known-count", "--skip-overlap"], ["--store", store], ["--backend", "vq"]):
        (result,) = cli(*command, *options, "--json").json
        assert (result["collar"], result["right_counts"]) == (0.25, 1)
        assert result["total"]["der"] < 0.1
    assert "right in 1 of 1" in cli(*command).out
    shutil.copy(talks / "my talk.Mix.wav", talks / "my talk.Headset.wav")
    assert "could be my_talk" in cli(*command).err


def test_what_label_writes_is_read(cli, talks, tmp_path):
    recording = (talks / "my talk.Mix.wav").rename(talks / "my talk.wav")
    (written := tmp_path / "written").mkdir()
    assert cli("label", recording, "--out", written / "a.rttm").code == 0
    direct, saved = (spkengine.evaluate_diarization(one, talks) for one in (recording, written))
    assert direct == saved


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.rttm", "--reference"),
        ("people --collar 0", "--collar needs --reference"),
        ("a.wav --reference a.rttm --scores s.csv", "--scores has no use"),
        ("a.wav --reference a.rttm --backend vq --backend gmm", "one --backend"),
        ("a.wav --reference missing.rttm", "cannot read missing.rttm"),
    ],
)
def test_options_that_do_not_go_together(cli, arguments, message):
    run = cli("evaluate", *arguments.split())
    assert run.code == 2
    assert message in run.err


@needs_shared
def test_real_meetings_measure_as_with_pyannote_alone(tmp_path):
    from pyannote.core import Segment, Timeline
    from pyannote.database.util import load_rttm
    from pyannote.metrics.diarization import DiarizationErrorRate

    reference = SHARED / "speech/meetings/reference.rttm"
    truth, metric = load_rttm(reference), DiarizationErrorRate(collar=0.5)
    (tmp_path / "found.rttm").write_text(
        "".join(rttm((2, 15, "x"), (15, 29, "y"), recording=n) for n in truth)
    )
    for name, found in load_rttm(tmp_path / "found.rttm").items():
        metric(truth[name], found, uem=Timeline([Segment(0, 60)]))
    result = spkengine.evaluate_diarization(tmp_path / "found.rttm", reference)
    assert result.total.der == pytest.approx(abs(metric))
