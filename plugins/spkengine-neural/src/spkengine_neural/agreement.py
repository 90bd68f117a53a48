"""Whether a network embeds the sample voices as the copy of CAM++ that was calibrated does."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.numpy

from spkengine.plugin import Frames, Vectors, unit

REFERENCE = Path(__file__).with_name("sample-voices.safetensors")
"""`<voice>.frames` and `<voice>.embedding`, from scripts/make_reference.py."""

LEAST_COSINE = 0.999
"""Weights that differ by float16's rounding give 0.99999. Pooling the last window as if it were full gives 0.91."""


def agreement(embed: Callable[[Frames], Vectors]) -> float:
    """The lowest cosine of any voice with its reference. It is 0 for embeddings that cannot be compared."""
    reference, cosines = safetensors.numpy.load_file(REFERENCE), []
    for voice in {key.partition(".")[0] for key in reference}:
        expected = reference[f"{voice}.embedding"]
        found = embed(reference[f"{voice}.frames"].astype(np.float32))
        if found.shape != expected.shape or not np.isfinite(found).all():
            return 0
        cosines.append(float(unit(found) @ unit(expected)))
    return min(cosines)
