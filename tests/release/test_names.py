"""Every name that the first release's docs show, outside their examples, still exists and is accepted.

Add nothing here for a later release, and take nothing away.
"""

import asyncio
import inspect
import io
import json
import os
import subprocess
import sys
import threading
from functools import reduce

import numpy as np
import pytest
from PIL import Image
from starlette.testclient import TestClient

import spkengine
from spkengine import Audio, Config, Engine, errors, jobs, kernels, plugin, reports
from spkengine.conformance import check
from spkengine.server import Limits, Tokens, create_app
from spkengine.tui import SpkEngineApp
from voices import RATE, SAMPLES, another_voice, encoded, noise, passage, probe, probe_file, silence

JUDGEMENT = {"decision", "score", "threshold", "false_accept_rate", "reason", "speech_seconds"}
FIELDS = {
    "Enrollment": {
        "speech_seconds",
        "added_seconds",
        "ready",
        "fraction",
        "warnings",
        "sounds_like",
        "error",
    },
    "Verification": JUDGEMENT | {"accepted"},
    "Identification": JUDGEMENT | {"name", "candidates", "margin", "source", "error"},
    "Speaker": {"name", "speech_seconds", "age", "sex"},
    "Turn": {"start", "end", "name", "score"},
}


def assert_is(result, kind):
    assert isinstance(result, getattr(spkengine, kind))
    assert [key for key in FIELDS[kind] if not hasattr(result, key)] == []
    assert json.loads(result.to_json()).keys() >= FIELDS[kind]
    with pytest.raises((AttributeError, TypeError, ValueError)):  # It is frozen.
        result.name = "another"


def in_stereo(right):
    """Somebody on channel 1, and nobody on channel 0."""
    return Audio(np.column_stack([np.zeros(len(right.samples), np.float32), right.samples]), RATE)


# Python


def test_enrolling(empty, tmp_path):
    assert_is(empty.enroll(name="john", audio=[passage("john", 0, 5), passage("john", 5, 10)]), "Enrollment")
    with pytest.raises(errors.NoSpeechError):
        empty.enroll("john", silence(2))
    with pytest.raises(errors.WrongSpeakerError):
        empty.enroll("john", probe("cori"))
    assert empty.enroll("john", probe("cori"), force=True).clips == 3
    assert empty.enroll("john", in_stereo(passage("john", 0, 8)), afresh=True, channel=1).clips == 1
    assert empty.enroll("twin", probe("john")).sounds_like == "john"

    (tmp_path / "people" / "mute").mkdir(parents=True)
    (tmp_path / "people" / "mute" / "clip.wav").write_bytes(encoded(silence(1)))
    (mute,) = empty.enroll_folders(folder=tmp_path / "people", channel=0, progress=lambda *_: None)
    assert mute.error


def test_each_kind_of_audio(engine):
    file, samples = probe_file("john"), probe("john").samples.clip(-1, 1)
    kinds = [file, str(file), file.read_bytes(), io.BytesIO(file.read_bytes())]
    kinds += [Audio(samples=(samples * 32_767).astype(np.int16), sample_rate=RATE)]
    kinds += [Audio((samples.T * 2**30).astype(np.int32), RATE)]
    assert [engine.identify(one).name for one in kinds] == ["john"] * 6
    with pytest.raises(spkengine.SpkEngineError):
        engine.identify(samples)


