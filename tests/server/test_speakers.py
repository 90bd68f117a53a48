"""Strangers are told apart over HTTP."""

import json

from websockets.sync.client import connect

from spkengine import reports
from spkengine.transcripts import label_transcript
from voices import ROOT, SAMPLES, read

TALK = SAMPLES / "conversation.opus"


def test_label_gives_speakers_and_takes_their_number(served, engine):
    def label(query):
        return served.full.post(f"/label?{query}", content=TALK.read_bytes())

    engine.remove("john")
    assert [turn["speaker"] for turn in label("").json()] == [
        "Speaker 1",
        "cori",
        "Speaker 1",
        "Speaker 3",
        "cori",
    ]
    counts = [len({turn["speaker"] for turn in label(f"speakers={count}").json()}) for count in ("1", "2-4")]
    assert counts == [1, 3]
    for reply in map(label, ["speakers=0", "speakers=4-2", "speakers=two"]):
        assert (reply.status_code, "speakers" in reply.json()["error"]) == (422, True)


def test_label_answers_in_the_formats_of_the_command_line(served, engine):
    def label(query):
        reply = served.full.post(f"/label?{query}", content=TALK.read_bytes())
        return reply.headers["Content-Type"].partition(";")[0], reply.text

    turns = engine.label(TALK)
    assert label("format=srt") == ("application/x-subrip", reports.render_turns(turns, "srt"))
    assert label("format=rttm&title=1.2") == (
        "text/plain",
        reports.render_turns(turns, "rttm", source="1.2.opus"),
    )
    kind, page = label("format=html&title=<i>talk")
    assert (kind, "&lt;i&gt;talk" in page, "holds the recording" in page) == ("text/html", True, True)


def test_label_puts_speakers_on_a_transcript(served, engine):
    def label(transcript, query=""):
        return served.full.post(
            f"/label?{query}", files={"transcript": transcript, "audio": TALK.read_bytes()}
        )

    said, turns = ROOT / "tests/fixtures/transcripts/whisper.json", engine.label(TALK)
    assert label(said.read_bytes()).text == label_transcript(said, turns)
    assert label(said.read_bytes(), "format=vtt").text == label_transcript(said, turns, format="vtt")
    old = "1\n00:00:00,500 --> 00:00:03,000\nDéjà vu\n".encode("cp1252")
    assert "Déjà vu" in label(old, "transcript_encoding=cp1252&format=html").text
    for query in ("", "transcript_encoding=hex", "transcript_encoding=idna"):
        assert label(old, query).json()["code"] == "bad_transcript"
    assert label(said.read_bytes(), "format=rttm").json()["code"] == "bad_parameter"


def test_listen_says_when_another_stranger_begins(served, engine):
    engine.remove("john")
    engine.remove("cori")
    data = (read(TALK)[: 8 * 16_000] * 30_000).astype("<i2").tobytes()
    url = f"{served.url.replace('http', 'ws')}/listen?rate=16000"
    with connect(url, subprotocols=["bearer", "full"], proxy=None) as socket:
        for start in range(0, len(data), 16_000):
            socket.send(data[start : start + 16_000])
        socket.send("end")
        speaking = [update["current"]["speaker"] for update in map(json.loads, socket) if update["current"]]
    assert (speaking[0], speaking[-1]) == ("Speaker 1", "Speaker 2")
