"""The whole way from a new store to a checked network, against a hub on loopback."""

import errno
import hashlib
import os
import pty
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import safetensors.numpy

from spkengine import Engine, jobs
from spkengine.builtin.compact import Compact
from spkengine.errors import ModelError
from spkengine_neural import agreement, supply, transfer
from spkengine_neural.backend import Neural
from spkengine_neural.hub import HUB_FILES, HubFile
from spkengine_neural.network import Network, Session
from voices import SHARED, passage, passage_file, probe, probe_file

CAMPPLUS = SHARED / "models" / "campplus-for-tests.onnx"
PINNED = HUB_FILES["campplus"]
SMALL = onnx.parser.parse_model(
    """<ir_version: 8, opset_import: ["" : 13]>
    spread (float[batch, frames, 80] x) => (float[batch, 192] embedding) {
        size = Abs (x)
        mean = ReduceMean <axes = [1], keepdims = 0> (size)
        pads = Constant <value = int64[4] {0, 0, 0, 112}> ()
        embedding = Pad (mean, pads)
    }"""
).SerializeToString()


class Answer(BaseHTTPRequestHandler):
    """Like the real hub, it redirects to the file. Each other method is one way to serve that."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        with suppress(ConnectionError):
            if self.path == "/file":
                getattr(self, self.server.way)(self.server.content)
            else:
                self.start(302, 0, Location="/file")

    def log_message(self, *_):
        pass

    def start(self, status, length, **headers):
        self.send_response(status)
        for name, value in (headers | ({} if length is None else {"Content-Length": length})).items():
            self.send_header(name, str(value))
        self.end_headers()

    def whole(self, content):
        self.start(200, len(content))
        self.wfile.write(content)

    def slow(self, content):
        self.start(200, len(content))
        for part in np.array_split(np.frombuffer(content, np.uint8), 15):
            time.sleep(0.1)
            self.wfile.write(part)

    def silent(self, content):
        self.server.over.wait()

    def dripping_headers(self, content):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
        while not self.server.over.wait(0.05):
            self.wfile.write(b"x")

    def cut(self, content):
        self.start(200, len(content))
        self.wfile.write(content[:50])

    def stalled(self, content):
        self.cut(content)
        self.server.over.wait()

    def forbidden(self, content):
        self.start(403, 0)

    def page(self, content):
        self.start(200, None, **{"Content-Type": "text/html; charset=utf-8"})
        self.wfile.write(b"<html>\nSign in\n</html>")

    def other(self, content):
        self.whole(content[::-1])

    def endless(self, content):
        self.start(200, None)
        while True:
            self.wfile.write(bytes(100_000))

    def circle(self, content):
        self.start(302, 0, Location="/file")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Downloads are on, from a hub that serves a small network, into an empty cache."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Answer)
    server.requests, server.way, server.content, server.over = [], "whole", SMALL, threading.Event()
    server.cache = tmp_path / "cache"
    for name in list(os.environ):
        if name.startswith(("HF_", "SPKENGINE_OFFLINE")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("HF_HUB_CACHE", str(server.cache))
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1500000000")
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "300")
    monkeypatch.setattr(supply, "_failures", {})
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.over.set()
    server.shutdown()
    server.server_close()


def pin(content, monkeypatch):
    """Let `content` pass for the hub's file."""
    monkeypatch.setitem(HUB_FILES, "campplus", PINNED._replace(sha256=hashlib.sha256(content).hexdigest()))
    monkeypatch.setattr(Neural, "identity", lambda _: {"weights": PINNED.sha256})


@pytest.fixture
def small(monkeypatch, tmp_path):
    """The small network is the pinned one, and the calibrated one."""
    pin(SMALL, monkeypatch)
    (tmp_path / "small.onnx").write_bytes(SMALL)
    frames = safetensors.numpy.load_file(agreement.REFERENCE)["john.frames"]
    embedding = Network(Session(tmp_path / "small.onnx"))(frames.astype(np.float32))
    safetensors.numpy.save_file({"john.frames": frames, "john.embedding": embedding}, tmp_path / "reference")
    monkeypatch.setattr(agreement, "REFERENCE", tmp_path / "reference")


