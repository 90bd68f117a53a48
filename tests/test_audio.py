import http.server
import importlib.util
import io
import os
import shutil
import subprocess
import threading

import numpy as np
import pytest

from spkengine import Audio, audio
from spkengine.errors import AudioError, NoSpeechError
from voices import SHARED, encoded, needs_shared, passage, probe, resampled

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="there is no ffmpeg to write the files")
PICTURE = "-f lavfi -i color=s=32x32:r=5:d=12"
FORMATS = {
    "a.wav": "",
    "a.aiff": "",
    "a.flac": "",
    "a.mp3": "",
    "a.webm": "",
    "a.m4a": "-movflags +faststart",
    "video.mp4": f"{PICTURE} -movflags +faststart",
}
UNSIZED = {
    "video.mkv": PICTURE,
    "note.ogg": "-c:a libopus -b:a 16k",
    "a.aac": "",
    "no-header.mp3": "-af adelay=3000 -q:a 0 -write_xing 0",
    "a-law.wav": "-ar 8000 -c:a pcm_alaw",
    "gsm.wav": "-ar 8000 -c:a libgsm_ms",
    "g722.wav": "-c:a g722",
    "8-bit.wav": "-c:a pcm_u8",
    "surround.wav": "-af pan=7.1|FC=c0 -ar 96000 -c:a pcm_s32le",
    "surround.ogg": "-af pan=7.1|FC=c0",
    "many.wv": "-filter_complex [0:a]asplit=10,amerge=inputs=10",
    "64-bit.wav": "-c:a pcm_f64le",
    "many.wav": "-filter_complex [0:a]asplit=10,amerge=inputs=10",
}


@pytest.fixture
def convert(tmp_path):
    def convert(name, flags, sound=None):
        source = encoded(sound or probe("john"))
        command = ["ffmpeg", "-v", "error", "-y", "-i", "-", *flags.split(), tmp_path / name]
        subprocess.run(command, input=source, check=True)
        return tmp_path / name

    return convert


@needs_ffmpeg
@pytest.mark.parametrize(("name", "flags"), [*FORMATS.items(), *UNSIZED.items()])
def test_real_formats_are_read_whole(engine, convert, name, flags):
    claim = engine.verify("john", convert(name, flags))
    assert claim.accepted
    assert claim.speech_seconds == pytest.approx(engine.verify("john", probe("john")).speech_seconds, abs=0.6)


@needs_ffmpeg
@pytest.mark.parametrize(("name", "flags"), FORMATS.items())
def test_half_a_file_is_reported_as_cut_short(convert, name, flags):
    file = convert(name, flags, passage("john", 0, 12))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(AudioError, match=rf"{name}: it is cut short: it declares 12\.\d s"):
        audio.read(file)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp3", "aac"])
def test_rate_and_channels_may_change_midway(engine, convert, suffix):
    first = convert(f"1.{suffix}", "-ar 44100 -ac 2", passage("john", 0, 4))
    second = convert(f"2.{suffix}", "-ar 22050", passage("john", 4, 8))
    joined = first.read_bytes() + second.read_bytes()
    assert len(audio.read(joined)) / 16_000 == pytest.approx(8, abs=0.3)
    assert engine.verify("john", joined).accepted


@needs_ffmpeg
def test_a_silent_film_has_no_sound_track(convert):
    with pytest.raises(AudioError, match="no sound track"):
        audio.read(convert("film.mp4", f"{PICTURE} -an"))


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_wav_whose_length_was_never_filled_in_is_whole(size):
    wav, unknown = encoded(probe("john")), size.to_bytes(4, "little")
    assert np.array_equal(audio.read(wav[:4] + unknown + wav[8:40] + unknown + wav[44:]), audio.read(wav))


def test_an_unknown_codec_is_named():
    wav = encoded(probe("john"))
    with pytest.raises(AudioError, match="codec"):
        audio.read(wav[:20] + b"\x01T" + wav[22:])


