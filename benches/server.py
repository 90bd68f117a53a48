"""`spkengine serve` on loopback. The clients run on the same machine, and their work counts against it.

python benches/server.py [load [REQUESTS]]    # verify of 5 s from 16 clients, with enrolments going on
python benches/server.py siege [PEOPLE]       # true claims among stalls and unknown names, and what time gives away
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
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import soundfile
import uvloop
from scipy.stats import mannwhitneyu
from speech import SPEECH, background, without_pauses
from websockets.asyncio.client import connect

from spkengine import Audio, Engine, audio
from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.demo import SAMPLES

CLIENTS, STALLED, GUESSERS, PAIRS = 16, 64, 8, 40
ENROLMENTS_PER_SECOND = 2
GUESTS = 20  # Each enrolment past these also removes one, so that the gallery itself does not grow.
CLIP = 5 * SAMPLE_RATE
FULL, DOOR = secrets.token_urlsafe(), secrets.token_urlsafe()


def wav(samples: Samples) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, samples, SAMPLE_RATE, "PCM_16", format="WAV")
    return file.getvalue()


def clips_of(samples: Samples) -> Samples:
    return samples[: len(samples) // CLIP * CLIP].reshape(-1, CLIP)


def strangers(count: int) -> list[bytes]:
    """Clips of 5 s that share no speech."""
    clips = (clip for _, samples in background() for clip in clips_of(without_pauses(samples)))
    return list(map(wav, itertools.islice(clips, count)))


class Client:
    """One kept-alive connection. A full HTTP library would take a good part of a core from the server."""

    async def connect(self, port: int, token: str = FULL) -> "Client":
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", port)
        self._token = token
        return self

    def send(self, line: str, body: bytes, size: int) -> None:
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self._token}\r\n"
        self.writer.writelines([f"{head}Content-Length: {size}\r\n\r\n".encode(), body])

    async def call(self, line: str, body: bytes = b"") -> tuple[float, dict[str, Any]]:
        """The seconds that it took, and the answer."""
        start = time.perf_counter()
        self.send(line, body, len(body))
        reply = await self.reader.readuntil(b"\r\n\r\n")
        text = await self.reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
        return time.perf_counter() - start, json.loads(text)


@contextmanager
def serving(engine: Engine) -> Iterator[tuple[int, psutil.Process]]:
    command = [sys.executable, "-m", "spkengine", "serve", "--port", "0", "--store", str(engine.path)]
    settings = os.environ | {"SPKENGINE_TOKEN": FULL, "SPKENGINE_VERIFY_TOKEN": DOOR}
    with (
        engine.path.with_name("log").open("w") as log,
        subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, stderr=log, text=True) as server,
    ):
        try:
            assert server.stdout
            yield int(server.stdout.readline().split()[2].rpartition(":")[2]), psutil.Process(server.pid)
        finally:
            server.terminate()


def usage(server: psutil.Process) -> tuple[float, float]:
    """CPU seconds and resident MB, over all of the server's processes."""
    family = [server, *server.children()]
    return sum(sum(one.cpu_times()[:2]) for one in family), sum(one.memory_info().rss for one in family) / 1e6


async def claims(port: int, clients: int, bodies: list[bytes]) -> list[float]:
    """The seconds that each took. The threshold lets every score through, as accepting is the most work."""
    left, times = iter(enumerate(bodies)), []

    async def one_client() -> None:
        client = await Client().connect(port)
        for number, body in left:
            seconds, answer = await client.call(f"POST /verify?name=user{number % 100}&threshold=-99", body)
            assert "decision" in answer, answer
            times.append(seconds)

    await asyncio.gather(*(one_client() for _ in range(clients)))
    return times


async def enrolments(port: int, done: list[int]) -> None:
    client, passage = await Client().connect(port), audio.read(SAMPLES / "enroll/cori/passage.opus")
    for number in itertools.count():
        await client.call(f"POST /enroll?name=guest{number}", wav(passage[number:][: 2 * CLIP]))
        if number >= GUESTS:
            await client.call(f"DELETE /speakers?name=guest{number - GUESTS}")
        done.append(number)
        await asyncio.sleep(1 / ENROLMENTS_PER_SECOND)


def add_people(engine: Engine, count: int) -> None:
    like, random = engine.embed(SAMPLES / "enroll/john"), np.random.default_rng(0)
    assert like.vector is not None
    vectors = (random.normal(size=len(like.vector)) for _ in range(count))
    engine.add_voiceprints((f"user{n}", replace(like, vector=vector)) for n, vector in enumerate(vectors))


async def load(engine: Engine, count: int = 1_000) -> None:
    add_people(engine, 100)
    bodies, enrolled = strangers(count + 150), list[int]()
    with serving(engine) as (port, server):
        await claims(port, CLIENTS, bodies[:50])
        print(f"one at a time: median {1e3 * np.median(await claims(port, 1, bodies[50:150])):.1f} ms")
        enrolling = asyncio.create_task(enrolments(port, enrolled))
        start, (busy, before) = time.perf_counter(), usage(server)
        times = await claims(port, CLIENTS, bodies[150:])
        seconds, (done, after) = time.perf_counter() - start, usage(server)
        if not enrolling.cancel():
            enrolling.result()
    median, p99, worst = 1e3 * np.quantile(times, [0.5, 0.99, 1])
    print(f"{len(times):,} new recordings from {CLIENTS} clients, with {len(enrolled)} enrolments")
    print(
        f"{len(times) / seconds:.0f} requests/s; median {median:.0f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms"
    )
    print(
        f"server: {1e3 * (done - busy) / len(times):.1f} ms of CPU a request; {before:.0f} to {after:.0f} MB"
    )


