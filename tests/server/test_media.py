import json

from websockets.sync.client import connect

from media_files import needs_ffmpeg, two_tracks
from voices import encoded, probe


@needs_ffmpeg
def test_answers_say_what_was_passed_over(served, tmp_path):
    body = two_tracks(tmp_path).read_bytes()
    for client, path in (
        (served.door, "/verify?name=john"),
        (served.full, "/identify"),
        (served.full, "/enroll?name=john"),
    ):
        assert "2 sound tracks" in client.post(path, content=body).json()["warnings"][0]
    turns = served.full.post("/label", content=body)
    assert turns.json()[0]["name"] == "john"
    assert "2 sound tracks" in json.loads(turns.headers["spkengine-warnings"])[0]
    assert served.full.post("/identify?track=0", content=body).json()["name"] == "cori"
    assert "no sound track 2" in served.full.post("/identify?track=2", content=body).text


def test_raw_samples(served):
    body, query = encoded(probe("john"), "RAW", "ULAW"), "rate=16000&encoding=mulaw"
    assert served.door.post(f"/verify?name=john&{query}", content=body).json()["accepted"]
    url = f"{served.url.replace('http', 'ws')}/listen?{query}"
    with connect(url, additional_headers={"Authorization": "Bearer full"}, proxy=None) as socket:
        socket.send(body)
        socket.send("end")
        assert [turn["name"] for update in socket for turn in json.loads(update)["ended"]][-1] == "john"