def test_deciding(engine, tmp_path):
    john = in_stereo(probe("john"))
    assert_is(
        claim := engine.verify(name="john", audio=john, false_accept_rate=0.02, channel=1), "Verification"
    )
    assert (bool(claim), claim.decision, claim.false_accept_rate) == (True, "accept", 0.02)
    assert engine.verify("john", john, threshold=99).decision == "reject"
    assert engine.verify("john", john, channel=0).decision == "inconclusive"
    with pytest.raises(errors.UnknownSpeakerError):
        engine.verify("nobody", john)

    assert_is(who := engine.identify(audio=john, top=1, among=None, channel=1), "Identification")
    assert (who.decision, [(one.name, one.score) for one in who.candidates]) == (
        "identified",
        [("john", who.score)],
    )
    assert engine.identify(john, channel=0).decision == "inconclusive"

    def listen(**choices):
        conversation = engine.listen(**choices)
        return [*conversation.feed(john), *conversation.finish()]

    calls = {
        "identify": lambda **choices: [engine.identify(john, **choices)],
        "identify_many": lambda **choices: engine.identify_many([john], **choices),
        "identify_each": lambda **choices: engine.identify_each([john], **choices),
        "label": lambda **choices: engine.label(john, **choices),
        "listen": listen,
    }
    for call, results in calls.items():
        for choices, name in [
            ({"false_accept_rate": 0.02, "channel": 1}, "john"),
            ({"threshold": 99}, None),
            ({"among": ["cori"], "closed_set": True}, "cori"),
        ]:
            assert {one.name for one in results(**choices)} == {name}, (call, choices)

    files, out = [probe_file("john"), tmp_path / "missing.wav"], tmp_path / "results.jsonl"
    first, missing = engine.identify_many(files, top=1, out=out, client=None)
    assert (first.source, first.error, bool(missing.error)) == (str(files[0]), None, True)
    assert list(engine.identify_each(files, top=1, out=out, resume=True, client=None)) == [first, missing]


def test_turns_and_reports(engine):
    turns = engine.label(probe("john"))
    assert_is(turns[0], "Turn")
    assert reports.talk_time(turns) == {
        "john": pytest.approx(sum(turn.end - turn.start for turn in turns), abs=0.02)
    }
    assert all("john" in reports.render_turns(turns, format) for format in ("json", "rttm", "csv", "vtt"))


def test_managing_a_store(engine, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "face.png")
    engine.set_profile(name="john", age=40, sex="male", avatar=tmp_path / "face.png")
    engine.set_profile("john", sex=None)
    assert_is(john := engine.speaker(name="john"), "Speaker")
    assert (john.age, john.sex, engine.avatar(name="john")[1:4]) == (40, None, b"PNG")

    engine.backup(path=tmp_path / "backup.db")
    engine.rename(name="john", new_name="jack")
    engine.remove(name="cori")
    assert [one.name for one in engine.speakers()] == ["jack"]
    engine.restore(path=tmp_path / "backup.db")
    assert [one.name for one in engine.speakers()] == ["cori", "john"]

    engine.set_noise(audio=noise(1), channel=0)
    assert engine.inspect(audio=probe("john"), channel=0).speech.mean() > 0.5
    meter = engine.speech_meter()
    meter.feed(probe("john"))
    assert meter.speech_seconds > 3

    model, steps = engine.model, []
    engine.rebuild(
        backend="vq", options={"centroids": 8}, vad="energy", progress=lambda *step: steps.append(step)
    )
    assert (engine.backend, steps[-1][1:]) == ("vq", (2, 2))
    engine.use_model(model=model)
    assert engine.verify("john", probe("john"))
    with pytest.raises(errors.CalibrationError):  # Of two people.
        engine.calibrate(folder=None, progress=lambda *_: None)


def test_stopping(empty):
    (stop := threading.Event()).set()
    with pytest.raises(jobs.Cancelled), jobs.cancellable(stop):
        empty.enroll("john", passage("john"))
    assert empty.speakers() == []


def test_errors():
    names = "NoSpeechError", "WrongSpeakerError", "UnknownSpeakerError", "PluginError", "ClusterError"
    assert all(issubclass(getattr(errors, name), errors.SpkEngineError) for name in names)
    assert issubclass(errors.ArgumentError, spkengine.SpkEngineError)


def test_evaluating():
    (result,) = spkengine.evaluate(corpus=SAMPLES / "enroll", backends=["vq"])
    assert (result.backend, result.sessions, result.top1.value, result.eer.value) == ("vq", "same", 1, 0)
    assert result.min_dcf.low <= result.min_dcf.high


