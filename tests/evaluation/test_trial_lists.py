import pytest

from spkengine.errors import TrialsError
from spkengine.evaluation.trial_list import Trial, read_trials


@pytest.fixture
def read(tmp_path):
    for name in ("a/1.wav", "a/2.wav", "b/1.wav", "b/take 2.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "trials.txt").write_bytes(text.encode(encoding))
        return read_trials(tmp_path / "trials.txt")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "1 a/1.wav a/2.wav\n0 a/1.wav b/1.wav\n",
        "a/1.wav a/2.wav target\na/1.wav b/1.wav nontarget",
        "\ufeff1 a\\1.wav a\\2.wav\r\n\r\n0 a\\1.wav b\\1.wav\r\n",
        "1\ta/1.wav\ta/2.wav\r0\ta/1.wav\tb/1.wav\r",
        "# mine\n  1   a/1.wav\ta/2.wav  # the same\n0\xa0a/1.wav b/1.wav \n",
        'My trials;;\nlabel;first;second\n1;"a/1.wav";"a/2.wav"\n;;\n0;a/1.wav;b/1.wav;\n',
        "label,test,enrol,note\n1,a/2.wav,a/1.wav,checked\n0,b/1.wav,a/1.wav\n",
        "enrol,test,same\na/1.wav, a/2.wav, TRUE\na/1.wav, b/1.wav, FALSE\n",
    ],
)
def test_lists_as_people_save_them_read_alike(read, tmp_path, text):
    first = (tmp_path / "a/1.wav",)
    assert read(text) == [Trial(first, tmp_path / "a/2.wav", True), Trial(first, tmp_path / "b/1.wav", False)]


@pytest.mark.parametrize("text", ['0 a/1.wav "b/take 2.wav"', "0,a/1.wav,b/take 2.wav"])
def test_paths_may_have_spaces(read, text):
    assert read(text)[0].probe.name == "take 2.wav"


def test_kaldi_ids_are_looked_up(read, tmp_path):
    (tmp_path / "wav.scp").write_text("a1 a/1.wav\na2 a/2.wav\nb1 b/take 2.wav\nb2 sox b/1.wav -t wav - |\n")
    (tmp_path / "spk2utt").write_text("A a1 a2\n")
    (trial,) = read("A b1 nontarget")
    assert trial == Trial((tmp_path / "a/1.wav", tmp_path / "a/2.wav"), tmp_path / "b/take 2.wav", False)
    with pytest.raises(TrialsError, match="never run"):
        read("A b2 nontarget")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no trials"),
        ("#REF!,a/1.wav,a/2.wav\n1,a/1.wav,a/2.wav", "line 1"),
        ("1 a/1.wav a/3.wav", r"line 1: there is no recording 'a/3\.wav'"),
        ("1 a/1.wav a/2.wav\n1 a/1.wav", "line 2"),
        ("2 a/1.wav a/2.wav\n1 a/1.wav a/2.wav", "line 1"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(TrialsError, match=message):
        read(text)


def test_another_encoding_is_named(read):
    with pytest.raises(TrialsError, match="UTF-8"):
        read("1 a/1.wav a/2.wav", "utf-16")