@pytest.fixture
def new_backend(tmp_path):
    """Makes a store, and gives the backend that it took."""

    def make():
        with Engine.open(f"{tempfile.mkdtemp(dir=tmp_path)}/voices.db") as engine:
            return engine.backend

    return make


@pytest.fixture
def falls_back(new_backend, caplog, monkeypatch):
    """Requires that a new store takes `compact` soon, with one line that has the cause."""
    monkeypatch.setattr(transfer, "PATIENCE", 0.5)
    monkeypatch.setattr(Compact, "models", ())  # Its calibration plays no part.

    def check(cause):
        caplog.clear()
        start = time.monotonic()
        assert new_backend() == "compact"
        assert time.monotonic() - start < 4
        (line,) = caplog.messages
        assert cause in line
        assert "rebuild --backend neural" in line
        assert "\n" not in line

    return check


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def command(*arguments, before="", **how):
    """The command line in a process of its own, which first runs `before`."""
    script = f"{before}\nfrom spkengine.cli import run\nrun()"
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how
    return subprocess.run([sys.executable, "-c", script, *arguments], text=True, timeout=60, **how)


# Success


def test_a_new_store_downloads_once_and_sends_nothing_of_the_users(
    hub, small, new_backend, monkeypatch, capsys
):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: new_backend(), range(3))) == ["neural"] * 3
    assert [path for path, _ in hub.requests] == [
        f"/{PINNED.repository}/resolve/{PINNED.revision}/{PINNED.name}",
        "/file",
    ]
    for _, headers in hub.requests:
        assert set(headers) == {"Host", "Accept", "Accept-Encoding", "Connection", "User-Agent"}
    assert capsys.readouterr() == ("", "Downloading the speaker network...\n")
    monkeypatch.setenv("SPKENGINE_OFFLINE", "1")
    assert new_backend() == "neural"


@pytest.mark.skipif(not CAMPPLUS.exists(), reason=f"there is no {CAMPPLUS}")
def test_the_command_line_downloads_campplus_and_then_starts_at_no_cost(hub):
    hub.content = CAMPPLUS.read_bytes()
    pinning = f"""
from spkengine_neural import Neural, agreement, hub, weights
hub.HUB_FILES["campplus"] = hub.HUB_FILES["campplus"]._replace(sha256="{hashlib.sha256(hub.content).hexdigest()}")
Neural.identity = lambda _: dict(weights="{PINNED.sha256}")
"""
    first = command("enroll", "john", passage_file("john"), before=pinning)
    assert (first.returncode, first.stderr) == (0, "Downloading the speaker network...\n")
    with Engine.open(os.environ["SPKENGINE_STORE"]) as engine:
        assert engine.backend == "neural"

    hub.requests.clear()
    sparing = """
import sys
weights.checksum = agreement.agreement = None
Neural().fetch(True)
assert not {"onnxruntime", "httpx2"} & sys.modules.keys()
"""
    second = command("identify", probe_file("john"), probe_file("cori"), before=pinning + sparing)
    assert (second.stderr, hub.requests) == ("", [])
    assert "IDENTIFIED john" in second.stdout
    assert "UNKNOWN" in second.stdout


def test_a_slow_download_is_not_cut_off_and_has_a_bar(hub, small, new_backend, monkeypatch):
    hub.way = "slow"
    monkeypatch.setattr(transfer, "PATIENCE", 0.8)
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        assert new_backend() == "neural"
        drawn = os.read(screen, 100_000).decode()
    os.close(screen)
    assert drawn.count(f"/{len(SMALL)} bytes") > 3


