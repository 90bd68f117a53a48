"""In every format different people stay different, none reads as a stranger, and text stays text."""

import csv
import io
import json
import os
import re
import shutil

import pytest

from spkengine import Turn
from spkengine.reports import render_identifications, render_turns
from voices import SAMPLES, probe_file

NAMES = [
    *("Ann Lee", "Ann_Lee", "Ann%20Lee", "Ann\u00a0Lee", "a b_c", "a_b c", '"x', "%22x", "=x", "'=x"),
    *(
        "unknown",
        "Unknown",
        "(unknown)",
        "unknown (enrolled)",
        "unknown_(enrolled)",
        "Speaker 1",
        "Speaker_1",
    ),
    *("NA", "'NA", "<NA>", "nan", "None", "null", "N/A", "007", "7", "#1", "名前"),
    None,
]
TURNS = [Turn(start=index, end=index + 1, name=name) for index, name in enumerate(NAMES)]
READERS = {
    "rttm": lambda text: [line.split()[7] for line in text.splitlines()],
    "vtt": lambda text: re.findall("<v (.*?)>", text),
    "srt": lambda text: text.splitlines()[2::4],
    "csv": lambda text: [row["speaker"] for row in csv.DictReader(io.StringIO(text))],
    "json": lambda text: [json.loads(line)["name"] for line in text.splitlines()],
}
HOSTILE = "\x1b[2J\x9b\u202e\u2028\r"


def written(names, format):
    return READERS[format](render_turns([Turn(start=0, end=1, name=name) for name in names], format))


@pytest.mark.parametrize("format", READERS)
def test_everybody_stays_apart(format):
    assert len(set(written(NAMES, format))) == len(NAMES)


def test_nobody_takes_a_strangers_label_or_reads_as_missing():
    assert not {"Speaker_1", "NA", "<NA>", "nan", "None", "null", "N/A", '"x'} & set(written(NAMES, "rttm"))
    assert not {"Speaker 1", "Unknown"} & set(written(NAMES, "vtt"))


def test_plain_names_are_written_plainly():
    plain = ["Ann Lee", "spk_01", "O'Neil", "'t Hart", "100%", "Zoë", "Nana"]
    assert written([*plain, None], "rttm") == [name.replace(" ", "_") for name in plain] + ["unknown"]
    assert written(plain, "vtt") == written(plain, "csv") == plain


@pytest.mark.parametrize("source", ["NA.wav", '"a b.wav', os.fsdecode(b"caf\xe9\n.wav")], ids=ascii)
def test_pyannote_reads_everybody(tmp_path, source):
    util = pytest.importorskip("pyannote.database.util")
    (tmp_path / "talk.rttm").write_text(render_turns(TURNS, "rttm", source=source), "utf-8")
    (annotation,) = util.load_rttm(tmp_path / "talk.rttm").values()
    assert [label for *_, label in annotation.itertracks(yield_label=True)] == written(NAMES, "rttm")
    assert len(annotation.labels()) == len(NAMES)


def test_a_name_is_kept_apart_from_people_who_are_not_in_the_recording(cli, engine):
    engine.rename("john", "Ann Lee")
    engine.rename("cori", "Ann_Lee")
    runs = [
        cli("label", probe_file(name), "--format", "rttm", "--store", engine.path)
        for name in ("john", "cori")
    ]
    assert [READERS["rttm"](run.out)[0] for run in runs] == ["Ann%20Lee", "Ann_Lee"]


def test_the_table_tells_a_person_from_a_stranger(cli, engine):
    engine.rename("john", "Speaker 2")
    said = cli("label", SAMPLES / "conversation.opus", "--store", engine.path).out
    assert re.search(r"Talk time: Speaker 2 \(enrolled\) \d.*Speaker 3 \d", said)


def test_a_files_name_is_never_obeyed(cli, engine, tmp_path):
    file = shutil.copy(probe_file("john"), tmp_path / f"{HOSTILE}.opus")
    runs = [
        cli(*arguments, "--store", engine.path)
        for arguments in (
            ["identify", file, "--json"],
            ["identify", file, f"missing{HOSTILE}"],
            ["label", file, "--format", "rttm"],
            ["verify", "john", file, file],
            ["verify", "john", f"--{HOSTILE}"],
        )
    ]
    texts = [run.out + run.err for run in runs] + [render_identifications([engine.identify(file)], "csv")]
    assert [text for text in texts if set(text) & set("\x1b\x9b\u202e\u2028\r")] == []
    assert runs[0].json[0]["source"] == str(file)
