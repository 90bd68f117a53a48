"""Make the shipped weights of `compact` from those that its recipe wrote.

python scripts/pack_compact_weights.py WEIGHTS.safetensors
"""

import sys

import numpy as np
import safetensors.numpy

from spkengine.builtin.compact import WEIGHTS

DROPPED_BITS = 2  # Of float16's ten. Zeros take no room in a wheel.


def rounded(array: np.ndarray) -> np.ndarray:
    bits = array.astype(np.float16).view(np.uint16) + (1 << DROPPED_BITS - 1)
    return (bits >> DROPPED_BITS << DROPPED_BITS).view(np.float16)


weights = safetensors.numpy.load_file(sys.argv[1])
WEIGHTS.write_bytes(
    safetensors.numpy.save({key: rounded(one) if one.ndim > 1 else one for key, one in weights.items()})
)
