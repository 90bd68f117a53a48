"""Measure every voice activity detector: the speech it keeps, the other sounds it drops, and its speed.

    python benches/vad.py                      # every built-in VAD
    python benches/vad.py gate --sounds DIR    # one VAD, also on a folder in which nobody speaks
    python benches/vad.py gate --retrain       # also on recorded noise that the gate has not heard

Speech, noise and the yardstick come from `SPKENGINE_TEST_DATA`, or else `../shared`.
"""

import argparse
import runpy
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from speech import DATA, SPEECH

from spkengine import audio
from spkengine.arrays import SAMPLE_RATE, TICK, TICKS_PER_SECOND, Mask, Samples
from spkengine.builtin import spkengine_vads
from spkengine.builtin.gate import Gate, GateConfig
from spkengine.config import Config
from spkengine.plugin import Vad
from spkengine.training import augment
from spkengine.training import gate as training
from spkengine.training.gate_scenes import Mixer

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path += [str(TESTS), str(TESTS / "vad")]
signals, voices = import_module("signals"), import_module("voices")
sys.path.append(str(DATA / "tools"))
yardstick: Any = import_module("yardstick")
yardstick.read = cache(yardstick.read)

FOLDS = 4
NEEDED = np.float32(Config.model_fields["min_probe_seconds"].default)
"""The seconds of speech without which a claim is inconclusive."""

Marked = tuple[Samples, Mask]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title: str, vads: Sequence[Vad]) -> None:
    print()
    row(title, *(f"`{vad.name}`" for vad in vads))
    row(*["---"] * (1 + len(vads)))


def seconds_found(vad: Vad, clips: Sequence[Samples]) -> Samples:
    return np.array([vad.detect(clip).sum() / TICKS_PER_SECOND for clip in clips], np.float32)


def probes(seconds: float, condition: str = "clean") -> list[Samples]:
    return [probe.samples for probe in yardstick.load_trials(SPEECH / "dev", seconds, condition)[1]]


def speech_sets() -> Iterator[tuple[str, list[Samples], np.float32]]:
    """Each set's name, its clips, and the seconds of speech that each clip must give."""
    rng = np.random.default_rng(0)
    for seconds in (3, 1.5, 0.7):
        for condition in ("clean", "telephone", "noise", "gated"):
            yield f"{seconds} s, {condition}", probes(seconds, condition), NEEDED
    clean = probes(3)
    yield (
        "3 s, 50 dB down with a DC offset",
        [x * np.float32(10**-2.5) + np.float32(0.08) for x in clean],
        NEEDED,
    )
    yield "3 s, landline", [signals.landline(x) for x in clean], NEEDED
    yield "3 s, reverberant", [signals.reverberant(rng, x) for x in clean], NEEDED
    yield "3 s, clipped", [np.clip(x, -x.std() / 2, x.std() / 2) for x in clean], NEEDED
    yield "3 s, whispered by LPC", [signals.whispered(rng, x) for x in clean], NEEDED
    yield "3 s, 20 dB under thumps", [signals.under_thumps(rng, x, 20) for x in clean], NEEDED
    yield "3 s, played 1.3 times as fast", [augment.change_speed(x, 1.3) for x in clean], NEEDED
    spoken = [yardstick.trim_silence(audio.read(path)) for path in audio.audio_files(voices.SAMPLES)]
    size = 3 * SAMPLE_RATE
    yield (
        "3 s, text-to-speech",
        [x[n : n + size] for x in spoken for n in range(0, len(x) - size, size)],
        NEEDED,
    )
    yield (
        "Loudest 0.5 s, needing 0.2 s",
        [max(np.split(x, 6), key=augment.rms) for x in clean],
        np.float32(0.2),
    )