def test_a_kaldi_trial_list(cli, tmp_path):
    names = "john", "cori"
    for name in names:
        (tmp_path / f"{name}-1.wav").write_bytes(encoded(passage(name, 0, 7)))
        (tmp_path / f"{name}-2.wav").write_bytes(encoded(probe(name)))
    (tmp_path / "wav.scp").write_text(
        "".join(f"{name}{n} {name}-{n}.wav\n" for name in names for n in (1, 2))
    )
    (tmp_path / "spk2utt").write_text("john john1\ncori cori1\n")
    (tmp_path / "trials").write_text("john john2 target\ncori cori2 target\njohn cori2 nontarget\n")
    (result,) = cli("evaluate", tmp_path / "trials", "--json").json
    assert (result["target_trials"], result["impostor_trials"], result["eer"]["value"]) == (2, 1, 0)


# Settings

SETTINGS = {
    "false_accept_rate": 0.02,
    "label_false_accept_rate": 0.2,
    "min_probe_seconds": 0.5,
    "min_enrolled_seconds": 2,
    "keep_speech": False,
    "backend": "vq",
    "options": {"centroids": 8},
    "features": ["mfcc", "lpc"],
    "frame_ms": 25,
    "shift_ms": 10,
    "narrow_hz": [300, 3_400],
    "vad": "energy",
    "gate": False,
    "denoise": True,
}


@pytest.mark.parametrize("given_as", ["keywords", "Config", "file"])
def test_settings(given_as, tmp_path):
    file = tmp_path / "settings.toml"
    lines = [f"{key} = {json.dumps(value)}" for key, value in SETTINGS.items() if key != "options"]
    file.write_text("\n".join([*lines, "[options]", "centroids = 8"]))
    given = {"keywords": SETTINGS, "Config": {"config": Config(**SETTINGS)}, "file": {"config": file}}[
        given_as
    ]
    with Engine.open(tmp_path / "new.db", **given) as engine:
        assert engine.enroll("john", probe("john", 0, 3)).ready
        assert engine.verify("john", probe("john", 1, 1.9), threshold=-1e6)
    with pytest.raises(spkengine.SpkEngineError):
        Engine.open(tmp_path / "new.db", **SETTINGS | {"shift_ms": 16})


def test_a_model_is_found_beside_the_file_of_settings_that_the_environment_names(cli, tmp_path, monkeypatch):
    with Engine.open(tmp_path / "vq.db", backend="vq") as engine:
        engine.model.save(tmp_path / "mine.safetensors")
    (tmp_path / "settings.toml").write_text('model = "mine.safetensors"')
    monkeypatch.setenv("SPKENGINE_CONFIG", str(tmp_path / "settings.toml"))
    assert cli("enroll", "john", probe_file("john")).code == 0
    with Engine.open(os.environ["SPKENGINE_STORE"], create=False) as engine:
        assert engine.backend == "vq"


ANY_FEATURE = {"preemphasis": 0.95, "window": "hamming", "deltas": 0, "delta_width": 2}
MEL = {"filters": 55, "low_hz": 0, "high_hz": 6_000}
DEFAULTS = {
    "feature mfcc": ANY_FEATURE | MEL | {"cepstra": 15, "with_c0": False},
    "feature fbank": ANY_FEATURE | MEL | {"style": "htk"},
    "feature lpc": ANY_FEATURE | {"order": 23, "high_hz": 7_000},
    "feature lpcc": ANY_FEATURE | {"order": 23, "high_hz": 7_000, "cepstra": 15},
    "vad gate": {"open_at": 0.75, "close_at": 0.25, "weights": None},
    "vad ltsd": {"margin_db": 0.7, "order": 5, "quietest": 0.1},
    "vad energy": {"ratio": 0.01, "hangover_ms": 0},
    "backend vq": {"centroids": 64, "epsilon": 0.01},
    "backend gmm": {"components": 32, "init": "k-means++", "iterations": 5},
    "backend gmm-ubm": {
        "components": 80,
        "dimensions": 3_200,
        "nuisance_rank": 160,
        "relevance": 1,
        "mean_removal": 0.6,
    },
    "backend jfa": {"components": 128, "speaker_rank": 40, "channel_rank": 20, "iterations": 5},
    "backend crbm": {"hidden": 32, "noise": 0.5, "steps": 150},
    "backend neural": {"preset": "campplus", "model_file": None},
}


