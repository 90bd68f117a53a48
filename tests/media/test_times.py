"""Sound is where a player puts it."""

import json
import random
import re
import subprocess

import numpy as np
import pytest

import spkengine
from media_files import PICTURE, gap, heard, made, needs_ffmpeg
from spkengine import audio
from voices import RATE, passage

pytestmark = needs_ffmpeg

KINDS = [
    ("mp4", "-c:a aac -ar 44100 -c:v mpeg4"),
    ("mov", "-c:a alac -c:v mpeg4"),
    ("mkv", "-c:a ac3 -ar 48000 -c:v mpeg4"),
    ("mkv", "-c:a flac -c:v mpeg4"),
    ("webm", "-c:a libopus -c:v libvpx"),
    ("ts", "-c:a aac -ar 48000"),
    ("mpg", "-c:a mp2 -ar 44100"),
    ("flv", "-c:a mp3 -ar 44100"),
    ("asf", "-c:a mp2 -ar 44100"),
    ("ogg", "-c:a libvorbis"),
]


def stamps(file):
    """By ffprobe: how much sound lies before each frame, and when a player plays it."""
    entries = "frame=pts_time,nb_samples:stream=sample_rate:format=start_time"
    command = [
        "ffprobe",
        "-v",
        "error",
        "-select_streams",
        "a",
        "-show_entries",
        entries,
        "-of",
        "json",
        file,
    ]
    found = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    lengths = np.array([frame["nb_samples"] for frame in found["frames"]]) / int(
        found["streams"][0]["sample_rate"]
    )
    times = np.array([float(frame.get("pts_time", "nan")) for frame in found["frames"]])
    return (lengths.cumsum() - lengths)[np.isfinite(times)], times[np.isfinite(times)] - float(
        found["format"]["start_time"]
    )


def place(words, samples):
    size = 1 << (len(samples) + len(words)).bit_length()
    match = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(words, size).conj())
    return int(match.argmax()) / RATE


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_speech_is_found_where_the_timestamps_put_it(tmp_path, seed):
    rng, (suffix, codecs) = random.Random(seed), KINDS[seed % len(KINDS)]
    cut, delay, offset = rng.uniform(0, 1), rng.uniform(0, 3), rng.choice([0, rng.uniform(1, 5_000)])
    pause = gap(delay + rng.uniform(3, 4), rng.choice([0.3, 2, 15]) * rng.uniform(1, 2))
    first = made(
        tmp_path, f"a.{suffix}", f"{PICTURE} -itsoffset {delay} -ss {cut} -i john.wav {pause} {codecs}"
    )
    file = made(tmp_path, f"b.{suffix}", f"-i {first.name} -c copy -output_ts_offset {offset}")
    bare = audio.read(made(tmp_path, "bare.wav", f"-i {file.name} -vn -af asetpts=N/SR/TB"))
    samples, (before, times) = audio.read(file), stamps(file)
    for start in (1.5, 6):
        words = passage("john", start, start + 1.5).samples[:, 0]
        sound = place(words, bare)
        frame = np.searchsorted(before, sound, "right") - 1
        assert place(words, samples) == pytest.approx(times[frame] + sound - before[frame], abs=0.1)


def test_turns_follow_a_gap_and_say_so(tmp_path):
    turns = spkengine.label(made(tmp_path, "a.webm", f"-i john.wav {gap(4, 5)}"))
    plain = spkengine.label(tmp_path / "john.wav")
    assert turns[-1].end == pytest.approx(plain[-1].end + 5, abs=0.1)
    assert isinstance(turns, list)
    assert (plain.warnings, "s of gaps" in turns.warnings[0]) == ((), True)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.opus"])
def test_a_huge_jump_is_closed_up_and_reported(tmp_path, name):
    seconds, said = heard(made(tmp_path, name, f"-i john.wav {gap(4, 40_000 if name == 'a.ts' else 10**6)}"))
    assert (round(seconds), "too long for a pause" in said) == (8, True)


def test_many_long_gaps_do_not_add_up_to_hours(tmp_path):
    file = made(tmp_path, "a.mkv", "-i john.wav -af asetpts=PTS*3000 -c:a pcm_s16le")
    assert sum(map(len, audio.blocks(file))) / RATE < 2_400


def test_one_wrong_timestamp_moves_nothing(tmp_path):
    file = made(tmp_path, "a.ts", "-i john.wav -ar 48000")
    data = bytearray(file.read_bytes())
    data[data.index(b"\0\0\1\xc0", len(data) // 2) + 10] += 2
    assert np.array_equal(audio.read(data), audio.read(file))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *(
            (name, "-i john.wav -output_ts_offset 60")
            for name in ("a.webm", "a.opus", "a.ogg", "a.oga", "a.wma")
        ),
        ("two-days-in.mkv", "-i john.wav -output_ts_offset 200000"),
        ("wraps-round.ts", "-i john.wav -output_ts_offset 95439"),
        ("picture-outlasts.wmv", f"{PICTURE} -i john.wav"),
        ("counts-bytes.avi", "-i john.wav -c:a aac"),
    ],
)
def test_a_whole_file_is_not_called_cut_short(tmp_path, name, flags):
    assert heard(made(tmp_path, name, flags)) == (pytest.approx(8, abs=0.15), "")


def test_later_fragments_of_mp4_are_whole(tmp_path):
    flags = "-movflags empty_moov+default_base_moof -frag_duration 1000000"
    head, *fragments = re.split(
        rb"(?s)(?=....moof)", made(tmp_path, "a.mp4", f"-i john.wav {flags}").read_bytes()
    )
    assert heard(b"".join([head, *fragments[4:]])) == (pytest.approx(4, abs=0.15), "")


@pytest.mark.parametrize("name", ["a.mkv", "a.ogv"])
def test_sound_that_starts_long_after_the_picture(tmp_path, name):
    flags = "-f lavfi -i color=s=32x32:r=5:d=45 -itsoffset 30 -i john.wav -c:v libtheora -c:a libvorbis"
    samples = audio.read(made(tmp_path, name, flags), warn=pytest.fail)
    assert place(passage("john", 0, 1).samples[:, 0], samples) == pytest.approx(30, abs=0.1)


def test_a_later_segment_can_still_be_cut_short(tmp_path):
    data = made(tmp_path, "a.webm", "-i john.wav -output_ts_offset 60").read_bytes()
    with pytest.raises(spkengine.SpkEngineError, match=r"cut short: it declares 8\.0 s"):
        audio.read(data[: len(data) // 2])


@pytest.mark.parametrize("suffix", ["opus", "ogg", "oga", "ts", "wav", "flv", "m4a", "w64", "caf"])
def test_joined_files_are_read_whole(tmp_path, suffix):
    first = made(
        tmp_path, f"1.{suffix}", "-i john.wav -ar 44100" if suffix == "flv" else "-i john.wav"
    ).read_bytes()
    second = made(tmp_path, f"2.{suffix}", f"-i cori.wav -ac 2 -ar {48_000 if suffix == 'opus' else 22_050}")
    assert heard(first + second.read_bytes() + first) == (pytest.approx(24, abs=0.3), "")