def pieces(sound: Samples, seconds: float) -> list[Samples]:
    """Up to four clips from the start of `sound`, which is padded with silence if it is too short for one."""
    size = int(seconds * SAMPLE_RATE)
    padded = np.pad(sound, (0, max(size - len(sound), 0)))[: 4 * size]
    return list(padded[: len(padded) // size * size].reshape(-1, size))


def other_sets(folder: Path | None) -> Iterator[tuple[str, list[Samples]]]:
    rng = np.random.default_rng(0)
    for seconds, repeats in ((0.7, 20), (1.5, 20), (5, 20), (30, 10)):
        yield (
            f"Synthetic, {seconds} s",
            [x for _ in range(repeats) for x in signals.non_speech(rng, seconds).values()],
        )
    with tempfile.TemporaryDirectory() as out:
        write = runpy.run_path(str(DATA / "tools" / "audio_variants.py"))["write_variants"]
        write(SPEECH / "dev" / "librispeech-19" / "1.opus", Path(out))
        yield "No-speech files", [audio.read(path) for path in audio.audio_files(Path(out, "no-speech"))]
    if folder:
        sounds = augment.load_folder(folder)
        for seconds in (0.7, 1.5, 5):
            yield f"{folder.name}, {seconds} s", [x for sound in sounds for x in pieces(sound, seconds)]


def marked_sets() -> Iterator[tuple[str, list[Marked]]]:
    loose = list(yardstick.load_trials(SPEECH / "dev", 3)[0].values())
    # The yardstick's trimming leaves some pauses in, which then count as speech that was lost.
    tight = [signals.trimmed(talk) for talk in loose]
    for trimming, talks in (("tight", tight), ("loose", loose)):
        rng = np.random.default_rng(0)
        for snr_db in (10, 5):
            for colour in ("white", "pink", "rumble"):
                noise = signals.noise(rng, 40 * SAMPLE_RATE, colour)
                scenes = [signals.with_pauses(rng, np.array_split(x, 8), noise, snr_db) for x in talks]
                yield f"{colour.capitalize()} noise, {snr_db} dB SNR, {trimming}", scenes
    turns = [line.split() for line in (SPEECH / "meetings" / "reference.rttm").read_text().splitlines()]
    meetings = []
    for path in audio.audio_files(SPEECH / "meetings"):
        samples = audio.read(path)
        truth = np.zeros(len(samples) // TICK, np.bool_)
        for start, length in (
            np.array(turn[3:5], float) * TICKS_PER_SECOND for turn in turns if turn[1] == path.stem
        ):
            truth[round(start) : round(start + length)] = True
        meetings.append((samples, truth))
    yield "Meetings", meetings


def kept_and_dropped(vad: Vad, scenes: Sequence[Marked]) -> str:
    found = np.concatenate([vad.detect(samples) for samples, _ in scenes])
    truth = np.concatenate([truth for _, truth in scenes])
    return f"{100 * found[truth].mean():.1f} / {100 * (~found[~truth]).mean():.1f}"


def rejected(found: Samples) -> str:
    return f"{100 * np.mean(found < NEEDED):.1f} / {100 * np.mean(found == 0):.1f}"


def cost(vad: Vad, clip: Samples) -> str:
    """The median milliseconds of processor time for a second of audio."""
    times = []
    for _ in range(200):
        start = time.process_time()
        vad.detect(clip)
        times.append(time.process_time() - start)
    return f"{1000 * np.median(times) * SAMPLE_RATE / len(clip):.2f}"


def cross_validate() -> None:
    """Train four small gates, each deaf to some kinds of noise and to a quarter of the other kinds' sources."""
    clips = {path: audio.read(path) for path in audio.audio_files(SPEECH / "noise")}
    kinds = sorted({path.parent.name for path in clips})
    # Clips named like 1-30226-A and 1-30226-B were cut from one recording.
    sources = sorted({(path.parent.name, path.stem.rsplit("-", 1)[0]) for path in clips})
    speech, impulses = audio.audio_files(SPEECH / "background"), augment.load_folder(SPEECH / "impulses")
    found: dict[str, list[float]] = {}
    for fold in range(FOLDS):
        held = {}
        for path in clips:
            if path.parent.name in kinds[fold::FOLDS]:
                held[path] = ["Unheard kinds", f"Unheard kind: {path.parent.name}"]
            elif (path.parent.name, path.stem.rsplit("-", 1)[0]) in sources[fold::FOLDS]:
                held[path] = ["Unheard clips"]
        rng, heard = np.random.default_rng(fold), [clips[path] for path in clips if path not in held]
        tapes = training.record_tapes(rng, speech[fold::FOLDS], heard, impulses, None)
        with tempfile.TemporaryDirectory() as folder:
            weights = Path(folder, "gate.safetensors")
            save_file(training.fit(rng, Mixer(rng, *tapes), training.STEPS // FOLDS, None), weights)
            gate = Gate(GateConfig(weights=weights))
        for path, names in held.items():
            once, looped = seconds_found(gate, [clips[path], np.resize(clips[path], 30 * SAMPLE_RATE)])
            for name in names:
                found.setdefault(name, []).append(once)
            found.setdefault(f"{names[0]}, looped to 30 s", []).append(looped)
    table("Recorded noise, retrained: % with too little / with none", [gate])
    for name, seconds in sorted(found.items()):
        row(f"{name} ({len(seconds)})", rejected(np.array(seconds, np.float32)))


def main() -> None:
    known = {kind.name: kind for kind in spkengine_vads()}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("vads", nargs="*", default=list(known), help=", ".join(known))
    parser.add_argument("--sounds", type=Path, help="a folder of sounds in which nobody speaks")
    parser.add_argument("--retrain", action="store_true", help="cross-validate the gate's training")
    parser.add_argument("--speed", action="store_true", help="measure nothing but the speed")
    args = parser.parse_args()
    if unknown := set(args.vads) - set(known):
        parser.error(f"there is no VAD named {', '.join(sorted(unknown))}")
    vads = [known[name]() for name in args.vads]

    table("Processor time: ms for a second of audio", vads)
    for seconds in (3, 30):
        clip = np.resize(audio.read(voices.passage_file("john")), seconds * SAMPLE_RATE)
        row(f"Clips of {seconds} s", *(cost(vad, clip) for vad in vads))
    if args.speed:
        return
    table("Speech: % of clips with too little", vads)
    for name, clips, needed in speech_sets():
        missed = (np.mean(seconds_found(vad, clips) < needed) for vad in vads)
        row(f"{name} ({len(clips)})", *(f"{100 * share:.1f}" for share in missed))
    table("Other sounds: % with too little / with none", vads)
    for name, clips in other_sets(args.sounds):
        row(f"{name} ({len(clips)})", *(rejected(seconds_found(vad, clips)) for vad in vads))
    table("% of speech kept / of pauses dropped", vads)
    for name, scenes in marked_sets():
        row(name, *(kept_and_dropped(vad, scenes) for vad in vads))
    if args.retrain:
        cross_validate()


if __name__ == "__main__":
    main()
