"""Whole jobs beside their peers, on the same real speech. `run.py` runs these."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from speech import CAMPPLUS, DATA, ENROLLED, dev, options_for
from stores import big_store, kept_store
from timing import Row, require, timed

from spkengine import Audio, Engine, kernels
from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.builtin.compact import Compact
from spkengine.plugin import unit

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

CLIP = 5 * SAMPLE_RATE
_scratch = tempfile.TemporaryDirectory()
_numbers = count()


def scratch(suffix: str = "") -> Path:
    return Path(_scratch.name, f"{next(_numbers)}{suffix}")


def people(count: int) -> dict[str, Samples]:
    return {name: sessions[0][:ENROLLED] for name, sessions in list(dev().items())[:count]}


def clips(names: list[str], count: int) -> list[tuple[str, Samples]]:
    """Five seconds each, from what the first sessions have left after enrolling, with the speakers in turn."""
    starts = [(name, start) for start in range(ENROLLED, 3 * ENROLLED, CLIP // 2) for name in names]
    found = [(name, dev()[name][0][start : start + CLIP]) for name, start in starts]
    return [(name, clip) for name, clip in found if len(clip) == CLIP][:count]


def sound(samples: Samples) -> Audio:
    return Audio(samples, SAMPLE_RATE)


def enrolled(backend: str, speech: dict[str, Samples]) -> Engine:
    engine = Engine.open(scratch(".db"), backend=backend, options=options_for(backend))
    for name, samples in speech.items():
        engine.enroll(name, sound(samples))
    return engine


def top1(answers: list[str | None], probes: list[tuple[str, Samples]]) -> float:
    return 100 * float(np.mean([answer == name for answer, (name, _) in zip(answers, probes, strict=True)]))


def _classic_features(samples: Samples) -> Samples:
    """15 MFCC and 23 LPC as librosa's users take them, without the quiet frames."""
    import librosa

    shaped = librosa.effects.preemphasis(samples, coef=0.95)
    framing: dict[str, Any] = {"n_fft": 512, "hop_length": 256, "window": "hamming", "center": False}
    mfcc = librosa.feature.mfcc(
        y=shaped, sr=SAMPLE_RATE, n_mfcc=16, n_mels=55, fmax=6_000, htk=True, **framing
    )
    frames = librosa.util.frame(shaped, frame_length=512, hop_length=256, axis=0)
    energy = np.square(librosa.util.frame(samples, frame_length=512, hop_length=256, axis=0)).mean(axis=1)
    loud = energy > 0.01 * energy.mean()
    lpc = librosa.lpc(frames[loud] * np.hamming(512).astype(np.float32), order=23)
    return np.hstack([mfcc[1:].T[loud], lpc[:, 1:]])


def classic() -> Iterator[tuple[str, Row]]:
    from sklearn.mixture import GaussianMixture

    speech = people(80)
    probes = clips(list(speech), 400)
    _classic_features(probes[0][1])  # Numba compiles on first use.

    def fit() -> list[GaussianMixture]:
        mixture = partial(GaussianMixture, 32, covariance_type="diag", reg_covar=1e-3, random_state=0)
        return [mixture().fit(_classic_features(samples)) for samples in speech.values()]

    def name_all() -> list[str | None]:
        features = [_classic_features(samples) for _, samples in probes]
        frames, starts = np.vstack(features), np.cumsum([0, *map(len, features)])[:-1]
        scores = [np.add.reduceat(mixture.score_samples(frames), starts) for mixture in mixtures]
        return [list(speech)[best] for best in np.argmax(scores, axis=0)]

    engine, our_enrolment = timed(lambda: enrolled("classic", speech))
    mixtures, their_enrolment = timed(fit)
    found, ours = timed(lambda: engine.identify_many([sound(clip) for _, clip in probes], closed_set=True))
    named, theirs = timed(name_all)
    right, peers = top1([who.name for who in found], probes), top1(named, probes)
    quality = require(right > peers - 1, f"top-1 {right:.1f} against {peers:.1f} %")
    yield "Enrol 80 people, `classic`", Row("librosa + scikit-learn", our_enrolment, their_enrolment, quality)
    yield f"Identify {len(probes)} clips, `classic`", Row("librosa + scikit-learn", ours, theirs, quality)


def _each(call: Callable[[Samples], Any], probes: list[tuple[str, Samples]]) -> tuple[list[Any], float]:
    """The answers, and the mean of each clip's best time: a whole pass is seldom free of other tenants' load."""
    passes, end = [], time.perf_counter() + 6
    while len(passes) < 3 or time.perf_counter() < end:
        answers, seconds = zip(*(timed(partial(call, samples), 0) for _, samples in probes), strict=True)
        passes.append(seconds)
    return list(answers), float(np.min(passes, axis=0).mean())


