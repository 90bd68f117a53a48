import json
import threading

import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from spkengine import Audio
from spkengine.diarization.live import Conversation
from spkengine.server import streams
from voices import SAMPLES, read

TALK = (read(SAMPLES / "conversation.opus") * 30_000).astype("<i2").tobytes()


def listen(served, query="rate=16000", token="full", **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return connect(
        f"{served.url.replace('http', 'ws')}/listen?{query}",
        additional_headers=headers,
        proxy=None,
        **options,
    )


def test_turns_are_pythons_own_however_the_bytes_are_cut(served, engine):
    samples = (read(SAMPLES / "conversation.opus")[: 15 * 16_000] * 30_000).astype("<i2")
    conversation, data = engine.listen(), samples.tobytes()
    turns = conversation.feed(Audio(samples, 16_000)) + conversation.finish()
    with listen(served, token=None, subprotocols=["bearer", "full"]) as socket:
        assert socket.subprotocol == "bearer"
        for start in range(0, len(data), 7_777):
            socket.send(data[start : start + 7_777])
        first = json.loads(socket.recv(30))  # Before the end is known.
        socket.send("end")
        updates = [first, *map(json.loads, socket)]
    assert first["current"]
    assert [turn for update in updates for turn in update["ended"]] == [turn.model_dump() for turn in turns]
    assert {"john", "cori"} <= {turn.name for turn in turns}
    assert (updates[-1]["finished"], updates[-1]["seconds"]) == (True, 15)


def test_a_bad_opening_is_refused_with_its_cause(served):
    def refusal(*arguments):
        with pytest.raises(InvalidStatus) as refused:
            listen(served, *arguments)
        assert json.loads(refused.value.response.body)["error"]
        return refused.value.response.status_code

    assert [refusal("rate=16000", token) for token in (None, "wrong", "door")] == [401, 401, 403]
    assert [refusal(query) for query in ("", "rate=1", "rate=8000&among=nobody")] == [422, 422, 404]


def test_only_streams_that_are_at_work_count_toward_the_limit(served, monkeypatch):
    monkeypatch.setattr(streams, "MOST_STREAMS", 1)
    monkeypatch.setattr(streams, "LATELY_SECONDS", 60)
    with listen(served) as late, listen(served) as busy:
        busy.send(TALK[:320_000])
        assert json.loads(busy.recv(30))["seconds"] == 10
        with pytest.raises(InvalidStatus, match="429"):
            listen(served)
        late.send(TALK[:100])
        assert json.loads(late.recv(30))["code"] == "busy"
        monkeypatch.setattr(streams, "LATELY_SECONDS", 0)
        with listen(served):
            pass


def test_a_silent_socket_is_closed(served, monkeypatch):
    monkeypatch.setattr(streams, "SILENT_SECONDS", 0.1)
    with listen(served) as socket:
        assert json.loads(socket.recv(30))["code"] == "timeout"
        with pytest.raises(ConnectionClosedError, match="1008"):
            socket.recv(30)


@pytest.fixture
def held_up(monkeypatch):
    """Labelling that does not go on until this is set."""
    go, feed = threading.Event(), Conversation.feed
    monkeypatch.setattr(Conversation, "feed", lambda *arguments: go.wait(60) and feed(*arguments))
    yield go
    go.set()


def test_a_ping_does_not_wait_behind_audio_that_comes_faster_than_it_is_labelled(served, held_up):
    with listen(served, "rate=192000") as socket:
        for _ in range(20):
            socket.send(bytes(960_000))  # In all, the bytes of ten minutes at 16 kHz.
        socket.send("end")
        assert socket.ping().wait(30)
        held_up.set()
        last = [json.loads(update) for update in socket][-1]
    assert (last["finished"], last["seconds"]) == (True, 50)


def test_a_stream_is_read_ahead_only_so_far_and_is_then_heard_whole(serve, held_up):
    with listen(serve(max_megabytes=0.01)) as socket:
        for start in range(0, 96_000, 8_000):
            socket.send(TALK[start : start + 8_000])
        socket.send("end")
        held_up.set()
        assert [json.loads(update) for update in socket][-1]["seconds"] == 3


def test_a_bad_message_closes_the_socket(served):
    with listen(served) as socket:
        socket.send(b"")
        socket.send("hello")
        assert "binary messages" in json.loads(socket.recv(30))["error"]
        with pytest.raises(ConnectionClosedError, match="1008"):
            socket.recv(30)
    with listen(served) as socket, pytest.raises(ConnectionClosedError):  # noqa: PT012 - either step can meet it
        socket.send(bytes(streams.MESSAGE_BYTES + 2))
        socket.recv(30)
