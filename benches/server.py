"""Served `verify` of a 5 s WAV under load, with enrolments going on: python benches/server.py [REQUESTS [OPTION...]]

It starts `spkengine serve OPTION...` on loopback.
The clients run on the same machine, and their work counts against it.
"""

import asyncio
import io
import itertools
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile
import uvloop

from spkengine import Engine, audio
from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.demo import SAMPLES

CLIENTS = 16
ENROLMENTS_PER_SECOND = 2
GUESTS = 20  # Each enrolment past these also removes one, so that the gallery itself does not grow.
LONGEST_SECONDS = 600
TOKEN = secrets.token_urlsafe()


def wav(samples: Samples) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, samples, SAMPLE_RATE, "PCM_16", format="WAV")
    return file.getvalue()


CLAIM = wav(np.resize(audio.read(SAMPLES / "probes/john.opus"), 5 * SAMPLE_RATE))
PASSAGE = audio.read(SAMPLES / "enroll/cori/passage.opus")


class Client:
    """One kept-alive connection. A full HTTP library would take a good part of a core from the server."""

    async def connect(self, port: int) -> "Client":
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        return self

    async def call(self, line: str, body: bytes = b"") -> dict[str, object]:
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        self._writer.writelines([f"{head}Content-Length: {len(body)}\r\n\r\n".encode(), body])
        reply = await self._reader.readuntil(b"\r\n\r\n")
        text = await self._reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
        if not reply.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(reply + text)
        return dict(json.loads(text))


async def claims(port: int, clients: int, count: int) -> list[float]:
    """The seconds that each of `count` claims took."""
    numbers, times = iter(range(count)), []

    async def one_client() -> None:
        client = await Client().connect(port)
        for _ in numbers:
            start = time.perf_counter()
            answer = await client.call("POST /verify?name=john", CLAIM)
            times.append(time.perf_counter() - start)
            if not answer["accepted"]:
                raise RuntimeError(answer)

    await asyncio.gather(*(one_client() for _ in range(clients)))
    return times


async def enrolments(port: int, done: list[int]) -> None:
    client = await Client().connect(port)
    for number in itertools.count():
        await client.call(f"POST /enroll?name=guest{number}", wav(PASSAGE[number:][: 10 * SAMPLE_RATE]))
        if number >= GUESTS:
            await client.call(f"DELETE /speakers?name=guest{number - GUESTS}")
        done.append(number)
        await asyncio.sleep(1 / ENROLMENTS_PER_SECOND)


def usage(server: psutil.Process) -> tuple[float, float]:
    """CPU seconds and resident MB, over all of the server's processes."""
    family = [server, *server.children()]
    return sum(sum(one.cpu_times()[:2]) for one in family), sum(one.memory_info().rss for one in family) / 1e6


async def measure(port: int, server: psutil.Process, engine: Engine, count: int) -> None:
    def direct() -> float:
        start = time.perf_counter()
        engine.verify("john", CLAIM)
        return time.perf_counter() - start

    await claims(port, CLIENTS, 100)
    alone = min(count, 500)
    python, served = (
        1e3 * np.median([direct() for _ in range(alone)]),
        1e3 * np.median(await claims(port, 1, alone)),
    )
    print(f"one at a time: Python {python:.2f} ms, served {served:.2f} ms, overhead {served - python:.2f} ms")

    enrolled: list[int] = []
    enrolling, times, memory = asyncio.create_task(enrolments(port, enrolled)), [], []
    start, busy = time.perf_counter(), usage(server)[0]
    for _ in range(10):
        times += await claims(port, CLIENTS, count // 10)
        memory.append(f"{usage(server)[1]:.0f}")
    seconds, busy = time.perf_counter() - start, usage(server)[0] - busy
    if not enrolling.cancel():
        enrolling.result()
    median, p99, worst = 1e3 * np.quantile(times, [0.5, 0.99, 1])
    print(
        f"{len(times):,} requests from {CLIENTS} clients, with {len(enrolled)} enrolments, in {seconds:.1f} s"
    )
    print(
        f"{len(times) / seconds:.0f} requests/s; median {median:.0f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms"
    )
    print(f"server CPU: {1e3 * busy / len(times):.2f} ms a request")
    print(f"resident MB after each tenth: {' '.join(memory)}")


def main(count: int, options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, Engine.open(Path(folder, "voices.db")) as engine:
        engine.enroll_folders(SAMPLES / "enroll")
        command = [sys.executable, "-m", "spkengine", "serve", "--port", "0", "--store", str(engine.path)]
        settings = os.environ | {"SPKENGINE_TOKEN": TOKEN}
        with subprocess.Popen(command + options, env=settings, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                port = int(server.stdout.readline().split()[2].rpartition(":")[2])
                uvloop.run(
                    asyncio.wait_for(
                        measure(port, psutil.Process(server.pid), engine, count), LONGEST_SECONDS
                    )
                )
            finally:
                server.terminate()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50_000, sys.argv[2:])
