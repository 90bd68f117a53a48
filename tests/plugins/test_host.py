import itertools

import numpy as np
import pytest

from spkengine import Engine
from spkengine.errors import AudioError, CalibrationError, ConfigError, ModelError, PluginError
from spkengine.plugin import Feature, Vad
from spkengine.plugin.listing import list_plugins
from toy_plugins import Means, spoilt
from voices import another_voice, noise, passage, probe

HOOK = """
from spkengine.plugin import hookimpl
from toy_plugins import Means

class Plugin(Means):
    name = {name!r}

@hookimpl
def spkengine_backends():
    return [Plugin]
"""
_modules = itertools.count()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as pip would, and returns its metadata folder."""
    monkeypatch.syspath_prepend(tmp_path)

    def install(package, source):
        module = f"toy_package_{next(_modules)}"
        (tmp_path / f"{module}.py").write_text(source)
        metadata = tmp_path / f"{package.replace('-', '_')}-1.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[spkengine]\n{package} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        return metadata

    return install


def enrolled(path, **choices):
    engine = Engine.open(path, **choices)
    for name in ("john", "cori"):
        engine.enroll(name, passage(name))
    return engine


def test_an_uncalibrated_backend_ranks_but_invents_no_threshold(tmp_path):
    with enrolled(tmp_path / "toy.db", backend="means", plugins=[Means]) as engine:
        who = engine.identify(probe("john"))
        assert (who.decision, who.name, who.candidates[0].name) == ("inconclusive", None, "john")
        assert "spkengine calibrate" in who.reason
        assert engine.identify(probe("john"), closed_set=True).name == "john"
        assert engine.verify("john", probe("john")).decision == "inconclusive"
        assert engine.verify("john", probe("john"), threshold=who.score - 1).accepted
        assert not engine.verify("john", probe("cori"), threshold=who.score - 1).accepted


def test_calibrating_on_the_people_enrolled_gives_the_rates_that_they_support(tmp_path):
    with enrolled(tmp_path / "toy.db", backend="means", plugins=[Means]) as engine:
        with pytest.raises(CalibrationError, match=r"needs \d+ speakers"):
            engine.calibrate()
        for name, speed in itertools.product(("john", "cori"), (0.75, 0.87, 1.15, 1.3)):
            engine.enroll(f"{name} {speed}", another_voice(passage(name), speed))
        report = engine.calibrate()
        lowest = report.lowest_false_accept_rate
        assert (report.speakers, 1e-4 < lowest < 0.2) == (10, True)
        assert engine.verify("john", probe("john"), false_accept_rate=0.05).accepted
        assert engine.verify("john", probe("cori"), false_accept_rate=0.05).decision == "reject"
        assert engine.verify("john", probe("john"), false_accept_rate=lowest).threshold > 2
        assert engine.verify("john", probe("john"), false_accept_rate=lowest / 2).decision == "inconclusive"
        engine.rebuild()
        assert engine.verify("john", probe("john"), false_accept_rate=0.05).accepted
        calibrated = engine.model
        engine.rebuild(shipped=True)
        assert engine.verify("john", probe("john"), false_accept_rate=0.05).decision == "inconclusive"
        engine.use_model(calibrated)
        engine.rebuild(options={"power": 1})
        assert engine.verify("john", probe("john"), false_accept_rate=0.05).decision == "inconclusive"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scores: scores * np.nan, "NaN"),
        (lambda scores: -scores * np.inf, "infinity"),
        (lambda scores: scores[0], "shape"),
        (lambda scores: np.tile(scores, 2), "shape"),
        (lambda scores: None, "NoneType"),
        (lambda scores: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_backend_that_breaks_its_contract_is_named_and_accepts_nobody(tmp_path, change, message):
    with Engine.open(tmp_path / "toy.db", backend="means", plugins=[spoilt(change)]) as engine:
        engine.enroll("john", passage("john"))
        with pytest.raises(PluginError, match=f"'means'.*{message}"):
            engine.verify("john", probe("john"), threshold=-1e300)


class ShortFeature(Feature):
    name = "short"

    def extract(self, samples, framing):
        return np.zeros((3, 2))


class SoftVad(Vad):
    name = "soft"

    def detect(self, samples):
        return np.full(len(samples) // 160, 0.5)


@pytest.mark.parametrize(("choice", "name"), [({"features": ["short"]}, "short"), ({"vad": "soft"}, "soft")])
def test_a_front_end_that_breaks_its_contract_is_named(tmp_path, choice, name):
    with pytest.raises(PluginError, match=f"'{name}' returned"):
        enrolled(tmp_path / "toy.db", backend="means", plugins=[Means, ShortFeature, SoftVad], **choice)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit", "SystemExit"),
        ("def spkengine_backends(): return []", "hookimpl"),
        (HOOK.format(name="bad").replace("[Plugin]", "[int]"), "not a subclass"),
        (HOOK.format(name="gmm-ubm"), "clashes"),
    ],
)
def test_a_broken_package_is_named_and_harms_no_other(install, tmp_path, engine, source, message):
    install("bad", source)
    install("good", HOOK.format(name="good"))
    (fault,) = [plugin for plugin in list_plugins() if plugin.error]
    assert (fault.package, message in fault.error) == ("bad", True)
    with pytest.raises(PluginError, match=message):
        Engine.open(tmp_path / "bad.db", backend="bad")
    assert not (tmp_path / "bad.db").exists()
    with enrolled(tmp_path / "good.db", backend="good") as good:
        assert good.identify(probe("john"), closed_set=True).name == "john"
    assert engine.verify("john", probe("john")).accepted


def test_two_packages_with_one_name_are_both_named(install, tmp_path):
    install("first", HOOK.format(name="twice"))
    install("second", HOOK.format(name="twice"))
    with pytest.raises(PluginError, match="of first clashes with that of second"):
        Engine.open(tmp_path / "toy.db", backend="twice")


def test_a_store_whose_plugin_is_gone_says_what_to_install_and_can_move_on(install, tmp_path):
    metadata = install("voice-extras", HOOK.format(name="extra"))
    enrolled(tmp_path / "toy.db", backend="extra").close()
    (metadata / "entry_points.txt").unlink()
    with Engine.open(tmp_path / "toy.db") as engine:
        with pytest.raises(PluginError, match="install the package voice-extras"):
            engine.identify(probe("john"))
        engine.rebuild("gmm-ubm")
        assert engine.identify(probe("john")).name == "john"


def test_a_new_version_of_a_plugin_asks_for_a_rebuild(tmp_path):
    class Newer(Means):
        version = "2"

    enrolled(tmp_path / "toy.db", backend="means", plugins=[Means]).close()
    with Engine.open(tmp_path / "toy.db", plugins=[Newer]) as engine:
        with pytest.raises(ModelError, match=r"version.*rebuild"):
            engine.identify(probe("john"))
        engine.rebuild()
        assert engine.identify(probe("john"), closed_set=True).name == "john"


@pytest.mark.parametrize(
    "choice", [{"backend": "means"}, {"gate": False}, {"features": ["lpcc"]}, {"denoise": True}]
)
def test_other_choices_than_the_stores_point_to_rebuild(store, choice):
    with pytest.raises(ConfigError, match="rebuild"):
        Engine.open(store, plugins=[Means], **choice)


def test_a_running_engine_follows_a_rebuild_made_elsewhere(store):
    with Engine.open(store, plugins=[Means]) as first, Engine.open(store, plugins=[Means]) as second:
        assert first.identify(probe("john")).score > 0
        second.rebuild("means")
        who = first.identify(probe("john"), closed_set=True)
        assert (first.backend, who.name, who.score < 0) == ("means", "john", True)


@pytest.mark.parametrize("store_backend", ["gmm-ubm"])
def test_a_changed_front_end_loses_the_calibration_or_the_model(engine):
    engine.rebuild(gate=False, vad={"name": "energy", "ratio": 0.02})
    assert "calibrate" in engine.verify("john", probe("john")).reason
    assert engine.identify(probe("john"), closed_set=True).name == "john"
    with pytest.raises(ModelError, match="spkengine train"):
        engine.rebuild(features=["lpcc"])


def test_a_wrong_option_lists_the_right_ones(tmp_path):
    with pytest.raises(ConfigError, match=r"'powr' is not an option \(there are: power\)"):
        Engine.open(tmp_path / "toy.db", backend="means", options={"powr": 1}, plugins=[Means])


def test_the_rooms_noise_reaches_the_vad(tmp_path):
    heard = []

    class Attentive(Vad):
        name = "attentive"

        def hear_noise(self, samples):
            heard.append(len(samples))

        def detect(self, samples):
            return np.ones(len(samples) // 160, bool)

    with enrolled(
        tmp_path / "toy.db", backend="means", vad="attentive", plugins=[Means, Attentive]
    ) as engine:
        with pytest.raises(AudioError, match="somebody speaks"):
            engine.set_noise(probe("john"))
        engine.set_noise(noise(2))
        engine.identify(probe("john"))
        assert heard == [32_000]
