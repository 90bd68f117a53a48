import io
import os
import shutil
import socket
import subprocess
import threading
import time
from itertools import count, islice
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster

from spkengine import Engine
from spkengine.builtin.vq import Vq
from spkengine.cluster import parcel, workers
from spkengine.errors import ArgumentError, ClusterError, ModelError, UnknownSpeakerError
from spkengine.jobs import Cancelled, cancellable
from voices import SAMPLES, encoded, passage, probe, probe_file, resampled

PROBES = sorted((SAMPLES / "probes").iterdir())


def parcels(client):
    held = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    kept = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
    return [name for names in (kept, *held) for name in names if name.startswith(parcel.PREFIX)]


@pytest.mark.parametrize("choices", [{}, {"among": ["CORI"], "closed_set": True}, {"top": 1, "threshold": 1}])
def test_results_are_the_local_ones(engine, client, tmp_path, monkeypatch, choices):
    monkeypatch.chdir(tmp_path)  # The workers stay where they were.
    engine.enroll("phone", resampled(passage("cori"), 8_000))
    Path("phone.wav").write_bytes(encoded(resampled(probe("john"), 8_000)))
    Path("bad.wav").write_text("not audio")
    clips = [*PROBES, "./phone.wav", Path("bad.wav"), "missing.wav", probe("john"), PROBES[0].read_bytes()]
    expected = engine.identify_many(clips, **choices)
    assert [bool(result.error) for result in expected] == [False] * 4 + [True] * 2 + [False] * 2
    results = engine.identify_each(clips, client=client, **choices)
    engine.close()
    engine.path.unlink()
    assert list(results) == expected
    assert parcels(client) == []


def test_the_command_resumes_on_a_cluster_what_began_here(cli, store, client, tmp_path):
    options = "--store", store, "--out", tmp_path / "who.jsonl", "--resume", "--json"
    cli("identify", PROBES[0], *options)
    run = cli("identify", *PROBES, *options, "--scheduler", client.scheduler.address)
    assert (
        run.out
        == cli("identify", *PROBES, "--store", store, "--json").out
        == (tmp_path / "who.jsonl").read_text()
    )


def test_a_killed_worker_loses_and_repeats_no_result(engine, client, tmp_path):
    files = [tmp_path / f"{number}.opus" for number in range(60)]
    for number, file in enumerate(files):
        shutil.copy(PROBES[number % 3], file)
    local = engine.identify_many(PROBES)
    stream = engine.identify_each(files, client=client)
    results = list(islice(stream, 10))
    pids = client.run(os.getpid)
    victim = max(pids, key=lambda worker: len(client.processing()[worker]))
    os.kill(pids[victim], 9)
    results += stream
    assert results == [local[n % 3].model_copy(update={"source": str(file)}) for n, file in enumerate(files)]
    assert victim not in client.nthreads()
    client.wait_for_workers(2, timeout=30)


def test_work_reaches_each_worker_once_and_items_as_they_are(client):
    class Work:
        def __setstate__(self, state):
            self.copy = os.urandom(8)

        def __getstate__(self):
            return True

        def __call__(self, item):
            time.sleep(0.01)
            return item, self.copy

    taken = count()
    with workers(client) as run:
        stream = run(Work(), ((len, number) for number in taken))
        items, copies = zip(*islice(stream, 40), strict=True)
        assert len(parcels(client)) == 3
        stream.close()
    assert items == tuple((len, number) for number in range(40))
    assert len(set(copies)) == 2
    assert next(taken) < 200
    assert parcels(client) == []


def test_a_client_that_vanishes_leaves_no_voiceprints(engine, client):
    with Client(client.scheduler.address, set_as_default=False) as other:
        stream = engine.identify_each(PROBES * 20, client=other)
        next(stream)
        assert parcels(client)
    with pytest.raises(ClusterError, match="lost"):
        list(stream)
    assert any(not parcels(client) or time.sleep(0.1) for _ in range(300))


def test_a_job_can_be_cancelled(client):
    stop = threading.Event()
    stop.set()
    with workers(client) as run, cancellable(stop), pytest.raises(Cancelled):
        list(run(time.sleep, [0.1]))
    assert parcels(client) == []


def test_a_plugin_class_travels_and_must_be_the_same_there(client, tmp_path):
    class Mine(Vq):
        name, models = "mine", ()

        def identity(self):
            return {"build": os.getenv("BUILD", "there")}

    with pytest.MonkeyPatch.context() as patch:
        for build in ("there", "here"):
            patch.setenv("BUILD", build)
            with Engine.open(tmp_path / build, backend="mine", plugins=[Mine]) as engine:
                engine.enroll("john", probe_file("john"))
                results = engine.identify_each(PROBES, client=client, closed_set=True)
                if build == "there":
                    assert list(results) == engine.identify_many(PROBES, closed_set=True)
                else:
                    with pytest.raises(ModelError, match="worker's plugins"):
                        next(results)


def test_mistakes_are_named(engine, client):
    with pytest.raises(UnknownSpeakerError):
        engine.identify_many(PROBES, client=client, among=["nobody"])
    with pytest.raises(ArgumentError, match="open file"):
        engine.identify_many([io.BytesIO()], client=client)
    with pytest.raises(ArgumentError, match="address"):
        engine.identify_many(PROBES, client="")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nonsense://127.0.0.1"):
            with pytest.raises(ClusterError, match="cannot reach"):
                engine.identify_many(PROBES, client=address)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_dasks_tls_settings_are_honoured(engine, tmp_path):
    pem = str(tmp_path / "both.pem")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    subprocess.run(
        ["openssl", *request.split(), "-out", pem, "-keyout", pem], check=True, capture_output=True
    )
    tls = {"ca-file": pem} | {f"{role}.cert": pem for role in ("client", "scheduler", "worker")}
    settings = {f"distributed.comm.tls.{key}": value for key, value in tls.items()}
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with dask.config.set(settings), LocalCluster(protocol="tls", **options) as cluster:
        address = cluster.scheduler_address
        assert address.startswith("tls://")
        assert engine.identify_many(PROBES, client=address) == engine.identify_many(PROBES)
        without = {"distributed.comm.tls.client.cert": None, "distributed.comm.timeouts.connect": "0.3s"}
        with dask.config.set(without), pytest.raises(ClusterError, match="cannot reach"):
            engine.identify_many(PROBES, client=address)
