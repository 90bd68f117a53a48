import numpy as np
import onnx
import pytest
import safetensors.numpy

from spkengine import kernels
from spkengine.plugin import unit
from spkengine_neural.agreement import REFERENCE
from spkengine_neural.campplus import CamPlusPlus
from spkengine_neural.hub import HUB_FILES
from spkengine_neural.network import Network, Session, network
from voices import SHARED

CAMPPLUS = SHARED / "models" / "campplus-for-tests.onnx"
KNOWN = HUB_FILES["campplus"].sha256

pytestmark = pytest.mark.skipif(not CAMPPLUS.exists(), reason="needs the copy of CAM++")


@pytest.mark.parametrize("frames", [20, 199, 201, 400, 1_200])
def test_our_layers_give_what_onnxruntime_does(frames, both):
    heard = [
        one for key, one in sorted(safetensors.numpy.load_file(REFERENCE).items()) if key.endswith("frames")
    ]
    speech = np.resize(np.concatenate(heard), (frames, 80)).astype(np.float32)
    ours, theirs = (unit(one(speech)) for one in both)
    assert ours @ theirs > 0.9999


@pytest.fixture(scope="module")
def both():
    return Network(CamPlusPlus(CAMPPLUS)), Network(Session(CAMPPLUS))


@pytest.mark.skipif(not kernels.instruction_set().startswith("avx"), reason="elsewhere it is not used")
def test_they_run_only_a_known_file_that_they_read_rightly(tmp_path):
    assert isinstance(network(CAMPPLUS, KNOWN).run, CamPlusPlus)
    assert isinstance(network(CAMPPLUS, "another checkpoint").run, Session)

    # The same graph, with two layers of one shape listed the other way round, which onnxruntime does not mind.
    model = onnx.load(CAMPPLUS)
    first, second = [node for node in model.graph.node if node.op_type == "Conv"][4:6]
    swapped = onnx.NodeProto()
    for to, source in (swapped, first), (first, second), (second, swapped):
        to.CopyFrom(source)
    onnx.save(model, tmp_path / "reordered.onnx")
    assert isinstance(network(tmp_path / "reordered.onnx", KNOWN).run, Session)