def embedding() -> Iterator[tuple[str, Row]]:
    """Ours starts from samples, and the peer is handed its frames."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = kernels.threads()
    session = onnxruntime.InferenceSession(DATA / "network" / "compact.onnx", options)
    network, probes = Compact().network, clips(list(people(20)), 20)

    def frames(samples: Samples) -> Samples:
        shaping: dict[str, Any] = {"frame_ms": 25, "shift_ms": 10, "preemphasis": 0.97, "window": "povey"}
        bank: dict[str, Any] = {"filters": 80, "low_hz": 20, "high_hz": 7_600, "style": "kaldi"}
        energy = np.exp(kernels.fbank(1_000 * samples, SAMPLE_RATE, **shaping, **bank))
        logs = np.log(energy + 1e-4 * energy.mean())
        return (logs - logs.mean(axis=0))[None]

    mine, ours = _each(lambda clip: network(clip)[0, :-1], probes)
    given = [(name, frames(clip)) for name, clip in probes]
    peers, theirs = _each(lambda clip: session.run(None, {"frames": clip})[0][0], given)
    cosine = (unit(np.array(mine)) * unit(np.array(peers))).sum(axis=1).min()
    yield (
        "Embed 5 s, `compact`",
        Row("onnxruntime", ours, theirs, require(cosine > 0.9999, f"cosine {cosine:.5f}")),
    )


def _resemblyzer() -> Callable[[Samples], Any]:
    # The weights inside Resemblyzer's own package are in a format older than torch's safe loader reads.
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    with warnings.catch_warnings(action="ignore"):
        import torch
        from resemblyzer import VoiceEncoder, preprocess_wav

    torch.set_num_threads(kernels.threads())
    encoder = VoiceEncoder("cpu", verbose=False)
    return lambda samples: encoder.embed_utterance(preprocess_wav(samples))


def _sherpa() -> Callable[[Samples], Any]:
    import onnx
    import sherpa_onnx

    network, file = onnx.load(CAMPPLUS), scratch(".onnx")
    notes = {"framework": "3d-speaker", "language": "zh-en", "output_dim": "192", "sample_rate": "16000"}
    onnx.helper.set_model_props(
        network, notes | {"normalize_samples": "1", "feature_normalize_type": "global-mean"}
    )
    onnx.save(network, file)
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(file), num_threads=kernels.threads())
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(samples: Samples) -> Samples:
        stream = extractor.create_stream()
        stream.accept_waveform(SAMPLE_RATE, samples)
        stream.input_finished()
        return unit(np.array(extractor.compute(stream)))

    return embed


def identify() -> Iterator[tuple[str, Row]]:
    """Among 20 real people and 980 made-up ones. A peer's search is one product in NumPy."""
    speech = people(20)
    probes, peers = clips(list(speech), 40), {}
    for name, embed in (("Resemblyzer", _resemblyzer()), ("sherpa-onnx, CAM++", _sherpa())):
        real = np.array([embed(samples) for samples in speech.values()])
        gallery = np.vstack([real, unit(np.random.default_rng(0).normal(size=(980, real.shape[1])))])
        rows, seconds = _each(
            lambda clip, gallery=gallery, embed=embed: (gallery @ embed(clip)).argmax(), probes
        )
        peers[name] = top1([dict(enumerate(speech)).get(row) for row in rows], probes), seconds
    for backend, rivals in (("compact", list(peers)), ("neural", list(peers)[1:])):
        with Engine.open(big_store(scratch(".db"), 980, backend)) as engine:
            for name, samples in speech.items():
                engine.enroll(name, sound(samples))
            found, ours = _each(lambda clip, engine=engine: engine.identify(sound(clip)), probes)
        right = top1([who.candidates[0].name for who in found], probes)
        for name in rivals:
            peer, theirs = peers[name]
            quality = require(right >= peer - 2.5, f"top-1 {right:.0f} against {peer:.0f} %")
            yield f"Identify 5 s among 1,000, `{backend}`", Row(name, ours, theirs, quality)


def process() -> Iterator[tuple[str, Row]]:
    soundfile.write(clip := scratch(".wav"), clips(list(people(1)), 1)[0][1], SAMPLE_RATE)
    verify = ["-m", "spkengine", "verify", "speaker 00007", str(clip), "--store", str(kept_store(10_000))]
    imports = "import numpy, pydantic, pluggy, typer, av"
    empty = f"{imports}\ndef command(name: str = ''): pass\ntyper.run(command)"
    # The child reports its own peak, since the figure from wait4 starts at the size of its parent.
    peak = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    peak += "; import spkengine.__main__"

    def run(*arguments: str) -> str:
        return subprocess.run([sys.executable, *arguments], capture_output=True, text=True).stdout

    megabytes = int(run("-c", peak, *verify[2:]).partition("VmHWM:")[2].split()[0]) / 1_000
    said, ours = timed(lambda: run(*verify))
    quality = require(said.startswith(("ACCEPTED", "REJECTED")), f"{megabytes:.0f} MB")
    for peer, code in (("Only its imports", imports), ("Those and an empty Typer command", empty)):
        yield (
            "`spkengine verify`, 10,000 people",
            Row(peer, ours, timed(partial(run, "-c", code))[1], quality),
        )
