import json

import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from spkengine import Audio
from spkengine.server import live
from voices import SAMPLES, read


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


def test_a_bad_opening_is_refused_with_its_cause(served, monkeypatch):
    def refusal(*arguments):
        with pytest.raises(InvalidStatus) as refused:
            listen(served, *arguments)
        assert json.loads(refused.value.response.body)["error"]
        return refused.value.response.status_code

    assert [refusal("rate=16000", token) for token in (None, "wrong", "door")] == [401, 401, 403]
    assert [refusal(query) for query in ("", "rate=1", "rate=8000&among=nobody")] == [422, 422, 404]
    monkeypatch.setattr(live, "MOST_STREAMS", 1)
    with listen(served):
        assert refusal() == 429


def test_a_bad_message_closes_the_socket(served):
    with listen(served) as socket:
        socket.send(b"")
        socket.send("hello")
        assert "binary messages" in json.loads(socket.recv(30))["error"]
        with pytest.raises(ConnectionClosedError, match="1008"):
            socket.recv(30)
    with listen(served) as socket, pytest.raises(ConnectionClosedError):  # noqa: PT012 - either step can meet it
        socket.send(bytes(live.MESSAGE_BYTES + 2))
        socket.recv(30)