@pytest.mark.parametrize(
    ("variable", "below"), [("HF_HUB_CACHE", ""), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")]
)
def test_what_the_hubs_own_client_has_cached_is_used(variable, below, hub, small, new_backend, monkeypatch):
    monkeypatch.delenv("HF_HUB_CACHE")
    monkeypatch.setenv(variable, str(hub.cache))
    folder = hub.cache / below / "models--csukuangfj--speaker-embedding-models"
    (snapshot := folder / "snapshots" / PINNED.revision).mkdir(parents=True)
    (folder / "blob").write_bytes(SMALL)
    (snapshot / PINNED.name).symlink_to("../../blob")
    assert (new_backend(), hub.requests) == ("neural", [])


def test_a_file_that_was_damaged_later_is_downloaded_again(hub, small):
    Neural().fetch(True)
    PINNED.path.write_bytes(SMALL[::-1])
    os.utime(PINNED.path, (0, 0))
    with pytest.raises(ModelError, match="damaged"):
        Neural().fetch(False)
    Neural().fetch(True)
    assert PINNED.path.read_bytes() == SMALL


def test_another_runtime_is_checked_again(hub, small, monkeypatch):
    Neural().fetch(True)
    monkeypatch.setattr(supply, "_standard", lambda _: ("", "another"))
    monkeypatch.setattr(supply, "_agreement", lambda *_: 0.9)
    with pytest.raises(ModelError, match="sample voices"):
        Neural().fetch(True)


def test_the_real_hub_serves_this_client(monkeypatch, tmp_path):
    wanted = HubFile(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        "onnx/model_quantized.onnx",
        "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    )
    if os.getenv("HF_HUB_OFFLINE"):
        pytest.skip("HF_HUB_OFFLINE is set")
    try:
        urllib.request.urlopen(urllib.request.Request(wanted.url, method="HEAD"), timeout=3).close()
    except OSError as error:
        pytest.skip(f"the hub cannot be reached: {error}")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    assert hashlib.sha256(supply.published(wanted, True).read_bytes()).hexdigest() == wanted.sha256


# Failure


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("silent", "nothing came"),
        ("dripping_headers", "nothing came"),
        ("stalled", "nothing came"),
        ("cut", "cut off"),
        ("forbidden", "HTTP 403"),
        ("page", "a web page"),
        ("other", "pinned checksum"),
        ("endless", "too large"),
        ("circle", "too many redirects"),
    ],
)
def test_a_hub_that_fails_is_tried_once(way, cause, hub, small, falls_back, monkeypatch):
    hub.way = way
    monkeypatch.setattr(transfer, "_MOST_BYTES", 1_000_000)
    falls_back(cause)
    hub.requests.clear()
    falls_back(cause)
    assert (hub.requests, files(hub.cache)) == ([], [])


