"""Speech and voiceprints as the bytes that a store keeps."""

import io
import zlib
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from spkengine.arrays import SAMPLE_RATE, TICK, Samples
from spkengine.errors import StoreError
from spkengine.model.scorer import Voiceprint
from spkengine.model.traits import TRAITS
from spkengine.pipeline.pieces import Piece


class StoredPiece(NamedTuple):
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
        raise StoreError("some audio in the store is damaged: restore it from a backup") from error
    return samples


def write_piece(piece: Piece) -> StoredPiece:
    return StoredPiece(piece.seconds, np.packbits(piece.speech).tobytes(), write_samples(piece.samples))


def read_piece(stored: StoredPiece) -> Piece:
    samples = read_samples(stored.flac)
    return Piece(
        samples, np.unpackbits(np.frombuffer(stored.speech, np.uint8), count=len(samples) // TICK).view(bool)
    )


def write_voiceprint(voiceprint: Voiceprint) -> tuple[int, bytes, bytes]:
    traits, arrays = voiceprint.traits.tobytes(), safetensors.numpy.save(voiceprint.arrays)
    return zlib.crc32(traits + arrays), traits, arrays


def read_voiceprint(checksum: int, traits: bytes, arrays: bytes) -> Voiceprint:
    try:
        if zlib.crc32(traits + arrays) != checksum:
            raise ValueError("its checksum is wrong")
        return Voiceprint(safetensors.numpy.load(arrays), np.frombuffer(traits, TRAITS, 1))
    except (safetensors.SafetensorError, TypeError, ValueError) as error:
        raise StoreError("a voiceprint in the store is damaged: restore it from a backup") from error
