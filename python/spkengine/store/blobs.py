"""Speech and voiceprints as the bytes that a store keeps. Each reader raises `ValueError` for damage."""

import io
import zlib
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from spkengine.arrays import SAMPLE_RATE, TICK, Arrays, Samples
from spkengine.frontend.segments import Segment
from spkengine.stack import Stack


class StoredSegment(NamedTuple):
    seconds: float
    speech: bytes
    flac: bytes


def write_samples(samples: Samples) -> bytes:
    """16 kHz audio whose peak is at most 1, as 16-bit FLAC."""
    import soundfile

    flac = io.BytesIO()
    scaled = samples * np.float32(32_767)
    whole = np.rint(scaled, out=scaled).astype(np.int16)  # NumPy rounds faster than libsndfile.
    soundfile.write(flac, whole, SAMPLE_RATE, format="FLAC", compression_level=0.4)
    return flac.getvalue()


def read_samples(flac: bytes) -> Samples:
    import soundfile

    try:
        samples: Samples = soundfile.read(io.BytesIO(flac), dtype="float32")[0]
    except soundfile.SoundFileError as error:
        raise ValueError(error) from error
    return samples


def write_segment(segment: Segment) -> StoredSegment:
    return StoredSegment(
        segment.seconds, np.packbits(segment.speech).tobytes(), write_samples(segment.samples)
    )


def read_segment(stored: StoredSegment) -> Segment:
    samples, bits = read_samples(stored.flac), np.frombuffer(stored.speech, np.uint8)
    if len(samples) != round(stored.seconds * SAMPLE_RATE):
        raise ValueError("its length is wrong")
    return Segment(samples, np.unpackbits(bits, count=len(samples) // TICK).view(bool))


def write_arrays(arrays: Arrays) -> bytes:
    data = safetensors.numpy.save(arrays)
    return data + zlib.crc32(data).to_bytes(4, "little")


def read_arrays(blob: bytes) -> Arrays:
    data = blob[:-4]
    if not data or zlib.crc32(data) != int.from_bytes(blob[-4:], "little"):
        raise ValueError("its checksum is wrong")
    return safetensors.numpy.load(data)


def write_stack(stack: Stack) -> bytes:
    values, shapes = stack.flatten()
    return write_arrays(values | {f"{key}#": array for key, array in shapes.items()})


def read_stack(blob: bytes) -> Stack:
    arrays = read_arrays(blob)
    shapes = {key[:-1]: arrays.pop(key) for key in list(arrays) if key.endswith("#")}
    return Stack.unflatten(arrays, shapes)


def read_png(image: bytes) -> bytes:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(image), formats=["PNG"]) as picture:
            picture.verify()
    except (OSError, SyntaxError) as error:
        raise ValueError(error) from error
    return image
