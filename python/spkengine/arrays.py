"""The array types and time units that the host and its plugins share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000
"""All audio is brought to this rate before anything listens to it."""

TICK = 160
"""Samples per voice-activity decision: 10 ms."""

TICKS_PER_SECOND = SAMPLE_RATE // TICK

Samples = NDArray[np.float32]
"""(samples,) of mono audio, with full scale at 1."""

Frames = NDArray[np.float32]
"""(frames, dimensions)."""

Mask = NDArray[np.bool_]
"""(len(samples) // TICK,), true where somebody speaks."""

Ticks = NDArray[np.intp]
"""Times, counted in `TICK`s."""

Spans = NDArray[np.intp]
"""(windows, 2): the frame at which each window starts, and that before which it stops."""

Scores = NDArray[np.floating[Any]]
"""(probes, speakers). Higher means more alike."""

Arrays = dict[str, NDArray[Any]]
"""Named numeric arrays: all that a model or a voiceprint can hold."""
