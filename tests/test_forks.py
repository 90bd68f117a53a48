import os
import shutil
import signal
import subprocess
import sys

import pytest

from spkengine.builtin.compact import Compact
from spkengine.forks import forked
from spkengine.jobs import parallel
from spkengine.plugin.registry import Registry
from voices import passage_file, probe_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

# The test runner may have threads left from other tests, so each program has a process of its own.
PRELUDE = """
import os, sys, time, threading, spkengine
from spkengine.forks import forked
spkengine.kernels.set_threads(2)
def slowly(item):
    time.sleep(0.02)
    return item, os.getpid()
"""


def start(program, *arguments):
    command = [sys.executable, "-c", PRELUDE + program, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def output(program, *arguments):
    out, err = start(program, *arguments).communicate(timeout=100)
    assert not err
    return out.splitlines()


def test_results_come_in_order_from_several_processes_that_then_end():
    program = """
items, processes = zip(*forked(slowly, range(40)))
print(items == tuple(range(40)), len(set(processes)))
print([pid for pid in set(processes) if os.path.exists(f"/proc/{pid}")] == [os.getpid()])
print(list(forked(lambda item: slowly(item)[0] if item < 3 else item, range(9_999))) == list(range(9_999)))
"""
    assert output(program) == ["True 3", "True", "True"]


@pytest.mark.parametrize(
    ("before", "items"),
    [
        ("threading.Thread(target=time.sleep, args=[9], daemon=True).start()", "range(20)"),
        ("import multiprocessing; multiprocessing.current_process().daemon = True", "range(20)"),
        ("os.fork = lambda: open('/no/more/processes')", "range(20)"),
        ("spkengine.kernels.set_threads(1)", "range(20)"),
        ("", "iter(range(20))"),
        ("", "range(5)"),
    ],
)
def test_it_stays_in_the_process_where_a_fork_is_unsafe_or_useless(before, items):
    program = f"{before}\nprint(list(forked(slowly, {items})) == [(item, os.getpid()) for item in {items}])"
    assert output(program) == ["True"]


@pytest.mark.parametrize(
    ("mishap", "said"),
    [
        ("raise KeyError(item)", "KeyError 25 25"),
        ("os.kill(os.getpid(), 9)", "SpkEngineError a worker process was"),
    ],
)
def test_a_failure_reaches_the_caller(mishap, said):
    program = f"""
def work(item):
    if item == 25:
        {mishap}
    return slowly(item)
done = []
try:
    for result in forked(work, range(40)):
        done.append(result)
except Exception as error:
    print(type(error).__name__, error, len(done))
"""
    assert output(program)[0].startswith(said)


@pytest.mark.parametrize(
    "stop", [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGKILL)]
)
def test_no_worker_outlives_a_caller_that_is_stopped(stop):
    caller = start("for item, _ in forked(slowly, range(99_999)): print(item, flush=True)")
    while int(caller.stdout.readline()) < 10:
        pass
    stop(caller.pid)
    # The pipes end only when every process that holds them has.
    assert caller.communicate(timeout=20)[1].count("Traceback") <= 1


def test_a_caller_with_its_own_signal_handler_can_exit_in_the_middle():
    program = """
import signal
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
results = forked(slowly, range(99))
print([next(results)[0] for _ in range(5)])
"""
    assert output(program) == ["[0, 1, 2, 3, 4]"]


def test_batches_give_the_results_of_one_thread(tmp_path):
    for number in range(14):
        (folder := tmp_path / "people" / f"{number:02}").mkdir(parents=True)
        shutil.copy(passage_file(("john", "cori")[number % 2]), folder)
    (folder / "passage.opus").write_text("no audio")
    program = """
forks = []
os.register_at_fork(before=lambda: forks.append(1))
spkengine.kernels.set_threads(int(sys.argv[1]))
with spkengine.Engine.open(sys.argv[2]) as engine:
    for result in engine.enroll_folders(sys.argv[3]) + engine.identify_many(sys.argv[4:] * 20):
        print(result.to_json())
print(len(forks))
"""
    clips = probe_file("john"), probe_file("stranger"), tmp_path / "missing.wav"
    one, two = (output(program, count, tmp_path / f"{count}.db", folder.parent, *clips) for count in (1, 2))
    assert (one.pop(), two.pop()) == ("0", "4")
    assert one == two
    assert '"sounds_like":"00"' in one[2]


def test_a_subclass_must_say_for_itself_that_it_can_be_forked(empty):
    class Mine(Compact):
        pass

    assert empty.recipe.mapper(Registry()) is forked
    assert empty.recipe.mapper(Registry([Mine])) is parallel
