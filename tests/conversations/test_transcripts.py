"""Speakers go on a transcript, and all else in it stays."""

import itertools
import json
import re

import pytest

from spkengine import Turn
from spkengine.errors import ArgumentError, TranscriptError
from spkengine.transcripts import label_transcript
from voices import ROOT, SAMPLES

REAL = ROOT / "tests/fixtures/transcripts"
TALK = SAMPLES / "conversation.opus"
TURNS = [Turn(start=0, end=2, name="ada"), Turn(start=2, end=6, name=None, speaker="Speaker 1")]
SRT = (
    "1\n00:00:00,500 --> 00:00:02,400 X1:4 X2:9\n{\\an8}<i>Café</i>\n1984\n\n"
    "2\n00:00:02,400 --> 00:00:04,000\n[music] Note: hi\n"
)
NAMED_SRT = SRT.replace("<i>", "[ada]: <i>").replace("[music]", "[Speaker 1]: [music]")
VTT = """WEBVTT - talk
Kind: captions

STYLE
::cue { color: red }

NOTE it is 10:30

one
00:00.500 --> 00:02.400 align:start
{}A &amp; <b>B</b>

NOTE between

00:00:02.400 --> 00:00:04.000
<v.loud {}>Hi</v>
"""


@pytest.fixture
def named(tmp_path):
    def label(data, turns=TURNS, **options):
        text = data if isinstance(data, str | bytes) else json.dumps(data)
        (tmp_path / "said.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return label_transcript(tmp_path / "said.txt", turns, **options)

    return label


def vtt(first, second):
    return VTT.replace("{}", first, 1).replace("{}", second, 1)


def words(*timed):
    return [{"word": word, "start": start, "end": end} for word, start, end in timed]


@pytest.mark.parametrize(
    "name", ["whisper.json", "whisper.srt", "whisper.vtt", "faster-whisper.json", "pipeline.json"]
)
def test_what_whisper_writes_gets_its_speakers_once(cli, store, tmp_path, name):
    once, twice = tmp_path / f"once-{name}", tmp_path / f"twice-{name}"
    for given, out in ((REAL / name, once), (once, twice)):
        assert cli("label", TALK, "--transcript", given, "--out", out, "--store", store).code == 0
    assert once.read_bytes() == twice.read_bytes()
    said = re.findall(r'(?:"speaker": "|<v |(?m:^)\[(?!\{))([\w ]+)', once.read_text())
    assert [one for one, _ in itertools.groupby(said)] == ["john", "cori", "john", "Speaker 3", "cori"]


def test_a_real_segment_is_split_at_each_change_and_loses_nothing(engine):
    before = json.loads((REAL / "faster-whisper.json").read_text())
    after = json.loads(label_transcript(REAL / "faster-whisper.json", engine.label(TALK)))
    assert [one["text"].split()[0] for one in after] == ["Did", "I", "Then", "Excuse", "It", "Thanks"]
    assert "".join(one["text"] for one in after) == "".join(one["text"] for one in before)
    assert [token for one in after for token in one["tokens"]] == before[0]["tokens"] + before[1]["tokens"]
    assert len({one["id"] for one in after}) == 6
    assert after[0].keys() == {*before[0], "speaker"}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_srt_gains_only_its_labels(named, newline, encoding):
    assert named(SRT.replace("\n", newline).encode(encoding)) == NAMED_SRT.replace("\n", newline)


def test_an_old_code_page_is_not_guessed(named):
    with pytest.raises(TranscriptError, match="--encoding"):
        named(SRT.encode("cp1252"))
    assert named(SRT.encode("cp1252"), encoding="cp1252") == NAMED_SRT
    with pytest.raises(TranscriptError, match="no text encoding"):
        named(SRT, encoding="latin-99")


def test_webvtt_gains_only_its_voices(named):
    assert named(vtt("", "Bob")) == vtt("<v ada>", "Speaker 1")
    two = "WEBVTT\n\n00:00.000 --> 00:03.000\n<v A>Yes?\n<v B>No.\n"
    assert named(two) == two


def test_webvtt_is_split_at_its_word_times(named):
    cue = "WEBVTT\n\nid\n00:01.000 --> 00:04.000 line:0\n{}\n"
    assert named(cue.format("a<00:01.500><c> b</c><00:02.000><c> c</c>")) == (
        "WEBVTT\n\nid\n00:00:01.000 --> 00:00:02.000 line:0\n<v ada>a<00:01.500><c> b</c>\n\n"
        "00:00:02.000 --> 00:00:04.000 line:0\n<v Speaker 1><c> c</c>\n"
    )
    styled = "<i>a <00:02.000>c</i>"
    assert named(cue.format(styled)) == cue.format(f"<v Speaker 1>{styled}")


@pytest.mark.parametrize("name", ["Speaker 1", "a]: <b>{\\an8} --> &", "\\1"])
@pytest.mark.parametrize("text", [SRT, vtt("", "Bob")], ids=["srt", "vtt"])
def test_any_name_stays_text_and_is_replaced_later(named, text, name):
    first = named(text, [Turn(start=0, end=6, name=name)])
    for markup in ["-->", "<b>"] + ["{\\an8}"] * (text == SRT):
        assert first.count(markup) == text.count(markup)
    assert not re.search("Speaker 1(?! .enrolled)", first)
    assert named(first) == named(text)


def test_whisperx_words_without_times_go_with_their_neighbours(named):
    spoken = [{"word": "1984"}, *words(("was", 1, 2)), {"word": "2"}, *words(("no", 2.1, 3))]
    segment = {
        "start": 0,
        "end": 3,
        "text": "1984 was 2 no",
        "words": spoken,
        "speaker": "SPEAKER_00",
        "x": 1,
    }
    after = json.loads(named({"segments": [segment], "word_segments": spoken, "language": "en"}))
    assert [(one["text"], one["speaker"], one["x"]) for one in after["segments"]] == [
        ("1984 was 2", "ada", 1),
        (" no", "Speaker 1", 1),
    ]
    assert [word["speaker"] for word in after["word_segments"]] == ["ada"] * 3 + ["Speaker 1"]
    assert after["language"] == "en"


@pytest.mark.parametrize(("text", "parts"), [("你好再见", ["你好", "再见"]), ("Edited", ["Edited"])])
def test_text_is_cut_only_where_it_has_the_words(named, text, parts):
    segment = {"start": 0, "end": 3, "text": text, "words": words(("你好", 0, 2), ("再见", 2, 3))}
    assert [one["text"] for one in json.loads(named([segment]))] == parts


def test_a_cue_gets_who_overlaps_it_most_or_is_nearest(named, caplog):
    turns = [
        Turn(start=start, end=end, name=name)
        for start, end, name in [(1, 3, "a"), (3, 6, "b"), (6, 8, "a"), (20, 21, "c")]
    ]
    cues = [
        {"start": start, "end": end, "text": "x"}
        for start, end in [(1, 8), (4, 4), (0, 0.5), (9, 10), (17, 18), (50, 51)]
    ]
    assert "".join(one["speaker"] for one in json.loads(named(cues, turns))) == "abaacc"
    assert "this recording's transcript" in caplog.text
    assert json.loads(named(cues, []))[0]["speaker"] == "unknown"


def test_a_transcript_becomes_subtitles_of_plain_text(named):
    assert named(vtt("", "Bob"), format="srt").startswith(
        "1\n00:00:00,500 --> 00:00:02,400\n[ada]: A & B\n\n2\n"
    )
    assert "<v ada>a &lt;b&gt;\nc\n" in named([{"start": 0, "end": 1, "text": "a <b>\n\nc"}], format="vtt")
    with pytest.raises(ArgumentError, match="srt or vtt"):
        named(SRT, format="json")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "no cues"),
        ("Just words.", "no cues"),
        (SRT.replace("00:00:04,000", "soon"), "line 7"),
        ('{"segments": [', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ({"text": "hi"}, "segments"),
        ([3], "segment 1"),
        ([{"start": "0", "end": 1, "text": "x"}], "segment 1"),
        ([{"start": float("nan"), "end": 1, "text": "x"}], "segment 1"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_transcript_is_refused_with_its_cause(named, data, cause):
    with pytest.raises(TranscriptError, match=f"said.txt.*{cause}"):
        named(data)


def test_the_command_refuses_before_it_listens(cli, tmp_path):
    (said := tmp_path / "said.srt").write_text(SRT, "utf-8")
    for more, cause in [
        (["--transcript", tmp_path / "none.srt"], "none.srt"),
        (["--transcript", said, "--out", said], "an input"),
        (["--transcript", said, "--out", tmp_path / "x.rttm"], "not as rttm"),
        (["--transcript", said, TALK], "one recording"),
    ]:
        run = cli("label", "missing.wav", *more)
        assert (run.code, cause in run.err) == (2, True)


def test_a_page_shows_the_transcript(cli, tmp_path):
    assert cli("label", TALK, "--transcript", REAL / "whisper.json", "--out", tmp_path / "a.html").code == 0
    assert all(part in (tmp_path / "a.html").read_text("utf-8") for part in ("blue flower pot", "Speaker 3"))
