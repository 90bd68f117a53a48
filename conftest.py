import json
import os
import shutil
import signal
from dataclasses import dataclass
from functools import cache

import pytest

# A shell starts its background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# No test touches the network, and new stores take the built-in backend whatever this machine has downloaded.
os.environ |= {"SPKENGINE_OFFLINE": "1", "HF_HUB_CACHE": os.devnull}


@pytest.fixture(autouse=True)
def _no_user_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("SPKENGINE_STORE", str(tmp_path / "default.db"))
    monkeypatch.delenv("SPKENGINE_CONFIG", raising=False)


@pytest.fixture
def store_backend():
    """The backend of `store`, `engine` and `empty`. A test or a module overrides it to get another than the default."""


@pytest.fixture(scope="session")
def _enrolled_once(tmp_path_factory):
    from spkengine import Engine
    from voices import SAMPLES

    @cache
    def enrolled(backend):
        with Engine.open(tmp_path_factory.mktemp("enrolled") / "voices.db", backend=backend) as engine:
            engine.enroll_folders(SAMPLES / "enroll")
            return engine.path

    return enrolled


@pytest.fixture
def store(_enrolled_once, store_backend, tmp_path):
    """The path of a store of the test's own, with john and cori enrolled."""
    return shutil.copy(_enrolled_once(store_backend), tmp_path / "voices.db")


@pytest.fixture
def engine(store):
    from spkengine import Engine

    with Engine.open(store) as engine:
        yield engine


@pytest.fixture
def empty(store_backend, tmp_path):
    from spkengine import Engine

    if store_backend:
        Engine.open(tmp_path / "empty.db", backend=store_backend).close()
    with Engine.open(tmp_path / "empty.db") as engine:
        yield engine


@pytest.fixture(scope="session")
def own_backend(tmp_path_factory):
    """An engine on a function from a waveform to a vector, calibrated, with ten people. It is shared: only read it."""
    from spkengine import Engine
    from toy_plugins import Spectrum
    from voices import people_folder

    folder = tmp_path_factory.mktemp("own")
    with Engine.open(folder / "voices.db", backend="spectrum", plugins=[Spectrum]) as engine:
        engine.enroll_folders(people_folder(folder))
        engine.calibrate()
        engine.rename("john at 1", "john")
        engine.rename("cori at 1", "cori")
        yield engine


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""
    from spkengine.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *capsys.readouterr())

    return run