def test_no_dns(hub, falls_back, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    falls_back("from 127.0.0.1: the name cannot be looked up")


@pytest.mark.parametrize("variable", ["HF_ENDPOINT", "http_proxy"])
def test_a_refused_connection(variable, hub, falls_back, monkeypatch, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(variable, f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}")
        falls_back("connection refused")
    assert "secret" not in caplog.text


def test_a_black_hole(hub, falls_back, monkeypatch):
    """Linux drops the packets for a listener whose queue is full."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{full.getsockname()[1]}")
        falls_back("nothing came")


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [("HF_ENDPOINT", "nonsense", "from HF_ENDPOINT"), ("http_proxy", "nonsense://", "settings of proxy")],
)
def test_a_malformed_setting(variable, value, cause, hub, falls_back, monkeypatch):
    monkeypatch.setenv(variable, value)
    falls_back(cause)


def failing(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize(
    ("module", "name", "stand_in", "cause"),
    [
        (tempfile, "TemporaryFile", failing(errno.EROFS), "Read-only"),
        (shutil, "disk_usage", lambda _: SimpleNamespace(free=10), "No space"),
    ],
    ids=["read-only", "full"],
)
def test_a_cache_that_cannot_take_it_is_not_waited_for(
    module, name, stand_in, cause, hub, falls_back, monkeypatch
):
    hub.way = "stalled"
    monkeypatch.setattr(module, name, stand_in)
    falls_back(f"{hub.cache}: {cause}")


def test_a_disk_that_fills_meanwhile_keeps_no_part(hub, small, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(ModelError, match="No space"):
        Neural().fetch(True)
    assert files(hub.cache) == []


def test_a_cache_that_is_no_folder(hub, falls_back):
    hub.cache.touch()
    falls_back("cannot write")
    assert hub.requests == []


def test_offline_nothing_is_asked(hub, falls_back, new_backend, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    falls_back("HF_HUB_OFFLINE")
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setenv("SPKENGINE_OFFLINE", "1")
    assert (new_backend(), hub.requests, hub.cache.exists()) == ("compact", [], False)


def test_a_network_with_other_embeddings_is_never_used(hub, falls_back, monkeypatch, tmp_path):
    pin(SMALL, monkeypatch)
    falls_back("sample voices")
    copy = shutil.copy(PINNED.path, tmp_path / "copy.onnx")
    for options in ({}, {"model_file": copy}):
        with (
            Engine.open(tmp_path / f"{len(options)}.db", backend="neural", options=options) as engine,
            pytest.raises(ModelError, match="sample voices"),
        ):
            engine.enroll("john", probe("john"))
        with pytest.raises(ModelError, match="sample voices"):
            Neural(Neural.Config(**options)).embed([np.zeros((100, 80), np.float32)])
    assert (len(hub.requests), files(hub.cache)) == (2, [PINNED.path])


def test_a_download_can_be_cancelled_and_begun_again(hub, small):
    hub.way, stop = "slow", threading.Event()
    threading.Timer(0.2, stop.set).start()
    with pytest.raises(jobs.Cancelled), jobs.cancellable(stop):
        Neural().fetch(True)
    assert files(hub.cache) == []
    hub.way = "whole"
    Neural().fetch(True)


def test_the_command_line_says_one_line_and_exits_though_a_look_up_hangs(hub):
    hanging = """
import socket, time
from spkengine.builtin.compact import Compact
from spkengine_neural import transfer
Compact.models = ()
socket.getaddrinfo = lambda *_, **__: time.sleep(600)
transfer.PATIENCE = 0.3
"""
    run = command("enroll", "john", probe_file("john"), before=hanging)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 0
    assert "Using compact" in line
    assert "nothing came" in line


# Existing stores


def test_a_store_whose_network_is_gone_says_so_and_keeps_its_backend(hub, small, cli, monkeypatch):
    store = os.environ["SPKENGINE_STORE"]
    with Engine.open(store) as engine:
        engine.enroll("john", passage("john", 0, 8))
    shutil.rmtree(hub.cache)
    hub.way = "forbidden"
    with Engine.open(store) as engine, pytest.raises(ModelError, match=r"HTTP 403.*model_file"):
        engine.identify(probe("john"))
    assert cli("rebuild").code == 2
    monkeypatch.setenv("SPKENGINE_OFFLINE", "1")
    run = cli("verify", "john", probe_file("john"))
    assert (run.code, "unset SPKENGINE_OFFLINE" in run.err) == (2, True)
    assert "john" in cli("speakers").out

    PINNED.path.parent.mkdir(parents=True)
    PINNED.path.write_bytes(SMALL)  # As another process would.
    with Engine.open(store) as engine:
        assert (engine.backend, engine.identify(probe("john"), closed_set=True).name) == ("neural", "john")


def test_another_store_moves_only_when_asked_and_able(hub, small, cli, monkeypatch):
    store = os.environ["SPKENGINE_STORE"]
    assert cli("enroll", "john", probe_file("john"), "--backend", "gmm-ubm").code == 0
    assert hub.requests == []
    hub.way = "forbidden"
    run = cli("rebuild", "--backend", "neural")
    assert (run.code, "HTTP 403" in run.err) == (2, True)

    monkeypatch.setattr(supply, "_failures", {})
    hub.way = "whole"
    Neural().fetch(True)
    with Engine.open(store) as engine:
        assert engine.backend == "gmm-ubm"
    assert "with neural" in cli("rebuild", "--backend", "neural").out
