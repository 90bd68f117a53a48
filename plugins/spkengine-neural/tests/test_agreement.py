import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from spkengine_neural.agreement import LEAST_COSINE, agreement
from spkengine_neural.network import Network, Session
from voices import SHARED

CAMPPLUS = SHARED / "models" / "campplus-for-tests.onnx"


def in_float32(graph):
    """Weights that the copy's might have been rounded from."""
    random = np.random.default_rng(0)
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT16:
            rounded = numpy_helper.to_array(tensor)
            exact = rounded + random.uniform(-0.5, 0.5, rounded.shape) * np.spacing(rounded)
            tensor.CopyFrom(numpy_helper.from_array(exact.astype(np.float32), tensor.name))


def pooling(**values):
    def change(graph):
        for attribute in (
            one for node in graph.node if node.op_type == "AveragePool" for one in node.attribute
        ):
            if attribute.name in values:
                attribute.CopyFrom(helper.make_attribute(attribute.name, values[attribute.name]))

    return change


@pytest.mark.skipif(not CAMPPLUS.exists(), reason=f"there is no {CAMPPLUS}")
@pytest.mark.parametrize(
    ("change", "least", "most"),
    [
        (in_float32, 0.99999, 1),
        (pooling(count_include_pad=1), 0.99999, 1.00001),
        (pooling(count_include_pad=1, ceil_mode=0, pads=[0, 99]), 0.5, 0.95),
    ],
    ids=["float32", "a plain export", "the last window as if full"],
)
def test_the_tolerance_lies_far_from_both_rounding_and_faults(change, least, most, tmp_path):
    model = onnx.load(CAMPPLUS)
    change(model.graph)
    onnx.save(model, tmp_path / "changed.onnx")
    assert least < agreement(Network(Session(tmp_path / "changed.onnx"))) < most
    assert not least < LEAST_COSINE < most


@pytest.mark.parametrize("embedding", [np.ones(192), np.zeros(192), np.full(192, np.nan), np.ones(256)])
def test_other_embeddings_do_not_agree(embedding):
    assert agreement(lambda _: embedding) < 0.5
