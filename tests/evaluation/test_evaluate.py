import itertools

import pytest

import spkengine
from spkengine.errors import TrialsError
from voices import encoded, passage, probe


@pytest.fixture
def corpus(tmp_path):
    for name in ("john", "cori"):
        for path, sound in {"1/a": passage(name, 0, 9), "1/b": passage(name, 9), "2/a": probe(name)}.items():
            file = tmp_path / "corpus" / name / f"{path}.wav"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(encoded(sound))
    return tmp_path / "corpus"


def test_a_folder_is_measured_with_sessions_apart(corpus, tmp_path):
    same, cross = spkengine.evaluate(corpus, enroll_seconds=12, plots=tmp_path / "plots")
    assert (same.sessions, cross.sessions, cross.target_trials, cross.impostor_trials) == (
        "same",
        "cross",
        2,
        2,
    )
    assert 4 <= same.target_trials <= 10
    assert (cross.top1.value, cross.eer.value, cross.true_accepted.value) == (1, 0, 1)
    assert [file.read_bytes()[1:4] for file in (tmp_path / "plots").iterdir()] == [b"PNG"] * 2


def test_wrong_labels_show_as_errors(corpus):
    (corpus / "john/2").rename(corpus / "swap")
    (corpus / "cori/2").rename(corpus / "john/2")
    (corpus / "swap").rename(corpus / "cori/2")
    _, cross = spkengine.evaluate(corpus, enroll_seconds=12)
    assert (cross.top1.value, cross.eer.value, cross.impostors_accepted.value) == (0, 1, 1)


def test_a_trial_list_from_the_command_line(cli, corpus, tmp_path):
    files = sorted(file.relative_to(corpus) for file in corpus.rglob("*.wav"))
    lines = [f"{int(a.parts[0] == b.parts[0])} {a} {b}" for a, b in itertools.combinations(files, 2)]
    (tmp_path / "trials.txt").write_text("\n".join(lines))
    command = ["evaluate", tmp_path / "trials.txt", "--root", corpus]
    results = cli(*command, "--json").json
    assert [(one["sessions"], one["target_trials"], one["eer"]["value"]) for one in results] == [
        ("same", 2, 0),
        ("cross", 4, 0),
    ]
    assert "minDCF" in cli(*command).out


def test_one_speaker_is_too_few(corpus):
    (corpus / "cori").rename(corpus / ".cori")
    with pytest.raises(TrialsError, match="two speakers"):
        spkengine.evaluate(corpus)