def enrol_real_people(engine: Engine, count: int) -> dict[str, tuple[bytes, bytes]]:
    """For each, 5 s of what was enrolled and 5 s of other speech."""
    people = {}
    for name, files in audio.speaker_folders(SPEECH / "dev").items():
        if len(clips := clips_of(without_pauses(audio.read(files[0])))) >= 4 and len(people) < count:
            engine.enroll(name, Audio(clips[:3].ravel(), SAMPLE_RATE), force=True)
            people[name] = wav(clips[1]), wav(clips[3])
    return people


def besiege(port: int, bodies: list[bytes], guesses: list[float]) -> list[asyncio.Task[None]]:
    """All with the tokens that the true claims use. Whatever the server drops comes straight back."""
    numbers = itertools.count()

    async def stall() -> None:
        client = await Client().connect(port, DOOR)
        client.send("POST /verify?name=user0", bodies[0], 40_000_000)
        await client.reader.read()
        client.writer.close()

    async def keep_silent() -> None:
        url = f"ws://127.0.0.1:{port}/listen?rate=16000"
        async with connect(url, additional_headers={"Authorization": f"Bearer {FULL}"}, proxy=None) as socket:
            await socket.wait_closed()

    async def guess() -> None:
        client = await Client().connect(port, DOOR)
        for number in numbers:
            guesses.append(
                (await client.call(f"POST /verify?name=usre{number}", bodies[number % len(bodies)]))[0]
            )

    async def for_ever(one: Callable[[], Awaitable[None]]) -> None:
        while True:
            await one()

    everyone = [stall, keep_silent] * STALLED + [guess] * GUESSERS
    return [asyncio.create_task(for_ever(one)) for one in everyone]


async def tell_apart(port: int, title: str, cases: list[tuple[str, bytes, bytes]]) -> None:
    """Each case is an enrolled name, a clip to claim it with, and one for an unknown name."""
    client, random = await Client().connect(port, DOOR), np.random.default_rng(0)
    times, answers = ([], []), (set(), set())
    for name, *bodies in cases:
        for side in random.permutation(2):
            seconds, answer = await client.call(f"POST /verify?name={'x' * side}{name}", bodies[side])
            times[side].append(1e3 * seconds)
            answers[side].add(answer.get("code") or answer["decision"])
    test, medians = mannwhitneyu(*times), np.median(times, axis=1)
    print(
        f"{title}: known {medians[0]:.1f} ms {sorted(answers[0])}, unknown {medians[1]:.1f} ms {sorted(answers[1])}; "
        f"the known is slower in {test.statistic / len(cases) ** 2:.0%} of pairs (p = {test.pvalue:.2f})"
    )


async def siege(engine: Engine, people: int = 100_000) -> None:
    real = enrol_real_people(engine, 30)
    add_people(engine, people - len(real))
    fresh, guesses = iter(strangers(4 * PAIRS + 200)), list[float]()
    names = (f"user{n}" for n in np.random.default_rng(1).permutation(people - len(real)))

    def rejected() -> list[tuple[str, bytes, bytes]]:
        return [(next(names), next(fresh), next(fresh)) for _ in range(PAIRS)]

    quiet, loud, short = rejected(), rejected(), wav(audio.read(next(iter(real.values()))[0])[:6_000])
    with serving(engine) as (port, _):
        await tell_apart(port, "quiet, a stranger", quiet)
        await tell_apart(
            port, "quiet, what was enrolled", [(name, *[own[0]] * 2) for name, own in real.items()]
        )
        for title, body in {"too short": short, "no audio": b"no audio"}.items():
            await tell_apart(port, f"quiet, {title}", [(next(names), body, body) for _ in range(PAIRS)])

        besiegers = besiege(port, list(fresh), guesses)
        await asyncio.sleep(2)
        client, start, before = await Client().connect(port, DOOR), time.perf_counter(), len(guesses)
        true = [await client.call(f"POST /verify?name={name}", own[1]) for name, own in real.items()]
        await tell_apart(port, "besieged, a stranger", loud)
        rate = (len(guesses) - before) / (time.perf_counter() - start)
        for one in besiegers:
            if not one.cancel():
                one.result()
    times, accepted = [1e3 * seconds for seconds, _ in true], sum(answer["accepted"] for _, answer in true)
    print(
        f"{engine.count():,} people, {STALLED} stalled uploads and silent sockets, {rate:.0f} unknown names a second:"
    )
    print(
        f"{accepted} of {len(true)} true claims accepted; median {np.median(times):.0f} ms, worst {max(times):.0f} ms"
    )


def main(name: str = "load", *size: str) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine.open(Path(folder, "voices.db"), backend="compact") as engine,
    ):
        uvloop.run({"load": load, "siege": siege}[name](engine, *map(int, size)))


if __name__ == "__main__":
    main(*sys.argv[1:])
