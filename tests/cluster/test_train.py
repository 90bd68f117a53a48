import os

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import spkengine
from spkengine.builtin.subspaces import NuisanceScatter
from spkengine.errors import AudioError, ModelError
from spkengine.model.file import Model
from voices import another_voice, encoded, passage

SMALL = {"components": 8, "dimensions": 160, "nuisance_rank": 5}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """26 people. With a copy at another speed, the 18 who train make two batches."""
    root = tmp_path_factory.mktemp("speakers")
    for name in ("john", "cori"):
        for step in range(13):
            (root / f"{name}{step}").mkdir()
            speed = 0.7 + 0.05 * step
            (root / f"{name}{step}/0.wav").write_bytes(
                encoded(another_voice(passage(name, 0, 11 * speed), speed))
            )
    return root


def test_the_model_is_the_local_one_though_a_worker_is_killed(folder, client, tmp_path, monkeypatch):
    pids = client.run(os.getpid)

    def kill_midway(stage, done, total):
        if (stage, done) == ("Listening", 4):
            os.kill(next(iter(pids.values())), 9)

    monkeypatch.chdir(folder.parent)
    (tmp_path / "shared").mkdir()
    choices = {
        "backend": "gmm-ubm",
        "options": SMALL,
        "copies": 2,
        "cohort_size": 8,
        "scratch": tmp_path / "shared",
    }
    with threadpool_limits(1):  # As Dask sets it for its workers: BLAS rounds otherwise on more threads.
        ours = spkengine.train(folder.name, **choices)
        theirs = spkengine.train(folder.name, client=client, progress=kill_midway, **choices)
    assert next(iter(pids)) not in client.nthreads()
    assert list((tmp_path / "shared").iterdir()) == []
    assert ours.card == theirs.card
    assert ours.card["training_speakers"] > 16
    for here, there in zip(ours.subsystems.values(), theirs.subsystems.values(), strict=True):
        for one, other in zip([here.shared, *here.cohort], [there.shared, *there.cohort], strict=True):
            assert one.keys() == other.keys()
            for key, array in one.items():  # Bytes may round to their neighbours.
                np.testing.assert_allclose(
                    other[key], array, rtol=1e-4, atol=1 if array.dtype.kind == "i" else 1e-5
                )
        assert here.calibration.correction == there.calibration.correction
        for key, value in here.calibration.model_dump(exclude={"correction"}).items():
            np.testing.assert_allclose(getattr(there.calibration, key), value, rtol=1e-2, atol=1e-2)
    client.wait_for_workers(2, timeout=30)


def test_statistics_add_up_alike_wherever_they_lie_in_memory():
    vectors = np.random.default_rng(0).standard_normal((700, 1_000), np.float32)
    statistics = NuisanceScatter.statistics(vectors, np.arange(700) // 7)
    here, there = NuisanceScatter(1_000), NuisanceScatter(1_000)
    here.add(statistics)
    there.add(
        [np.frombuffer(b"." + one.tobytes(), one.dtype, offset=1).reshape(one.shape) for one in statistics]
    )
    np.testing.assert_array_equal(here.directions(10), there.directions(10))


def test_the_command_trains_any_backend_there(cli, folder, client, tmp_path):
    started = client.run(lambda dask_worker: dask_worker.state.executed_count)
    options = "--backend", "vq", "--copies", 0, "--cohort-size", 0, "--out", tmp_path / "vq.safetensors"
    assert cli("train", folder, *options, "--scheduler", client.scheduler.address).code == 0
    assert Model.load(tmp_path / "vq.safetensors").subsystems["wide"].calibration
    assert client.run(lambda dask_worker: dask_worker.state.executed_count) != started


def test_a_workers_error_comes_back_as_it_is(folder, client, tmp_path):
    with pytest.raises(ModelError, match="cannot make a folder"):
        spkengine.train(folder, backend="gmm-ubm", client=client, scratch=tmp_path / "missing")
    for number in range(16):
        (tmp_path / f"person{number}").mkdir()
        (tmp_path / f"person{number}/0.wav").write_text("not audio")
    with pytest.raises(AudioError, match=r"0\.wav: not audio"):
        spkengine.train(tmp_path, client=client)
