"""Freeze a release: stores that it wrote, its answers about them, its docs' examples and the plugins that it starts.

    PYTHONPATH=RELEASE/python:RELEASE/plugins/spkengine-neural/src python scripts/make_fixtures.py RELEASE FOLDER

RELEASE is a built checkout of the released commit. Run it once for each release: FOLDER, such as
tests/fixtures/release-1, is never written again. The `neural` store needs the test network in ../shared.
"""

import argparse
import io
import json
import lzma
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import safetensors.numpy
from PIL import Image

import spkengine
import spkengine_neural
from spkengine import Audio, Engine

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from release.probes import BRIEF, CALLER, CORI, JOHN, NETWORK, as_caller, ask
from release_stores import sha256, shipped_model, write_arrays
from voices import RATE, SAMPLES, another_voice, encoded, passage

PLUGINS = {"backend": "gauss", "feature": "mel-slopes", "vad": "loud"}
LEAST_MARGIN = 0.1
"""Between a score and its threshold, so that another processor's rounding changes no decision."""


def enrol_two(engine, last_clip):
    engine.enroll(JOHN, passage("john", 0, 6))
    engine.enroll(JOHN, last_clip)
    engine.enroll(CORI, passage("cori", 0, 9))


def enrol_all(engine, last_clip):
    """As in a store that has been used: somebody has been removed, and somebody renamed."""
    engine.enroll("Gone", another_voice(passage("john", 10, 14), 0.8))
    enrol_two(engine, last_clip)
    engine.enroll("On the telephone", as_caller(passage("cori", 9, 16)))
    engine.enroll(BRIEF, another_voice(passage("john", 14, 16.5), 0.82))
    engine.rename("On the telephone", CALLER)
    engine.remove("Gone")
    Image.radial_gradient("L").resize((16, 16)).save(avatar := io.BytesIO(), "PNG")
    engine.set_profile(JOHN, age=40, sex="male", avatar=avatar.getvalue())
    engine.set_profile(CORI, sex="féminin")
    engine.input_device = "Mikrofon Büro: USB Audio (hw:1,0)"


def rumble():
    white = np.random.default_rng(0).normal(0, 0.01, RATE)
    return Audio(np.convolve(white, 0.9 ** np.arange(64), "same"), RATE)


def default(path, last_clip, **settings):
    with Engine.open(path, **settings) as engine:
        engine.set_noise(rumble())
        enrol_all(engine, last_clip)


def no_speech(path, last_clip):
    default(path, last_clip, keep_speech=False)


def denoised(path, last_clip):
    default(path, last_clip, keep_speech=False, vad="ltsd", denoise=True)


def vq(path, last_clip):
    default(path, last_clip, backend="vq")


def calibrated(path, last_clip):
    with tempfile.TemporaryDirectory() as people, Engine.open(path) as engine:
        for name, speed in product(("john", "cori"), (1, 0.78, 0.88, 1.15, 1.3)):
            (folder := Path(people, f"{name} at {speed}")).mkdir()
            (folder / "passage.wav").write_bytes(encoded(another_voice(passage(name), speed)))
        enrol_two(engine, last_clip)
        engine.calibrate(people)
        # Much slower voices are narrowband, and would leave the wide band with the shipped calibration.
        assert all(band["speakers"] >= 8 for band in engine.model.card["calibration"].values())


def neural(path, last_clip):
    # A store remembers the model_file that it was made with, but not one that it is only opened with.
    Engine.open(path, backend="neural", keep_speech=False).close()
    with Engine.open(path, options={"model_file": NETWORK}) as engine:
        enrol_two(engine, last_clip)


def questions(people, **usual):
    def question(call, clip, name=None, **choices):
        return {"call": call, **({"name": name} if name else {}), "clip": clip, "choices": choices}

    clips = ["john", "cori", "stranger", "john by telephone", *["caller"] * (CALLER in people)]
    yield from (question("verify", clip, name, **usual) for name in people if name != BRIEF for clip in clips)
    if BRIEF in people:
        yield question("verify", "john", BRIEF)
    yield question("verify", "john, too short", JOHN)
    yield question("verify", "john", JOHN, false_accept_rate=1e-3)
    yield question("verify", "john", JOHN, threshold=1)
    yield from (question("identify", clip, **usual) for clip in clips)
    yield question("identify", "cori", closed_set=True, top=1)
    yield question("identify", "john", among=[CORI])
    yield question("label", "conversation", **usual)


