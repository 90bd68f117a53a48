"""A little damage is silence and a warning, and a lot is an error."""

import io

import numpy as np
import pytest
import soundfile

from media_files import PICTURE, heard, made, needs_ffmpeg, spoilt
from spkengine import audio
from spkengine.errors import AudioError
from voices import RATE, encoded, passage, probe

KINDS = {
    "a.m4a": "",
    "a.aac": "",
    "a.ac3": "-ar 48000",
    "a.mp3": "",
    "a.ts": "-c:a aac",
    "a.flac": "",
    "a.opus": "",
}


@needs_ffmpeg
@pytest.mark.parametrize(("name", "flags"), KINDS.items())
def test_damage_keeps_its_length_unless_it_is_most(tmp_path, name, flags):
    file = made(tmp_path, name, f"-i john.wav {flags}")
    whole, said = heard(file)
    assert not said
    seconds, said = heard(spoilt(file, [(0.3, 700), (0.6, 700)]))
    assert (seconds, "damage" in said) == (pytest.approx(whole, abs=0.1), True)
    with pytest.raises(AudioError, match="it is damaged"):
        audio.read(spoilt(file, [(0.15, file.stat().st_size * 7 // 10)]))


@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.webm", "a.opus", "a.ts", "a.mp3", "a.aac", "a.flac"])
def test_a_damaged_end_is_not_a_cut(tmp_path, name):
    file = made(tmp_path, name, "-i john.wav")
    seconds, said = heard(spoilt(file, [(0.7, file.stat().st_size * 3 // 10 + 1)]))
    assert (seconds, "is damaged" in said) == (pytest.approx(8, abs=0.7), True)


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "flags"),
    [("a.ts", f"{PICTURE} -i john.wav -c:a aac"), ("a.mp4", "-i john.wav -c:a libopus -movflags faststart")],
)
def test_a_film_or_a_lenient_codec_can_be_mostly_damage(tmp_path, name, flags):
    file = made(tmp_path, name, flags)
    with pytest.raises(AudioError, match="it is damaged"):
        audio.read(spoilt(file, [(0.12, file.stat().st_size * 3 // 4)]))


@needs_ffmpeg
def test_a_burst_from_damage_is_silenced(tmp_path):
    data = bytearray(made(tmp_path, "a.mp3", "-i john.wav -b:a 32k -id3v2_version 0").read_bytes())
    at = data.index(b"\xff\xf3\x48", len(data) // 2)
    data[at + 7 : at + 9] = bytes([data[at + 7] | 0x03, data[at + 8] | 0xFC])  # The frame's gain.
    assert np.abs(audio.read(data, warn=audio.unsaid)).max() < 4
    assert "is damaged" in heard(data)[1]


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("a.w64", "-i john.wav"),
        ("a.wav", "-i john.wav -rf64 always"),
        ("a.mkv", f"{PICTURE} -i john.wav -c:v mpeg4"),
    ],
)
def test_half_of_a_recorders_file_is_cut_short(tmp_path, name, flags):
    data = made(tmp_path, name, flags).read_bytes()
    with pytest.raises(AudioError, match=r"cut short: it declares 8\.\d s"):
        audio.read(data[: len(data) // 2])


@needs_ffmpeg
@pytest.mark.parametrize(("name", "encoding"), [("a.aiff", ">i2"), ("a.caf", ">i2"), ("a.w64", "<i2")])
def test_sound_that_a_header_does_not_count(tmp_path, name, encoding):
    data = made(tmp_path, name, "-i john.wav -t 1").read_bytes()
    samples, _ = soundfile.read(tmp_path / "john.wav", dtype="int16")
    data += samples[RATE:].astype(encoding).tobytes()
    assert np.array_equal(audio.read(data), audio.read(tmp_path / "john.wav"))


@needs_ffmpeg
def test_tags_and_a_last_half_packet_are_no_damage(tmp_path):
    data = made(tmp_path, "a.mp3", "-i john.wav -write_id3v1 1 -metadata title=a").read_bytes()
    assert not heard(data + data)[1]
    assert not heard(made(tmp_path, "a.aac", "-i john.wav").read_bytes()[:-100])[1]


def test_the_pauses_of_a_telephone_are_silence():
    speech, comfort_noise, nothing = b"\x3c" + bytes(31), b"\x44" + bytes(5), b"\x7c"
    call = b"#!AMR\n" + (speech * 20 + (comfort_noise + nothing * 7) * 10) * 3
    assert heard(call) == (pytest.approx(6, abs=0.01), "")


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_big_endian_wav(subtype):
    soundfile.write(file := io.BytesIO(), probe("john").samples, RATE, subtype, "BIG", "WAV")
    assert np.array_equal(audio.read(file.getvalue()), audio.read(encoded(probe("john"), subtype=subtype)))


def test_wav_in_chunks_is_read_whole_or_refused():
    chunks = [encoded(passage("john", start, start + 1)) for start in range(8)]
    whole, uncounted = (
        audio.read(encoded(passage("john", 0, 8))),
        chunks[0] + b"".join(one[44:] for one in chunks[1:]),
    )
    assert np.array_equal(audio.read(b"".join(chunks)), whole)
    assert np.array_equal(audio.read(uncounted), whole)
    assert "more bytes than its header counts" in heard(uncounted)[1]

    class Pipe:
        read = io.BytesIO(b"".join(chunks)).read

    with pytest.raises(AudioError, match="header counts only the start"):
        audio.read(Pipe())


@pytest.mark.parametrize(
    "tail", [bytes(50_000), b"id3 \x50\xc3\0\0" + b"\1" * 50_000, b"ID3\3" + b"\1" * 50_000], ids=len
)
def test_what_follows_a_wav_need_not_be_sound(tail):
    wav = encoded(probe("john"))
    assert np.array_equal(audio.read(wav + tail), audio.read(wav))
