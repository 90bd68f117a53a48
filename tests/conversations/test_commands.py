"""Labelling with nobody enrolled, over an archive, naming a voice and finding it, from the command line."""

import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from spkengine import Engine, Turn, reports
from spkengine.diarization import labelling
from voices import SAMPLES, probe_file

TALK = SAMPLES / "conversation.opus"
STRANGERS = [f"Speaker {number}" for number in (1, 2, 1, 3, 2)]


@pytest.fixture(autouse=True)
def _in_the_tests_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def archive():
    """John on two days, under one file name, and Cori between."""
    for place, voice in {"a/day": "john", "b/call": "cori", "b/day": "john"}.items():
        (file := Path(f"talks/{place}.opus")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(probe_file(voice), file)
    return "talks"


def speakers(run):
    return [turn["speaker"] for turn in run.json]


def rttm(path):
    return [(line.split()[1], line.split()[7]) for line in Path(path).read_text().splitlines()]


def test_label_needs_no_store_and_makes_none(cli, tmp_path):
    Path("neural.toml").write_text('backend = "neural"')
    run = cli("label", TALK, "--json", "--config", "neural.toml")
    assert (speakers(run), "SPKENGINE_STORE" in run.err) == (STRANGERS, True)
    run = cli("label", TALK, "--store", "typo.db")
    assert (run.code, "no store" in run.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["neural.toml"]


def test_the_number_of_speakers_can_be_given(cli):
    assert [
        len(set(speakers(cli("label", TALK, "--json", "--speakers", count)))) for count in ("2", "2-4")
    ] == [2, 3]
    for count in ("0", "two", "4-2", "2-"):
        run = cli("label", TALK, "--speakers", count)
        assert (run.code, "speakers is a number" in run.err) == (2, True)


def test_a_person_called_as_a_stranger_stays_apart_in_every_format():
    turns = [Turn(start=0, end=1, name="Speaker 2"), Turn(start=1, end=3, name=None, speaker="Speaker 2")]
    assert reports.talk_time(turns) == {None: 2, "Speaker 2": 1}
    assert reports.talk_time_by_speaker(turns) == {"Speaker 2": 2, "Speaker 2 (enrolled)": 1}
    assert reports.render_turns(turns, "csv").splitlines() == [
        "start,end,name,score,speaker",
        "0.00,1.00,Speaker 2,,Speaker 2 (enrolled)",
        "1.00,3.00,,,Speaker 2",
    ]
    assert reports.render_turns(turns, "rttm").split()[7::10] == ["Speaker_2_(enrolled)", "Speaker_2"]
    assert reports.render_turns(turns, "srt") == (
        "1\n00:00:00,000 --> 00:00:01,000\nSpeaker 2 (enrolled)\n\n2\n00:00:01,000 --> 00:00:03,000\nSpeaker 2\n\n"
    )


def test_a_voice_keeps_its_label_past_a_bad_file(cli, archive):
    Path("talks/b/bad.wav").write_text("not audio")
    run = cli("label", archive, "talks/a/day.opus", "--format", "csv")
    assert (run.code, "bad.wav" in run.err) == (2, True)
    assert [(Path(row["source"]).stem, row["speaker"]) for row in csv.DictReader(io.StringIO(run.out))] == [
        ("day", "Speaker 1"),
        ("call", "Speaker 2"),
        ("day", "Speaker 1"),
    ]
    assert [bool(one["error"]) for one in cli("label", archive, "--json").json] == [False, True, False, False]


@pytest.mark.parametrize("out", ["all.rttm", "all.jsonl", "labels"])
def test_a_stopped_run_goes_on(cli, archive, monkeypatch, out):
    def written(folder):
        files = (path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder): path.read_bytes() for path in files}

    def diarize(*arguments):
        heard.append(None)
        if len(heard) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    for folder in ("whole", "parts"):
        Path(folder).mkdir()
    assert cli("label", archive, "--out", f"whole/{out}").code == 0
    heard, real, command = [], labelling.diarize, ["label", archive, "--out", f"parts/{out}"]
    monkeypatch.setattr(labelling, "diarize", diarize)
    assert cli(*command).code == 130
    assert "--resume" in cli(*command).err
    assert "2 speakers in 3 recordings" in cli(*command, "--resume").out
    assert (len(heard), written("parts")) == (4, written("whole"))


def test_recordings_of_one_name_stay_apart(cli, archive):
    cli("label", archive, "--out", "all.rttm")
    assert rttm("all.rttm") == [("a/day", "Speaker_1"), ("b/call", "Speaker_2"), ("b/day", "Speaker_1")]
    assert sorted(os.listdir()) == ["all.rttm", "talks"]  # noqa: PTH208
    cli("label", "talks/b", "--out", "all.rttm")
    assert [recording for recording, _ in rttm("all.rttm")] == ["call", "day"]
    shutil.copy("talks/b/day.opus", "talks/b/day.ogg")
    cli("label", "talks/b", "--out", "pages", "--format", "html")
    assert {path.name for path in Path("pages").glob("*.html")} == {
        "call.html",
        "day.ogg.html",
        "day.opus.html",
    }


def test_the_users_own_subtitles_are_never_replaced(cli, archive):
    (own := Path("talks/b/call.srt")).write_text("mine")
    command = ["label", archive, "--out", archive, "--format"]
    assert "call.srt is there already" in cli(*command, "srt").err
    assert cli(*command, "vtt").code == 0
    assert "1 file that it had already" in cli(*command, "srt", "--resume").out
    assert (own.read_text(), Path("talks/a/day.srt").exists()) == ("mine", True)


@pytest.mark.parametrize(
    ("more", "cause"),
    [(["--out", "all.srt"], "FOLDER"), (["--resume"], "--out"), (["--out", "no/all.csv"], "cannot write")],
)
def test_what_cannot_be_written_is_refused(cli, archive, more, cause):
    run = cli("label", archive, *more)
    assert (run.code, cause in run.err) == (2, True)


@pytest.mark.parametrize("label", ["Speaker 2", "2", "speaker_2"])
def test_a_voice_is_named_once_and_found_everywhere(cli, archive, label):
    run = cli("enroll", "Ada", TALK, "--speaker", label)
    assert (run.code, "Took the voice at 0:04" in run.out) == (0, True)
    assert speakers(cli("label", TALK, "--json")) == ["Speaker 1", "Ada", "Speaker 1", "Speaker 3", "Ada"]
    run = cli("find", "ada", archive, "--json")
    assert (run.code, [Path(one["source"]).name for one in run.json]) == (0, ["call.opus"])


@pytest.mark.parametrize("first", ["Ada", "Speaker 2"])
def test_a_number_means_the_same_voice_whoever_is_named_meanwhile(cli, archive, first):
    seen = cli("label", TALK, "--json").json
    for name, number in (first, 1), ("Cy", 3), ("Bo", 2), ("Cy", 3):
        start = next(turn["start"] for turn in seen if turn["speaker"] == f"Speaker {number}")
        run = cli("enroll", name, TALK, "--speaker", f"Speaker {number}")
        assert f"Took the voice at 0:{start:04.1f}" in run.out, run.err


def test_labels_are_those_of_the_store(cli, store):
    assert cli("enroll", "ada", TALK, "--speaker", 3, "--speakers", 3, "--store", store).code == 0
    assert cli("enroll", "john", TALK, "--speaker", "John", "--store", store).code == 0
    assert cli("verify", "john", probe_file("john"), "--store", store).code == 0
    with Engine.open(store) as engine:
        assert engine.speaker("ada").speech_seconds == pytest.approx(4, abs=0.6)


@pytest.mark.parametrize(
    "times", [["--start", "0:18.4"], ["--end", "4.7"], ["--start", "9", "--end", "0:00:13.8"]]
)
def test_a_stretch_of_time_is_enrolled(cli, times):
    assert 3.5 < cli("enroll", "ada", TALK, *times, "--json").json[0]["speech_seconds"] < 5


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--speaker", "9"], "Speaker 1, Speaker 2, Speaker 3"),
        (["--speaker", "1", TALK], "one file"),
        (["--speaker", "1", "--end", "3"], "either"),
        (["--speakers", "2"], "--speaker"),
        (["--start", "1:75"], "--start is a time"),
        (["--start", "5", "--end", "2"], "end after"),
    ],
)
def test_a_wrong_part_is_refused_and_makes_no_store(cli, tmp_path, more, cause):
    run = cli("enroll", "ada", TALK, *more)
    assert (run.code, cause in run.err, list(tmp_path.iterdir())) == (2, True, [])


def test_finds_exit_code_says_what_came_of_it(cli, store, archive):
    def find(*arguments):
        run = cli("find", *arguments, "--store", store)
        return run.code, run.out.strip().rsplit("\n")[-1]

    assert find("cori", "talks/a") == (1, "cori was not found in 1 recording")
    code, said = find("john", archive)
    assert (code, said.endswith("in 2 of 3 recordings")) == (0, True)
    assert find("john", "missing.wav", archive) == (2, said)
    assert find("nobody", archive) == (2, "")


def test_listen_numbers_strangers_and_cues_without_a_store():
    def listen(*more):
        with TALK.open("rb") as sound:
            command = [sys.executable, "-m", "spkengine", "listen", *more]
            return subprocess.check_output(command, stdin=sound, text=True).splitlines()

    assert [line.split(maxsplit=1)[1] for line in listen()[:2]] == STRANGERS[:2]
    numbers = listen("--format", "srt")[::4]
    assert numbers == [str(number) for number in range(1, max(len(numbers), 4) + 1)]
