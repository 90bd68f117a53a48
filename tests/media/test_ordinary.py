"""What taggers and recorders add to a file changes nothing, and nothing is said of it."""

import os

import numpy as np
import pytest
from PIL import Image

from media_files import made, needs_ffmpeg
from spkengine import audio
from spkengine.audio.reading import ENCODINGS
from spkengine.errors import AudioError

pytestmark = pytest.mark.filterwarnings("error")

ID3 = b"ID3\3\0\0\0\x01\0\0" + bytes(1 << 14)


def read(source, **reading):
    return audio.read(source, warn=pytest.fail, **reading)


@needs_ffmpeg
@pytest.mark.skipif(os.name == "nt", reason="its command lines are Unicode")
@pytest.mark.parametrize("suffix", ["mp3", "m4a", "flac", "mka", "wav", "ogg"])
def test_a_cover_and_tags_that_are_not_utf8(tmp_path, suffix):
    Image.effect_noise((400, 400), 50).save(tmp_path / "cover.jpg")
    cover = (
        "" if suffix in ("wav", "ogg") else "-i cover.jpg -map 0 -map 1 -c:v copy -disposition:v attached_pic"
    )
    latin = os.fsdecode(b"caf\xe9")
    tagged = made(tmp_path, f"a.{suffix}", f"-i john.wav {cover} -metadata title={latin} -metadata {latin}=1")
    assert np.array_equal(read(tagged), read(made(tmp_path, f"b.{suffix}", "-i john.wav")))


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp3", "aac", "flac", "opus", "ts"])
def test_tags_and_padding_around_a_file(tmp_path, suffix):
    data = made(tmp_path, f"a.{suffix}", "-i john.wav").read_bytes()
    clean = read(data)
    for saved in (ID3 + data, data + bytes(60_000), data + b"APETAGEX" + b"text" * 10_000):
        samples = read(saved)
        assert (
            len(samples) - len(clean) < 800
        )  # MP3's own padding is cut only where the file's size is as noted.
        assert np.array_equal(samples[: len(clean)], clean)


@needs_ffmpeg
def test_rf64_that_was_never_closed(tmp_path):
    assert np.array_equal(
        read(made(tmp_path, "a.wav", "-i john.wav -rf64 always -seekable 0")), read(tmp_path / "john.wav")
    )


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_is_read_and_an_empty_file_is_named(encoding):
    assert len(
        read((b"\xd0" + bytes(32)) * 80 if encoding == "gsm" else bytes(2_400), rate=8_000, encoding=encoding)
    )
    with pytest.raises(AudioError, match="it is empty"):
        read(b"", rate=8_000, encoding=encoding)
