"""Real lossy codecs, by way of libsndfile."""

import io

import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy.signal import resample_poly

from .frontend import RATE

# Rate, format, subtype, and libsndfile's compression level.
CODECS = [
    (8_000, "WAV", "GSM610", None),
    (8_000, "OGG", "OPUS", 0.99),
    (16_000, "OGG", "OPUS", 0.985),
    (16_000, "MP3", "MPEG_LAYER_III", 0.93),
]


def through_codec(clips: NDArray[np.int16], codec: int) -> NDArray[np.int16]:
    """int16 (batch, samples) to the same, on the CPU."""
    rate, container, subtype, level = CODECS[codec]
    file, x = io.BytesIO(), resample_poly(clips.ravel() / np.float32(32_768), rate, RATE).clip(-1, 1)
    options: dict[str, float | str] = {} if level is None else {"compression_level": level}
    if container == "MP3":
        options["bitrate_mode"] = "AVERAGE"
    with soundfile.SoundFile(file, "w", rate, 1, subtype, format=container, **options) as out:
        out.write(x)
    file.seek(0)
    x = np.resize(resample_poly(soundfile.read(file, len(x), dtype="float32")[0], RATE, rate), clips.size)
    return (x.clip(-1, 1) * 32_767).astype(np.int16).reshape(clips.shape)
