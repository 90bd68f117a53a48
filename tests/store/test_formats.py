"""What an earlier release stored opens whole."""

import shutil

import pytest

from spkengine import Engine
from voices import ROOT, passage, probe

FIXTURES = ROOT / "tests" / "fixtures"


def test_a_store_of_format_1(tmp_path):
    with Engine.open(shutil.copy(FIXTURES / "format-1.db", tmp_path)) as engine:
        assert [(one.name, one.speech_seconds, one.age, one.sex) for one in engine.speakers()] == [
            ("Cori é", 6.68, None, None),
            ("John", 6.68, 40, "male"),
        ]
        assert (engine.avatar("john")[1:4], engine.has_noise) == (b"PNG", True)
        scores = {one.name: one.score for one in engine.identify(probe("john")).candidates}
        assert scores == pytest.approx({"John": 1.48, "Cori é": 0.01}, abs=0.1)
        assert engine.enroll("john", passage("john", 7), force=True).clips == 2
        engine.rebuild("vq")
        assert engine.identify(probe("cori"), closed_set=True).name == "Cori é"


def test_a_model_of_format_1(tmp_path):
    with Engine.open(tmp_path / "new.db", model=FIXTURES / "format-1.safetensors") as engine:
        engine.enroll("john", passage("john", 0, 7))
        claim = engine.verify("john", probe("john"), false_accept_rate=0.2)
        assert (claim.accepted, claim.score) == (True, pytest.approx(1.48, abs=0.1))