def test_plugins_have_their_options_and_defaults(cli):
    listed = {
        f"{one['kind']} {one['name']}": {option["name"]: option["default"] for option in one["options"]}
        for one in cli("plugins", "--json").json
    }
    assert {name: {key: listed[name][key] for key in keys} for name, keys in DEFAULTS.items()} == DEFAULTS


@pytest.mark.parametrize(
    "settings",
    [
        {"backend": "gmm", "options": {"init": "k-means||"}},
        {"backend": "gmm-ubm", "options": {"scoring": "llr", "components": 64, "relevance": 16}},
        {"backend": "neural", "options": {"preset": "wespeaker"}},
        {"backend": "vq", "features": [{"name": "fbank", "style": "kaldi", "window": "povey", "deltas": 2}]},
        {"backend": "vq", "features": [{"name": "mfcc", "window": "hann", "with_c0": True, "deltas": 1}]},
        {"backend": "vq", "vad": {"name": "ltsd", "order": 7}},
    ],
    ids=["init", "llr", "wespeaker", "fbank", "mfcc", "ltsd"],
)
def test_other_values_of_options(settings, tmp_path):
    with Engine.open(tmp_path / "new.db", **settings) as engine:
        assert engine.backend == settings["backend"]


# The command line

CHOOSING = "--config x --backend x -o x --option x --feature x --vad x"
COMMANDS = {
    "enroll": f"--json --store x --force --folders x --no-keep-speech --model x --denoise {CHOOSING}",
    "verify": "--json --store x --config x --threshold 1 --false-accept-rate 0.1",
    "identify": "--json --store x --config x --top 1 --among x --closed-set --out x --resume --scheduler x",
    "label": "--json --store x --config x --format json --out x",
    "listen": "--json --store x --config x --format json --device x --rate 8000",
    "speakers": "--json --store x",
    "rename": "--json --store x",
    "remove": "--json --store x",
    "rebuild": f"--json --store x --model x --denoise {CHOOSING}",
    "backup": "--json --store x",
    "restore": "--json --store x",
    "noise": "--store x",
    "train": "--json --out x --noise x --impulses x --copies 1 --cohort-size 1 --calibration-speakers 1 "
    f"--scheduler x --scratch x --denoise {CHOOSING}",
    "calibrate": f"--json --store x --out x --model x --denoise {CHOOSING}",
    "train-gate": "--json --noise x --impulses x --out x",
    "evaluate": "--json --store x --model x --root x --plots x --enroll-seconds 1 --probe-seconds 1 "
    f"--false-accept-rate 0.1 {CHOOSING}",
    "plugins": "--json",
    "new-plugin": "--json --kind vad",
    "tui": "--store x --config x",
    "demo": "--json --text",
    "serve": "--store x --config x --port 1 --host x --tls-cert x --tls-key x --false-accept-rate 0.1 "
    "--attempts 1 --max-megabytes 1 --max-seconds 1 --processes 0 --access-log",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_take_their_options(command, cli):
    """With --help nothing is run, but what is not understood is still refused."""
    options = COMMANDS[command].split()
    assert cli(command, "--help").code == 0
    # Judged by what is printed, since from `verify` with arguments a 0 would mean accept.
    understood, refused = cli(command, *options, "--help"), cli(command, *options, "--misspelt", "--help")
    assert ("Usage" in understood.out, understood.err) == (True, "")
    assert (refused.code, refused.out, "misspelt" in refused.err) == (2, "", True)


def test_commands_take_their_arguments_and_print_the_python_fields(cli, store, tmp_path, monkeypatch):
    def printed(*arguments):
        done = cli(*arguments, "--json")
        assert done.code == 0, done
        return done.json

    monkeypatch.setenv("SPKENGINE_STORE", str(store))
    john, backup, room = probe_file("john"), tmp_path / "backup.db", tmp_path / "room.wav"
    for kind, arguments in {
        "Enrollment": ["enroll", "ada", probe_file("stranger")],
        "Verification": ["verify", "john", john],
        "Identification": ["identify", john, probe_file("cori")],
        "Turn": ["label", john],
        "Speaker": ["speakers"],
    }.items():
        assert printed(*arguments)[0].keys() >= FIELDS[kind]
    for format in ("json", "rttm", "csv", "vtt"):
        assert "john" in cli("label", john, "--format", format).out
    room.write_bytes(encoded(noise(1)))
    assert cli("noise", room).code == 0
    printed("rename", "john", "jack")
    printed("remove", "cori")
    printed("backup", backup)
    printed("restore", backup, "--store", tmp_path / "restored.db")
    assert [one["name"] for one in printed("speakers", "--store", tmp_path / "restored.db")] == [
        "ada",
        "jack",
    ]
    for kind in ("backend", "feature", "vad"):
        monkeypatch.chdir(tmp_path)
        printed("new-plugin", f"my-{kind}", "--kind", kind)
        assert (tmp_path / f"spkengine-my-{kind}" / "pyproject.toml").is_file()


# The service


@pytest.fixture
def client(engine):
    """The application, called in this process."""
    app = create_app(engine, Tokens("full", ["door"]), Limits(max_megabytes=1, max_seconds=30, attempts=1))
    with TestClient(app, headers={"Authorization": "Bearer full"}) as client:
        yield client


def test_calls_take_their_queries(client):
    def post(path, sound):
        answer = client.post(path, content=encoded(in_stereo(sound)))
        assert answer.status_code == 200, answer.text
        return answer.json()

    john = probe("john")
    enrolment = post("/enroll?name=ada&force=true&afresh=true&channel=1", probe("stranger"))
    assert enrolment.keys() >= FIELDS["Enrollment"]
    assert post("/verify?name=john&false_accept_rate=0.02&channel=1", john).keys() >= FIELDS["Verification"]
    assert post("/verify?name=john&threshold=99", john)["accepted"] is False
    for query, name in {
        "false_accept_rate=0.02&among=john&among=cori&channel=1": "john",
        "threshold=99": None,
        "among=cori&closed_set=true": "cori",
    }.items():
        who, turns = post(f"/identify?top=1&{query}", john), post(f"/label?{query}", john)
        assert who.keys() >= FIELDS["Identification"]
        assert turns[0].keys() >= FIELDS["Turn"]
        assert {who["name"], *(turn["name"] for turn in turns)} == {name}
    assert client.get("/speakers").json()[0].keys() >= FIELDS["Speaker"]
    assert client.delete("/speakers?name=ada").json()["name"] == "ada"
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/docs").status_code == 200
    assert "/verify" in client.get("/openapi.json").json()["paths"]


def test_refusals_have_their_statuses(client):
    john, cori = probe_file("john").read_bytes(), probe_file("cori").read_bytes()
    door, wrong = {"Authorization": "Bearer door"}, {"Authorization": "Bearer wrong"}
    claim = client.post("/verify?name=john", content=cori, headers=door).json()
    assert [claim[key] for key in ("decision", "score", "threshold", "false_accept_rate")] == [
        "reject",
        *[None] * 3,
    ]
    refusals = [
        (401, client.get("/speakers", headers=wrong)),
        (403, client.get("/speakers", headers=door)),
        (404, client.post("/verify?name=nobody", content=john)),
        (409, client.post("/enroll?name=john", content=cori)),
        (413, client.post("/identify", content=bytes(2_000_000))),
        (422, client.post("/identify?misspelt=1", content=john)),
        (429, client.post("/verify?name=john", content=john, headers=door)),
    ]
    assert [answer.status_code for _, answer in refusals] == [status for status, _ in refusals]
    assert all(answer.json()["error"] for _, answer in refusals)
    assert int(refusals[-1][1].headers["Retry-After"]) > 0


@pytest.mark.parametrize("query", ["false_accept_rate=0.1", "threshold=1", "among=john&closed_set=true"])
def test_live_labelling_from_a_browser(query, client):
    del client.headers["Authorization"]
    with client.websocket_connect(f"/listen?rate=16000&{query}", ["bearer", "full"]) as socket:
        socket.send_bytes((probe("john", 0, 3).samples.clip(-1, 1) * 32_767).astype("<i2").tobytes())
        socket.send_text("end")
        while not (update := socket.receive_json())["finished"]:
            assert update.keys() >= {"seconds", "ended", "current"}
    assert (update["seconds"], update["ended"][-1]["name"]) == (pytest.approx(3, abs=0.1), "john")


def test_tokens_come_from_the_environment(cli, tmp_path, monkeypatch):
    """The server sees that one is given twice. Were it not to, the missing certificate would stop it."""
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # The command sets it, which must not outlast the test.
    monkeypatch.setenv("SPKENGINE_TOKEN", "same")
    monkeypatch.setenv("SPKENGINE_VERIFY_TOKEN", "other,same")
    refused = cli("serve", "--port", 0, "--processes", 0, "--tls-cert", tmp_path / "missing.pem")
    assert (refused.code, "twice" in refused.err) == (2, True)


# Plugins


class Everything(plugin.Backend):
    """Has every optional member. Each hands on a shape that only the next one understands."""

    name = "everything"
    version = "1"
    front_end = plugin.FrontEnd(features=(plugin.Choice.of("mfcc", cepstra=20),))
    forkable = True
    needs_training = True
    frame_mean = True
    models = ()

    class Config(plugin.Options):
        place: str = "here"

    @classmethod
    def variant(cls, options):
        return cls

    def identity(self):
        return {}

    def train(self, speakers):
        def spreads(batch):
            return [np.concatenate(speaker.sessions[0]).std(axis=0) for speaker in batch]

        return {"spread": np.concatenate(list(plugin.map_batches(spreads, speakers))).mean(axis=0)}

    def load(self, shared):
        self.spread = shared["spread"]

    def enroll(self, utterances):
        return {"mean": np.concatenate(utterances).mean(axis=0) / self.spread}

    def merge(self, voiceprints, seconds):
        return {"mean": np.average([one["mean"] for one in voiceprints], axis=0, weights=seconds)}

    def pack(self, voiceprints):
        return {"packed": np.array([one["mean"] for one in voiceprints])}

    def prepare(self, probes):
        return {"prepared": np.array(list(plugin.parallel(lambda one: self.enroll([one])["mean"], probes)))}

    def prepare_windows(self, frames, spans):
        return self.prepare([frames[start:stop] for start, stop in spans])

    def prepare_voiceprints(self, voiceprints):
        return {"prepared": self.pack(voiceprints)["packed"]}

    def score(self, probes, gallery):
        return probes["prepared"] @ gallery["packed"].T - (gallery["packed"] ** 2).sum(axis=1) / 2


def test_a_backend_with_every_optional_member_trains_and_decides(tmp_path):
    for name in ("john", "cori"):
        for speed in (0.8, 0.87, 0.94, 1, 1.07, 1.14, 1.22, 1.3):
            (folder := tmp_path / "people" / f"{name}{speed}").mkdir(parents=True)
            (folder / "clip.wav").write_bytes(encoded(another_voice(passage(name, 0, 10 * speed), speed)))
    chosen = {"backend": "everything", "plugins": [Everything]}
    model = spkengine.train(tmp_path / "people", copies=0, client=None, progress=lambda *_: None, **chosen)
    model.save(tmp_path / "model.safetensors")
    with Engine.open(
        tmp_path / "new.db", model=tmp_path / "model.safetensors", keep_speech=False, **chosen
    ) as engine:
        engine.enroll("john", passage("john", 0, 6))
        engine.enroll("cori", passage("cori", 0, 6))
        assert engine.enroll("john", passage("john", 6, 12), force=True).clips == 2
    # Its identity has no options, so another value of one is the same backend.
    with Engine.open(tmp_path / "new.db", options={"place": "there"}, **chosen) as engine:
        assert engine.identify(probe("cori"), closed_set=True).name == "cori"
        assert {turn.name for turn in engine.label(probe("john"), closed_set=True)} == {"john"}


def test_a_vector_backend_needs_only_embed(tmp_path):
    class Mean(plugin.VectorBackend):
        name = "mean"

        class Config(plugin.Options):
            skip: int

        def embed(self, utterances):
            return np.concatenate(utterances).mean(axis=0)[self.config.skip :]

    check(Mean, skip=1)
    with Engine.open(tmp_path / "new.db", backend="mean", options={"skip": 1}, plugins=[Mean]) as engine:
        engine.enroll_folders(SAMPLES / "enroll")
        assert engine.identify(probe("john"), closed_set=True).name == "john"


def test_a_vad_hears_the_room(tmp_path):
    heard = []

    class Attentive(plugin.Vad):
        name = "attentive"

        def hear_noise(self, samples):
            heard.append(len(samples))

        def detect(self, samples):
            return np.ones(len(samples) // 160, bool)

    with Engine.open(tmp_path / "new.db", backend="vq", vad="attentive", plugins=[Attentive]) as engine:
        engine.set_noise(noise(1))
        engine.enroll("john", probe("john"))
    assert set(heard) == {RATE}


# Kernels

FRAMING = "frame_ms=32, shift_ms=16"
WINDOWED = f"samples, sample_rate, *, {FRAMING}, preemphasis=0.95, window='hamming'"
SPECTRAL = "frame_ms=46, shift_ms=23"
STARTED = "iterations=100, init='k-means++', seed=0"
KERNELS = {
    "spectrogram": WINDOWED,
    "fbank": f"{WINDOWED}, filters=55, low_hz=0, high_hz=6000, style='htk'",
    "mfcc": f"{WINDOWED}, filters=55, low_hz=0, high_hz=6000, cepstra=15, with_c0=False",
    "lpc": f"{WINDOWED}, order=23",
    "lpcc": f"{WINDOWED}, order=23, cepstra=15",
    "frame_energy": f"samples, sample_rate, *, {FRAMING}",
    "frame_samples": f"sample_rate, *, {FRAMING}",
    "frame_count": f"n_samples, sample_rate, *, {FRAMING}",
    "deltas": "frames, *, width=2",
    "remove_local_mean": "frames, *, width, shares",
    "noise_spectrum": f"samples, sample_rate, *, quietest=1.0, {SPECTRAL}",
    "ltsd": f"samples, sample_rate, noise, *, order=5, {SPECTRAL}",
    "denoise": f"samples, sample_rate, noise, *, amount=0.8, {SPECTRAL}",
    "kmeans": f"frames, clusters, *, {STARTED}, tolerance=1e-4",
    "lbg": "frames, clusters, *, epsilon=0.01, iterations=20, tolerance=1e-3",
    "fit_gmm": f"frames, components, *, {STARTED}, tolerance=1e-3, variance_floor=1e-3",
    "Gmm": "weights, means, variances",
    "Gmm.log_likelihood": "self, frames",
    "Gmm.stats": "self, frames, *, second_order=False",
    "Gmm.segment_stats": "self, frames, boundaries",
    "Gmm.updated": "self, stats, *, variance_floor=1e-3",
    "Gmm.adapted": "self, stats, *, relevance=16",
    "GmmGallery": "gmms",
    "GmmGallery.score": "self, frames",
    "GmmGallery.log_likelihood": "self, frames",
    "CodebookGallery": "codebooks",
    "CodebookGallery.score": "self, frames",
    "quantize": "vectors",
    "VectorGallery.score": "self, probes",
    "Dense": "weights, bias",
    "Dense.__call__": "self, rows, *, relu=False",
    "DenseStack": "weights",
    "DenseStack.__call__": "self, rows",
    "TimeDelayNetwork": "layers, taps",
    "TimeDelayNetwork.__call__": "self, bands",
    "time_delay_inputs": "bands",
    "best_path": "scores, *, switch_cost",
    "peak_and_mean": "samples",
    "running_max": "values, early, late",
    "top_moments": "scores, count",
    "threads": "",
    "set_threads": "count",
    "instruction_set": "",
    "instruction_sets": "",
    "set_instruction_set": "name",
    "peak_multiply_adds": "",
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernels_take_their_arguments_with_the_same_defaults(name):
    then = inspect.signature(eval(f"lambda {KERNELS[name]}: None")).parameters.values()
    now = inspect.signature(reduce(getattr, name.split("."), kernels))
    placed = {one.name: one.name for one in then if one.kind is not one.KEYWORD_ONLY}
    required = {
        one.name: one.name for one in then if one.kind is one.KEYWORD_ONLY and one.default is one.empty
    }
    defaults = {one.name: one.default for one in then if one.default is not one.empty}
    call = now.bind(*placed, **required)
    call.apply_defaults()
    assert call.arguments.items() >= (placed | required | defaults).items()
    now.bind(**placed, **required, **defaults)


def test_kernels_take_their_values_and_give_their_fields():
    samples = noise(1).samples.ravel()
    frames = kernels.mfcc(samples, RATE)
    for window in ("hann", "blackman", "povey"):
        assert kernels.fbank(samples, RATE, window=window, style="kaldi").shape == (len(frames), 55)
    starts = "k-means++", "k-means||", "random", frames[:2]
    for found in (kernels.lbg(frames, 2), *(kernels.kmeans(frames, 2, init=init) for init in starts)):
        assert (found.centroids.shape, found.iterations > 0, found.inertia > 0) == ((2, 15), True, True)
    gmm = kernels.fit_gmm(frames, 2, init=kernels.Gmm([0.5, 0.5], frames[:2], np.ones((2, 15))))
    stats = gmm.stats(frames, second_order=True)
    assert isinstance(stats, kernels.GmmStats)
    assert (stats.counts.shape, stats.first.shape, stats.second.shape) == ((2,), (2, 15), (2, 15))
    assert (stats.frames, stats.log_likelihood < 0) == (len(frames), True)
    for boundaries in ([0, 10, 30, 40], [[0, 10], [5, 30], [30, 40]]):
        assert [part.shape for part in gmm.segment_stats(frames, boundaries)] == [(3, 2), (3, 2, 15)]
    assert kernels.VectorGallery(*kernels.quantize(frames[:3])).score(frames[:2]).shape == (2, 3)
    with pytest.raises(errors.ArgumentError):
        kernels.mfcc(samples * np.nan, RATE)


def test_kernels_heed_the_environment():
    script = "from spkengine import kernels; print(kernels.threads(), kernels.instruction_set())"
    settings = os.environ | {"SPKENGINE_THREADS": "7", "SPKENGINE_SIMD": "scalar"}
    assert subprocess.check_output([sys.executable, "-c", script], env=settings).split() == [b"7", b"scalar"]


# The terminal app

SCREENS = {
    "f1": ("Verify", "ctrl+r ctrl+o ctrl+t ctrl+g"),
    "f2": ("Enrol", "ctrl+r ctrl+o ctrl+g"),
    "f3": ("Identify", "ctrl+r ctrl+o ctrl+t ctrl+g"),
    "f4": ("Conversation", "ctrl+r ctrl+o"),
    "f5": ("Speakers", "ctrl+o ctrl+s"),
    "f6": ("Settings", ""),
}
EVERYWHERE = "f1 f2 f3 f4 f5 f6 ctrl+n ctrl+p tab shift+tab escape ctrl+q ctrl+c"


def test_the_apps_screens_have_their_keys(engine):
    async def missing():
        found = {}
        async with (app := SpkEngineApp(engine)).run_test(size=(80, 24)) as pilot:
            for key, (screen, keys) in SCREENS.items():
                app.simulate_key(key)
                await pilot.pause(0.05)
                await pilot.pause(0)
                found[screen] = {*keys.split(), *EVERYWHERE.split()} - app.active_bindings.keys()
        return found

    assert asyncio.run(missing()) == {screen: set() for screen, _ in SCREENS.values()}
