"""Any function from a waveform to a vector, as a backend."""

import numpy as np
import pytest

from spkengine import Engine
from spkengine.errors import PluginError
from spkengine.plugin import EmbeddingBackend
from toy_plugins import Spectrum
from voices import probe


def compared(function):
    plugin = type("Own", (EmbeddingBackend,), {"name": "own", "embed_samples": staticmethod(function)})
    with Engine.open(":memory:", backend="own", plugins=[plugin]) as engine:
        return engine.compare(probe("john", 0, 2), probe("john", 2), threshold=0.5)


@pytest.mark.parametrize("form", [np.ndarray.tolist, np.atleast_2d, np.float16])
def test_a_vector_can_come_in_any_form(form):
    plain = compared(Spectrum().embed_samples)
    claim = compared(lambda samples: form(Spectrum().embed_samples(samples)))
    assert (claim.decision, claim.score) == ("accept", pytest.approx(plain.score, abs=0.01))


class Broken:
    def __call__(self, samples):
        raise RuntimeError("out of memory")


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda samples: None, "NoneType, not an array of numbers, from embed_samples"),
        (lambda samples: [1, np.nan], "NaN or infinity from embed_samples"),
        (lambda samples: np.zeros(8), "only zeros"),
        (lambda samples: [samples.std()], r"the shape \(1,\), not one vector"),
        (lambda samples: samples.reshape(-1, 160), r"the shape \(\d+, 160\), not one vector"),
        (lambda samples: samples[::100], r"\d+ numbers and then \d+"),
        (Broken(), r"failed in Broken \(RuntimeError: out of memory\)"),
    ],
)
def test_a_bad_function_is_named_with_its_fault(function, fault):
    with pytest.raises(PluginError, match=f"the plugin 'own' .*{fault}"):
        compared(function)
