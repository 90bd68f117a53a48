import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from spkengine import Engine
from spkengine.errors import UnknownSpeakerError
from spkengine.jobs import Cancelled, cancellable
from voices import passage, probe

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def work(engine, worker):
    """Enrol a name of the worker's own and add to one that all share, identifying in between."""
    for turn in range(2):
        start = worker + turn / 2
        engine.enroll(f"worker {worker}", passage("cori", start, start + 2), force=True)
        engine.enroll("shared", passage("john", start, start + 1.5), force=True)
        assert engine.identify(probe("john", 0, 2), closed_set=True).name == "shared"


def work_on(path, worker):
    with Engine.open(path) as engine:
        work(engine, worker)


def test_eight_processes_and_eight_threads_lose_no_write(tmp_path):
    path = tmp_path / "new.db"
    passage("john"), passage("cori")
    with ProcessPoolExecutor(8, multiprocessing.get_context("fork")) as processes:
        jobs = [processes.submit(work_on, path, worker) for worker in range(8)]
        with Engine.open(path) as engine, ThreadPoolExecutor(8) as threads:
            jobs += [threads.submit(work, engine, worker) for worker in range(8, 16)]
            for job in jobs:
                job.result(timeout=120)
            clips = {speaker.name: speaker.clips for speaker in engine.speakers()}
    assert clips == {"shared": 32} | {f"worker {worker}": 2 for worker in range(16)}


def test_somebody_removed_elsewhere_is_never_accepted_again(engine):
    assert engine.verify("john", probe("john")).accepted
    assert engine.identify(probe("john")).name == "john"
    with Engine.open(engine.path) as other:
        other.remove("john")
    assert engine.identify(probe("john")).name is None
    with pytest.raises(UnknownSpeakerError):
        engine.verify("john", probe("john"))


def test_somebody_enrolled_during_a_rebuild_is_rebuilt_too(engine):
    def meanwhile(stage, done, total):
        if (done, total) == (1, 2):
            with Engine.open(engine.path) as other:
                other.enroll("guest", probe("stranger"))
                other.remove("cori")

    assert [speaker.name for speaker in engine.rebuild("vq", progress=meanwhile)] == ["guest", "john"]
    assert engine.identify(probe("stranger"), closed_set=True).name == "guest"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_gets_the_same_results(engine, method):
    clips, context = (
        [probe("john"), passage("cori"), probe("stranger")] * 6,
        multiprocessing.get_context(method),
    )
    expected, results = engine.identify_many(clips), context.Queue()
    # A spawned child could not import a function of this file. A forked one inherits the engine as it is.
    names = {"engine": engine, "clips": clips, "results": results}
    child = context.Process(target=exec, args=("results.put(engine.identify_many(clips))", names))
    child.start()
    assert results.get(timeout=60) == expected == engine.identify_many(clips)
    child.join()


def test_a_cancelled_call_changes_nothing(engine):
    stop = threading.Event()
    with cancellable(stop), pytest.raises(Cancelled):
        engine.rebuild("vq", progress=lambda *_: stop.set())
    with cancellable(stop), pytest.raises(Cancelled):
        engine.enroll("guest", probe("stranger"))
    assert (engine.backend, len(engine.speakers())) == ("compact", 2)
