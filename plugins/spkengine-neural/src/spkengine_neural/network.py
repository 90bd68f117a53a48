"""An ONNX network that turns filter-bank frames into one embedding."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from spkengine import kernels
from spkengine.plugin import Frames, ModelError, Vectors
from spkengine_neural import agreement, weights
from spkengine_neural.hub import HUB_FILES

_LEAST_FRAMES = 50  # Strided networks leave too few frames to pool from less.


@dataclass(frozen=True)
class Network:
    run: Callable[[Frames], Vectors]

    def __call__(self, frames: Frames) -> Vectors:
        """(frames, bins) into (dimensions,)."""
        centred = frames - frames.mean(axis=0)
        if len(centred) < _LEAST_FRAMES:
            centred = np.resize(centred, (_LEAST_FRAMES, centred.shape[1]))
        return self.run(centred)


class Session:
    """Any network, on onnxruntime and the calling thread: that survives a fork, and gives one result."""

    def __init__(self, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # It would plan, and keep, memory for each length of clip.
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no base of their own.
            raise ModelError(f"{path} is not an ONNX network that can be run: {error}") from None
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 3:
            raise ModelError(f"{path} is not a speaker network: it must take only [batch, frames, bins]")
        self._input = inputs[0].name
        self._output = next((one.name for one in outputs if one.name.startswith("emb")), outputs[-1].name)

    def __call__(self, frames: Frames) -> Vectors:
        return np.ravel(self._session.run([self._output], {self._input: frames[None]})[0])


@lru_cache(maxsize=2)
def network(path: Path, checksum: str) -> Network:
    """One copy for all engines. The file's checksum keeps a replaced one from being mistaken."""
    # Our layers are quicker where they multiply whole numbers. An export that they misread is left to onnxruntime.
    if weights.checkpoint(checksum) == HUB_FILES["campplus"].sha256 and kernels.instruction_set().startswith(
        "avx"
    ):
        from spkengine_neural.campplus import CamPlusPlus  # Every command imports this module.

        with suppress(LookupError, ValueError):
            own = Network(CamPlusPlus(path))
            if agreement.agreement(own) >= agreement.LEAST_COSINE:
                return own
    return Network(Session(path))
