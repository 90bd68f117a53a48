import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

from spkengine import Engine, kernels
from spkengine.builtin.compact import Compact
from spkengine.turn_taking import out_of_turn
from voices import passage_file, probe_file


def test_batches_give_the_results_of_one_thread(tmp_path):
    for number in range(6):
        (folder := tmp_path / "people" / f"{number:02}").mkdir(parents=True)
        shutil.copy(passage_file(("john", "cori")[number % 2]), folder)
    (folder / "passage.opus").write_text("no audio")
    clips = [probe_file("john"), probe_file("stranger"), tmp_path / "missing.wav"] * 5

    def results(threads):
        kernels.set_threads(threads)
        with Engine.open(tmp_path / f"{threads}.db") as engine:
            return engine.enroll_folders(folder.parent) + engine.identify_many(clips)

    before = kernels.threads()
    try:
        one, three = results(1), results(3)
    finally:
        kernels.set_threads(before)
    assert one == three
    assert one[2].sounds_like == "00"


def test_two_clips_go_through_the_network_at_once(engine, monkeypatch):
    both, embed = threading.Barrier(2, timeout=20), Compact.embed_samples

    def meet(self, samples):
        both.wait()
        return embed(self, samples)

    monkeypatch.setattr(Compact, "embed_samples", meet)
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(engine.identify, map(probe_file, ("john", "cori")))
    assert [who.name for who in found] == ["john", "cori"]


def test_a_turn_that_is_never_given_up_holds_nobody_up():
    def take():
        with out_of_turn():
            return threading.current_thread()

    take()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(take).result(timeout=20) is not threading.current_thread()
