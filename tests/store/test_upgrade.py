"""A store of the first release leaves `gmm-ubm` by itself where that is quick and safe, and else when it is told to."""

import os
import signal

import pytest

from release.probes import BRIEF, CALLER, CORI, JOHN, clip
from release_stores import add_twins, released_answers, released_store
from spkengine import Engine
from spkengine.builtin.compact import Compact
from spkengine.errors import StoreError
from spkengine.store import Store, trials

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def named(engine):
    return [engine.identify(clip(who)).name for who in ("john", "cori", "caller", "stranger")]


EVERYONE = [JOHN, CORI, CALLER, None]


def test_it_moves_and_says_so_once(tmp_path, caplog):
    path = released_store("default", tmp_path)
    for _ in range(2):
        with Engine.open(path) as engine:
            assert (engine.backend, named(engine), engine.advice()) == ("compact", EVERYONE, [])
    (line,) = caplog.messages
    assert all(part in line for part in (str(path), "gmm-ubm to compact", "rebuild --backend gmm-ubm"))


def test_the_way_back_gives_the_releases_scores_and_lasts(tmp_path):
    path, question = released_store("default", tmp_path), released_answers("default")["identify"][0]
    with Engine.open(path) as engine:
        engine.rebuild("gmm-ubm")
    with Engine.open(path) as engine:
        score = engine.identify(clip(question["clip"])).score
        assert (engine.backend, score) == ("gmm-ubm", pytest.approx(question["result"]["score"], abs=0.1))


def test_with_gmm_ubm_named_it_stays_until_a_rebuild_that_names_nothing(tmp_path, caplog):
    path = released_store("default", tmp_path)
    with Engine.open(path, backend="gmm-ubm") as engine:
        engine.rebuild()
    with Engine.open(path) as engine:
        (advice,) = engine.advice()
        assert (engine.backend, "`spkengine rebuild`" in advice, caplog.messages) == ("gmm-ubm", True, [])
        engine.rebuild()
        assert (engine.backend, named(engine), engine.advice()) == ("compact", EVERYONE, [])


@pytest.mark.parametrize(("people", "backend"), [(200, "compact"), (201, "gmm-ubm")])
def test_only_a_small_store_moves_by_itself(tmp_path, people, backend):
    with Engine.open(add_twins(released_store("default", tmp_path), BRIEF, people - 4)) as engine:
        assert (engine.backend, len(engine.speakers())) == (backend, people)
        assert any("spkengine rebuild" in note for note in engine.advice()) == (backend == "gmm-ubm")


def test_a_calibration_of_ones_own_is_given_up_only_as_the_advice_says(tmp_path, caplog):
    with Engine.open(released_store("calibrated", tmp_path)) as engine:
        engine.rebuild()
        (advice,) = engine.advice()
        assert (engine.backend, "rebuild --shipped" in advice, caplog.messages) == ("gmm-ubm", True, [])
        engine.rebuild(shipped=True)
        assert (engine.backend, engine.identify(clip("john")).name) == ("compact", JOHN)


def test_without_speech_it_stays_and_a_rebuild_says_why(tmp_path, caplog):
    with Engine.open(released_store("no-speech", tmp_path)) as engine:
        with pytest.raises(StoreError, match="not kept the speech"):
            engine.rebuild()
        assert (engine.backend, named(engine), caplog.messages) == ("gmm-ubm", EVERYONE, [])


def test_another_backend_stays_and_needs_no_advice(tmp_path, caplog):
    with Engine.open(released_store("vq", tmp_path)) as engine:
        engine.rebuild()
        assert (engine.backend, engine.advice(), caplog.messages) == ("vq", [], [])


def test_a_rebuild_keeps_the_vad_and_the_noise_reduction(tmp_path):
    with Engine.open(tmp_path / "voices.db", backend="gmm-ubm", vad="ltsd", denoise=True) as engine:
        engine.enroll(JOHN, [clip("john")])
    with Engine.open(engine.path, min_enrolled_seconds=2) as engine:
        engine.rebuild()
        assert (engine.backend, engine.recipe.vad.name, engine.recipe.denoise) == ("compact", "ltsd", True)
        assert engine.verify(JOHN, clip("john")).accepted


def test_a_move_that_fails_leaves_a_store_that_answers_and_is_tried_again(tmp_path, caplog, monkeypatch):
    path = released_store("default", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Compact, "embed_samples", lambda *_: 1 / 0)
        with Engine.open(path) as engine:
            assert (engine.backend, named(engine)) == ("gmm-ubm", EVERYONE)
    assert "stays on gmm-ubm" in caplog.text
    with Engine.open(path) as engine:
        assert engine.backend == "compact"


@pytest.mark.parametrize(
    "moment",
    [(Compact, "embed_samples"), (Store, "set_model"), (trials, "replace"), (Store, "set_setting")],
    ids=lambda moment: moment[1],
)
def test_a_move_that_is_killed_is_finished_by_the_next_opening(tmp_path, moment):
    path = released_store("default", tmp_path)
    if (child := os.fork()) == 0:
        try:
            setattr(*moment, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
            Engine.open(path)
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    with Engine.open(path) as engine:
        assert [one.name for one in engine.speakers()] == [BRIEF, CALLER, CORI, JOHN]
        assert (engine.backend, named(engine)) == ("compact", EVERYONE)
