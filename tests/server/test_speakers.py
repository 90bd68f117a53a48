"""Strangers are told apart over HTTP."""

import json

from websockets.sync.client import connect

from voices import SAMPLES, read

TALK = SAMPLES / "conversation.opus"


def test_label_gives_speakers_and_takes_their_number(served, engine):
    def label(query):
        return served.full.post(f"/label?{query}", content=TALK.read_bytes())

    engine.remove("john")
    assert [turn["speaker"] for turn in label("").json()] == [
        "Speaker 1",
        "cori",
        "Speaker 1",
        "Speaker 2",
        "cori",
    ]
    counts = [len({turn["speaker"] for turn in label(f"speakers={count}").json()}) for count in ("1", "2-4")]
    assert counts == [1, 3]
    for reply in map(label, ["speakers=0", "speakers=4-2", "speakers=two"]):
        assert (reply.status_code, "speakers" in reply.json()["error"]) == (422, True)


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
