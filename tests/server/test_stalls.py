"""Clients that stall or flood hold up nobody else."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np
import pytest
from websockets.sync.client import connect

from spkengine import kernels
from spkengine.server import connections, run, streams, uploads
from spkengine.server.deciders import Deciders
from stalling import answer, opened, upload_begun
from voices import encoded, probe

JOHN = encoded(probe("john"))


def test_a_true_claim_and_a_stream_get_through_a_siege(serve, engine, monkeypatch):
    """benches/server.py times the same among 100,000 people. Here no limit of time can be what lets them through."""
    for module in (uploads, streams):
        monkeypatch.setattr(module, "SILENT_SECONDS", 600)
    cori, random = engine.voiceprint("cori"), np.random.default_rng(0)
    vectors = random.normal(size=(2_500, len(cori.vector)))
    engine.add_voiceprints((f"person {n}", replace(cori, vector=vector)) for n, vector in enumerate(vectors))
    served, stranger = serve(), encoded(probe("stranger", 0, 2))
    url = f"{served.url.replace('http', 'ws')}/listen?rate=16000"

    def listening():
        return stack.enter_context(connect(url, subprotocols=["bearer", "full"], proxy=None))

    def guess(number):
        return served.door.post(f"/verify?name=persom {number}", content=stranger).status_code

    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        for number in range(64):
            stalled = stack.enter_context(upload_begun(served.url, "door", 40_000_000))
            stalled.sendall(bytes(uploads.SMALL_BYTES + 1 if number < uploads.LARGE_UPLOADS else 1_000))
            stack.enter_context(opened(served.url, b"POST /verify?na"))
            listening()
        guesses = pool.map(guess, range(12))
        assert served.door.post("/verify?name=john", content=JOHN).json()["accepted"]
        live = listening()
        live.send(encoded(probe("john"), "RAW", "PCM_16"))
        live.send("end")
        assert [turn["name"] for update in live for turn in json.loads(update)["ended"]][-1] == "john"
        assert set(guesses) == {200, 429}


def test_a_stalled_upload_is_told_so_and_gives_back_its_room(served, monkeypatch):
    monkeypatch.setattr(uploads, "SILENT_SECONDS", 0.5)
    monkeypatch.setattr(uploads, "SMALL_BYTES", 10)
    monkeypatch.setattr(uploads, "LARGE_UPLOADS", 1)
    with upload_begun(served.url, "door", 1_000) as stalled:
        stalled.sendall(bytes(100))
        assert served.door.post("/verify?name=john", content=JOHN).json()["accepted"]
        status, problem = answer(stalled)
        assert (status, problem["code"], stalled.recv(1)) == (408, "timeout", b"")


def test_a_connection_that_sends_no_whole_request_is_closed(served, monkeypatch):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 0.5)
    refused = b"POST /verify HTTP/1.1\r\nHost: test\r\nContent-Length: 99\r\n\r\n"
    with (
        opened(served.url) as mute,
        opened(served.url, b"GET /hea") as half,
        opened(served.url, refused) as slow,
    ):
        assert answer(slow)[0] == 401
        slow.sendall(b"a")
        with upload_begun(served.url, "full", len(JOHN)) as in_hand:
            assert [one.recv(1) for one in (mute, half, slow, opened(served.url))] == [b""] * 4
            in_hand.sendall(JOHN)
            assert answer(in_hand)[0] == 200


def test_headers_cannot_fill_the_memory(served, monkeypatch):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 600)
    with opened(served.url, b"GET /health HTTP/1.1\r\nX: ") as endless, suppress(ConnectionError):
        endless.sendall(b"a" * 2 * connections.HEAD_BYTES)
        assert endless.recv(1) == b""


def test_a_flood_waits_behind_itself(engine):
    deciders, order, go = Deciders(engine, 0), [], threading.Event()

    async def main():
        def call(caller):
            return asyncio.create_task(deciders.run(caller, lambda _: go.wait(30) and order.append(caller)))

        calls = [call(caller) for caller in ["flood"] * 20 * kernels.threads() + ["other"]]
        await asyncio.sleep(0)
        go.set()
        await asyncio.gather(*calls)

    asyncio.run(main())
    deciders.close()
    assert order.index("other") < len(order) / 2


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_an_upload_that_outlasts_a_shutdown_is_told_in_json(serve, monkeypatch):
    monkeypatch.setattr(run, "SHUTDOWN_SECONDS", 0.1)
    served = serve()
    with upload_begun(served.url, "door", 1_000) as stalled:
        served.stop()
        status, problem = answer(stalled)
    assert (status, problem["code"]) == (503, "unavailable")
