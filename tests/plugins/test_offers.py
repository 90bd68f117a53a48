"""Backends that offer themselves for new stores."""

import pytest

from spkengine import Engine
from spkengine.errors import ModelError, SpkEngineError
from spkengine.plugin.registry import Registry
from toy_plugins import Means
from voices import probe


@pytest.fixture(autouse=True)
def _downloads_on_and_no_real_offer(monkeypatch):
    for entry in Registry().entries():
        if getattr(entry.plugin, "precedence", 0) > 1:
            monkeypatch.setattr(entry.plugin, "precedence", 0)
    monkeypatch.delenv("SPKENGINE_OFFLINE")


def offer(name="offered", precedence=2, failure=None):
    """`asked` has, for each `fetch`, whether it might download."""

    def fetch(self, download):
        self.asked.append(download)
        if self.failure:
            raise self.failure

    fields = {"name": name, "precedence": precedence, "failure": failure, "asked": [], "fetch": fetch}
    return type("Offer", (Means,), fields)


@pytest.fixture
def backend_with(tmp_path):
    def backend(*plugins, **choices):
        with Engine.open(tmp_path / "voices.db", plugins=plugins, **choices) as engine:
            return engine.backend

    return backend


@pytest.mark.parametrize("choices", [{}, {"vad": "energy", "denoise": True}], ids=str)
def test_a_new_store_takes_the_highest_offer(backend_with, caplog, choices):
    low, high, none = offer("low"), offer("high", 3), offer("none", 0)
    assert backend_with(low, high, none, **choices) == "high"
    assert (low.asked, set(high.asked), none.asked, caplog.messages) == ([], {True}, [], [])


@pytest.mark.parametrize("failure", [ModelError("no route"), OSError("no route")], ids=repr)
def test_a_failure_leaves_compact_and_one_line_that_says_how_to_move(backend_with, caplog, failure):
    assert backend_with(offer(failure=failure)) == "compact"
    (line,) = caplog.messages
    assert all(part in line for part in ("Using compact", "no route", "rebuild --backend offered"))


def test_after_a_failure_the_next_offer_is_taken_and_named(backend_with, caplog):
    assert backend_with(offer("low"), offer("high", 3, ModelError("no route"))) == "low"
    (line,) = caplog.messages
    assert line.startswith("Using low, as high cannot")


@pytest.mark.parametrize(("failure", "backend"), [(None, "offered"), (ModelError("not here"), "compact")])
def test_with_downloads_off_only_what_is_here_is_taken_and_nothing_is_said(
    backend_with, caplog, monkeypatch, failure, backend
):
    monkeypatch.setenv("SPKENGINE_OFFLINE", "1")
    assert backend_with(plugin := offer(failure=failure)) == backend
    assert (set(plugin.asked), caplog.messages) == ({False}, [])


@pytest.mark.parametrize("choices", [{"backend": "compact"}, {"options": {"model_file": None}}], ids=str)
def test_it_is_not_asked_if_the_caller_has_chosen(backend_with, choices):
    assert (backend_with(plugin := offer(), **choices), plugin.asked) == ("compact", [])


def test_one_that_was_named_and_cannot_be_had_is_not_replaced(tmp_path):
    plugins = [offer(failure=ModelError("no route"))]
    with Engine.open(tmp_path / "voices.db", backend="offered", plugins=plugins) as engine:
        with pytest.raises(ModelError, match="no route"):
            engine.enroll("john", probe("john"))
        assert (engine.backend, engine.speakers()) == ("offered", [])


def test_an_existing_store_moves_only_when_it_is_told_to(store):
    with Engine.open(store, plugins=[plugin := offer()]) as engine:
        engine.rebuild()
        assert (engine.backend, plugin.asked) == ("compact", [])
        engine.rebuild("offered")
        assert engine.identify(probe("cori"), closed_set=True).name == "cori"
    plugin.failure = ModelError("it is gone")
    with Engine.open(store, plugins=[plugin]) as engine:
        with pytest.raises(SpkEngineError, match="it is gone"):
            engine.identify(probe("cori"))
        assert engine.backend == "offered"


@pytest.mark.parametrize("store_backend", ["gmm-ubm"])
def test_a_rebuild_of_the_outdated_default_takes_the_offer(store):
    with Engine.open(store, plugins=[offer()]) as engine:
        engine.rebuild()
        assert engine.backend == "offered"