def answers(path, usual, **settings):
    def plain(result):
        return [plain(one) for one in result] if isinstance(result, list) else json.loads(result.to_json())

    with Engine.open(path, **settings) as engine:
        people = [one.name for one in engine.speakers()]
        found = {
            "backend": engine.backend,
            "speakers": plain(engine.speakers()),
            "avatars": {name: sha256(png) for name in people if (png := engine.avatar(name))},
            "has_noise": engine.has_noise,
            "input_device": engine.input_device,
            "verify": [],
            "identify": [],
            "label": [],
        }
        for question in questions(people, **usual):
            result = ask(engine, question)
            if question["call"] != "label" and None not in (result.score, result.threshold):
                assert abs(result.score - result.threshold) > LEAST_MARGIN, (path.name, question, result)
            found[question["call"]].append(question | {"result": plain(result)})
    return found


def strip(path, package, model):
    """Zero the arrays that the store has from a shipped model, and say how to put them back."""
    digest, shipped = sha256(path.read_bytes()), safetensors.numpy.load_file(shipped_model(package, model))
    with closing(sqlite3.connect(path)) as db:
        own = safetensors.numpy.load(db.execute("SELECT file FROM model").fetchone()[0])
    same = sorted(key for key in own if "/" in key and np.array_equal(own[key], shipped.get(key)))
    write_arrays(path, {key: bytes(own[key].nbytes) for key in same})
    return {"sha256": digest, "package": package, "model": model, "stripped": same}


def freeze_stores(out, release):
    out.mkdir()
    # Lossless, so that the tests can offer a store the very samples that it has enrolled.
    last_clip = out / "john-last-clip.flac"
    last_clip.write_bytes(encoded(passage("john", 6, 9), "FLAC"))
    models = {vq: ("spkengine", "vq.safetensors"), neural: ("spkengine_neural", "campplus.safetensors")}
    for make in (default, no_speech, calibrated, vq, denoised, neural):
        name = make.__name__.replace("_", "-")
        with tempfile.TemporaryDirectory() as scratch:
            make(path := Path(scratch, f"{name}.db"), last_clip)
            # Calibrated on voices so much alike, a store accepts hardly anybody at the default rate.
            usual = {"false_accept_rate": 0.2} if make is calibrated else {}
            found = answers(path, usual, options={"model_file": NETWORK} if make is neural else None)
            file = strip(path, *models.get(make, ("spkengine", "gmm-ubm.safetensors")))
            data = path.read_bytes()
        text = json.dumps({"file": file, "answers": found}, indent=1, ensure_ascii=False) + "\n"
        for place in (scratch, release, NETWORK.parent, out):
            assert str(place).encode() not in data + text.encode(), f"{name} holds the path {place}"
        (out / f"{name}.db.xz").write_bytes(lzma.compress(data, preset=9))
        (out / f"{name}.json").write_text(text, "utf-8")


def freeze_examples(out, release):
    """Every block of Python or TOML, and of shell that uses spkengine, numbered as on its page."""
    out.mkdir()
    pages = {"README": release / "README.md"}
    pages |= {page.stem: page for page in release.glob("docs/**/*.md")}
    pages |= {page.parent.name: page for page in release.glob("plugins/*/README.md")}
    suffixes = {"python": "py", "toml": "toml", "sh": "sh", "console": "console"}
    for name, page in pages.items():
        blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
        for number, (language, code) in enumerate(blocks, 1):
            if language in ("python", "toml") or re.search(r"(?m)^(\$ )?(spkengine|curl) ", code):
                (out / f"{name}-{number}.{suffixes[language]}").write_text(code, "utf-8")


def freeze_plugins(out):
    for kind, name in PLUGINS.items():
        command = [sys.executable, "-m", "spkengine", "new-plugin", name, "--kind", kind, "--in", out]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=lambda text: Path(text).resolve())
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    release, out = vars(parser.parse_args()).values()

    def git(*arguments):
        return subprocess.check_output(["git", "-C", release, *arguments], text=True).strip()

    for package in (spkengine, spkengine_neural):
        if not Path(package.__file__).resolve().is_relative_to(release):
            sys.exit(f"{package.__name__} is imported from {package.__file__}, not from the release")
    if git("status", "--porcelain"):
        sys.exit(f"{release} has changes that are not committed")
    if out.exists():
        sys.exit(f"{out} exists, and what a release wrote is never written again")

    out.mkdir(parents=True)
    freeze_stores(out / "stores", release)
    freeze_examples(out / "examples", release)
    freeze_plugins(out / "plugins")
    (out / "conftest.py").write_text(
        'collect_ignore = ["plugins"]  # tests/release installs them, and runs their tests.\n'
    )
    clips = [SAMPLES / "conversation.opus", *sorted(SAMPLES.glob("probes/*.opus"))]
    about = {
        "commit": git("rev-parse", "HEAD"),
        "version": spkengine.__version__,
        "samples": {path.relative_to(SAMPLES).as_posix(): sha256(path.read_bytes()) for path in clips},
    }
    (out / "release.json").write_text(json.dumps(about, indent=1) + "\n")


if __name__ == "__main__":
    main()
