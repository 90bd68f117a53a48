import csv

import numpy as np
import pytest

import spkengine
from spkengine.errors import ArgumentError, TrialsError
from voices import SAMPLES, clip, encoded, passage, silence

TRIALS = "john j2 target\ncori j2 nontarget\njohn c2 nontarget\ncori c2 target\njohn =hush nontarget\n"
SEGMENTS = "j1 tape 0 8\nj2 tape 8.0 12.0\n=hush tape 12.5 13.5\nc1 tape 14 22\nc2 tape 22 -1\n"


def table(file):
    with file.open(encoding="utf-8") as text:
        return list(csv.DictReader(text))


@pytest.fixture
def kaldi(tmp_path):
    (folder := tmp_path / "data").mkdir()
    sounds = passage("john", 0, 12), silence(2), passage("cori", 0, 12)
    (folder / "tape.wav").write_bytes(encoded(clip(np.concatenate([one.samples for one in sounds]))))
    files = {
        "wav.scp": "tape tape.wav",
        "spk2utt": "john j1\ncori c1",
        "segments": SEGMENTS,
        "trials": TRIALS,
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def test_a_kaldi_folder_with_segments_is_scored_in_the_order_of_its_list(cli, kaldi, tmp_path):
    (result,) = cli("evaluate", kaldi, "--scores", tmp_path / "s.csv", "--json").json
    assert (result["target_trials"], result["impostor_trials"], result["eer"]["value"]) == (2, 3, 0)
    rows = table(tmp_path / "s.csv")
    assert [(row["enrolled"], row["probe"], row["target"], row["accepted"]) for row in rows] == [
        ("john", "j2", "1", "1"),
        ("cori", "j2", "0", "0"),
        ("john", "c2", "0", "0"),
        ("cori", "c2", "1", "1"),
        ("john", "'=hush", "0", "0"),
    ]
    assert rows[-1]["score"] == ""


def test_a_segment_scores_as_the_same_sound_in_a_file(kaldi, tmp_path):
    spkengine.evaluate(kaldi / "trials", scores=tmp_path / "cut.csv")
    (kaldi / "j2").write_bytes(encoded(passage("john", 8, 12)))
    (kaldi / "segments").write_text(SEGMENTS.replace("j2 tape 8.0 12.0\n", ""))
    spkengine.evaluate(kaldi / "trials", scores=tmp_path / "whole.csv")
    assert table(tmp_path / "cut.csv") == table(tmp_path / "whole.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("j2 tape 8", "utterance j2: a segment is written"),
        ("j2 tape 8 soon", "'soon' is not a number"),
        ("j2 tape 8 7", "must end after"),
        ("j2 reel 8 12", "no recording 'reel'"),
        ("j2 tape 80 120", "starts at 80 s, but .* ends at 26 s"),
    ],
)
def test_a_bad_segment_is_named(kaldi, line, message):
    (kaldi / "segments").write_text(SEGMENTS.replace("j2 tape 8.0 12.0", line))
    with pytest.raises(TrialsError, match=message):
        spkengine.evaluate(kaldi)


def test_the_scores_of_a_folder_are_those_that_were_measured(tmp_path):
    results = spkengine.evaluate(SAMPLES / "enroll", ["compact", "vq"], scores=tmp_path / "s.csv")
    for result in results:
        rows = [row for row in table(tmp_path / "s.csv") if row["backend"] == result.backend]
        assert len(rows) == result.target_trials + result.impostor_trials
        for row in rows:
            assert row["probe"].startswith(f"{row['enrolled']}/passage.opus#") == (row["target"] == "1")
            assert row["session"] == "same"
        scores = {kind: [float(row["score"]) for row in rows if row["target"] == kind] for kind in "01"}
        assert (min(scores["1"]) > max(scores["0"])) == (result.eer.value == 0)


@pytest.mark.parametrize("name", ["trials", "tape.wav", "segments"])
def test_scores_take_the_place_of_no_input(kaldi, name):
    with pytest.raises(ArgumentError, match="an input"):
        spkengine.evaluate(kaldi, scores=kaldi / name)