def test_paths_bytes_files_and_pipes_read_alike(tmp_path):
    wav = encoded(resampled(probe("john"), 22_050))
    (tmp_path / "http:%d.wav").write_bytes(wav)

    class Pipe:
        read = io.BytesIO(wav).read

    with (tmp_path / "http:%d.wav").open("rb") as file:
        for source in (tmp_path / "http:%d.wav", file, bytearray(wav), Pipe()):
            assert np.array_equal(audio.read(source), audio.read(wav))


@pytest.fixture
def web():
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/a.wav", asked
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n{}\n#EXT-X-ENDLIST\n"),
        ("list.wav", "ffconcat version 1.0\nfile {}\n"),
    ],
)
def test_a_playlist_or_url_opens_nothing_else(tmp_path, monkeypatch, web, name, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(encoded(probe("john")))
    url, asked = web
    for target in ("a.wav", url):
        (tmp_path / name).write_text(text.format(target))
        with pytest.raises(AudioError):
            audio.read(name)
    with pytest.raises(AudioError, match="No such file"):
        audio.read(url)
    assert asked == []


def test_folders_as_people_keep_them(tmp_path):
    kept = ["ada/2024/trip/B.WAV", "ada/a.Mp3", "bob/memo.m4a"]
    for name in [
        *kept,
        "ada/.DS_Store",
        "ada/._a.wav",
        "ada/notes.txt",
        "__MACOSX/ada/a.wav",
        "no/x.jpg",
        "top.wav",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "bob/loop").symlink_to(tmp_path)
    paths = [tmp_path / name for name in kept]
    assert audio.speaker_folders(tmp_path) == {"ada": paths[:2], "bob": paths[2:]}
    with pytest.raises(AudioError, match="no recordings"):
        list(audio.recordings(tmp_path / "no"))


def test_a_file_name_need_not_be_unicode(engine, tmp_path):
    file = tmp_path / os.fsdecode(b"caf\xe9.wav")
    file.write_bytes(encoded(probe("john")))
    assert '"name":"john"' in engine.identify(file).to_json()


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.zeros(100, np.uint8), 16_000, "uint8"),
        (np.zeros((2, 2, 2)), 16_000, "axes"),
        (np.zeros((100, 100)), 16_000, "100 channels"),
        (np.zeros(100), 16, "sample rate of 16 Hz"),
        (np.zeros(100), None, "rate in Hz"),
        (np.full(100, np.nan), 16_000, "finite"),
        (np.full(100, 1e300), 16_000, "finite"),
        (np.broadcast_to(np.int16(0), 10**10), 16_000, "24 hours"),
    ],
)
def test_bad_samples_are_named(samples, rate, message):
    with pytest.raises(AudioError, match=message):
        audio.read(Audio(samples, rate))


@needs_shared
@needs_ffmpeg
def test_one_real_clip_saved_in_34_ways(empty, tmp_path, cli):
    spec = importlib.util.spec_from_file_location("variants", SHARED / "tools/audio_variants.py")
    spec.loader.exec_module(variants := importlib.util.module_from_spec(spec))
    recording, out = SHARED / "speech/dev/librispeech-19/1.opus", tmp_path / "variants"
    variants.write_variants(recording, out)
    for name, file in (("her", recording), ("other", SHARED / "speech/dev/librispeech-32/1.opus")):
        empty.enroll(name, Audio(audio.read(file)[: 25 * 16_000], 16_000))
    reference = empty.identify(out / "reference.wav")
    for file in [*(out / "same").iterdir(), *(out / "telephone").iterdir()]:
        who = empty.identify(file)
        assert (file.name, who.name) == (file.name, "her")
        assert who.speech_seconds == pytest.approx(reference.speech_seconds, abs=0.5)
        assert not empty.verify("other", file).accepted
    for file in (out / "no-speech").iterdir():
        assert cli("verify", "her", file, "--store", empty.path).code == 3
        with pytest.raises(NoSpeechError):
            empty.enroll("nobody", file)
    for file in (out / "broken").iterdir():
        run = cli("verify", "her", file, "--store", empty.path)
        assert (run.code, file.name in run.err) == (2, True)
