"""An ONNX network that turns filter-bank frames into one embedding."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spkengine.plugin import Frames, ModelError

_LEAST_FRAMES = 50  # Strided networks leave too few frames to pool from less.


class Network:
    """Runs on the calling thread: that survives a fork, and gives one result at any thread count."""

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

    def __call__(self, frames: Frames) -> NDArray[np.float32]:
        """(frames, bins) into (dimensions,)."""
        centred = frames - frames.mean(axis=0)
        if len(centred) < _LEAST_FRAMES:
            centred = np.resize(centred, (_LEAST_FRAMES, centred.shape[1]))
        return np.ravel(self._session.run([self._output], {self._input: centred[None]})[0])


@lru_cache(maxsize=2)
def network(path: Path, weights: str) -> Network:
    """One copy for both bands and all engines. `weights` keeps a replaced file from being mistaken."""
    return Network(path)
