"""The examples of the first release's docs, and the plugins that it started, run as they were written."""

import json
import os
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import av
import numpy as np
import pytest

from release.probes import NETWORK
from release_stores import FIXTURES
from spkengine import Audio, Engine, audio
from voices import RATE, ROOT, SAMPLES, encoded, passage, passage_file, probe, probe_file

EXAMPLES, PLUGINS = FIXTURES / "examples", FIXTURES / "plugins"
CONVERSATION = SAMPLES / "conversation.opus"

ONLY_PARSED = {
    "cluster-2.sh": "needs a Dask cluster on a fixed port",
    "model-card-1.sh": "takes minutes, and a corpus",
    "server-1.console": "takes a fixed port",
    "speech-detection-1.sh": "takes minutes, and a corpus",
    "spkengine-crbm-2.sh": "takes minutes, and a corpus",
    "spkengine-jfa-2.sh": "takes minutes, and a corpus",
}


def example(name):
    return (EXAMPLES / name).read_text("utf-8")


def commands(script):
    """The arguments of each `spkengine` command in some shell, be it after a prompt or a pipe."""
    return [
        shlex.split(line, comments=True) for line in re.findall(r"(?m)(?:^|^\$ |\| )spkengine (.*)", script)
    ]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(cli):
    """Runs commands that must succeed, and gives what each printed."""

    def run(some):
        said = []
        for arguments in commands(example(some)) if isinstance(some, str) else some:
            done = cli(*arguments)
            assert done.code == 0, (arguments, done)
            said.append(done.out)
        assert said
        return said

    return run


@pytest.fixture
def enrolled(store, monkeypatch):
    """Commands find a store with john and cori."""
    monkeypatch.setenv("SPKENGINE_STORE", str(store))


def own_store(path=None):
    return Engine.open(path or os.environ["SPKENGINE_STORE"], create=False)


def write(name, sound):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(encoded(sound, Path(name).suffix[1:].upper()))


def write_m4a(name, sound):
    with av.open(name, "w") as file:
        stream = file.add_stream("aac", RATE, layout="mono", bit_rate=64_000)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound.samples.T), "fltp", "mono")
        frame.sample_rate = RATE
        file.mux([*stream.encode(frame), *stream.encode()])


def meeting():
    return Audio(audio.read(CONVERSATION), RATE)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_no_example_is_passed_over():
    named = re.findall(r'"([\w-]+-\d\.(?:py|sh|toml|console))"', Path(__file__).read_text("utf-8"))
    assert set(named) == {path.name for path in EXAMPLES.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", ONLY_PARSED)
def test_commands_that_cannot_run_here_are_understood(name, run):
    # An unknown command or option is refused before --help is heeded.
    said = run([[*arguments, "--help"] for arguments in commands(example(name))])
    assert all("Usage" in text for text in said)


def test_the_readmes_python(capsys):
    exec(example("README-2.py"), {})
    assert capsys.readouterr().out == "john\n"


def test_the_readmes_commands(run):
    write_m4a("first.m4a", passage("john", 0, 6))
    write("second.wav", passage("john", 6, 16))
    write("claim.wav", probe("john"))
    write("recordings/one.wav", probe("john"))
    write("meeting.flac", meeting())
    _, claim, who, turns = run("README-3.sh")
    assert "ACCEPT" in claim
    assert "IDENTIFIED NAME" in who
    assert "NAME" in turns
    with own_store() as engine:
        assert engine.speaker("NAME").clips == 2


def test_the_python_page():
    exec(example("python-1.py"), names := {})
    assert names["claim"].score > names["claim"].threshold


def test_conversations_in_python():
    exec(example("conversations-2.py"), names := {})
    assert names["ended"][-1].name == "cori"


@pytest.mark.usefixtures("enrolled")
def test_conversations_on_the_command_line(run, monkeypatch):
    table, to_file, microphone, piped = commands(example("conversations-1.sh"))
    write("meeting.flac", meeting())
    assert re.search(r"(?s)john.*cori.*john.*cori", run([table, to_file])[0])
    assert re.match(r"(?s)WEBVTT\n.* --> .*<v john>.*<v cori>", Path("meeting.vtt").read_text("utf-8"))

    # With a file on standard input, neither opens the microphone.
    raw = (probe("cori").samples.clip(-1, 1) * 32_767).astype("<i2").tobytes()
    said = []
    for arguments, data in ((microphone, encoded(probe("john"))), (piped, raw)):
        Path("input").write_bytes(data)
        with Path("input").open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            said += run([arguments])
    assert "john" in said[0]
    assert json_lines(said[1])[-1]["name"] == "cori"


def test_the_kernels_page():
    exec(example("kernels-1.py"), names := {})
    assert (names["frames"].shape, names["scores"].shape) == ((624, 15), (2,))
    before = names["background"]
    exec(example("kernels-2.py"), names)
    whole = before.updated(before.stats(names["frames"], second_order=True))
    np.testing.assert_allclose(names["background"].means, whole.means, atol=1e-4)


def test_choosing_methods_by_options_and_by_a_file_of_settings(run):
    for name in ("john", "cori"):
        write(f"people/{name}/passage.wav", passage(name, 0, 8))
    Path("voices.toml").write_text(example("settings-1.toml"))
    stacked = {"features": [{"name": "mfcc", "cepstra": 20}, "lpcc"], "vad": "ltsd", "denoise": True}
    chosen = [
        {"preset": "classic"},
        {"backend": "gmm", "options": {"components": 64}, **stacked},
        {"config": "voices.toml"},
    ]
    for arguments, settings in zip(commands(example("cli-1.sh")), chosen, strict=True):
        run([arguments])
        # Opening a store with other settings than its own is an error.
        with Engine.open(os.environ["SPKENGINE_STORE"], **settings) as engine:
            assert engine.identify(probe("cori"), closed_set=True).name == "cori"
    with Engine.open("new.db", config="voices.toml") as engine:
        assert (engine.backend, engine.config.false_accept_rate) == ("gmm", 0.001)


def test_the_backends_page(run):
    write("ada.wav", passage("cori", 0, 12))
    run("backends-1.sh")
    with Engine.open(os.environ["SPKENGINE_STORE"], backend="gmm-ubm", options={"scoring": "llr"}) as engine:
        assert [engine.verify("ada", probe(name)).accepted for name in ("cori", "john")] == [True, False]


@pytest.mark.parametrize(
    ("backend", "name"), [("jfa", "spkengine-jfa-1.sh"), ("crbm", "spkengine-crbm-1.sh")]
)
def test_the_classic_plugins_pages(backend, name, run):
    pytest.importorskip(f"spkengine_{backend}")
    write("ada.wav", passage("john"))
    write("claim.wav", probe("john"))
    assert "ACCEPT" in run(name)[1]
    with own_store(f"{backend}.db") as engine:
        assert engine.backend == backend


@pytest.mark.skipif(not NETWORK.exists(), reason=f"there is no {NETWORK}")
def test_the_neural_plugins_page(run):
    pytest.importorskip("spkengine_neural")
    _downloading, from_a_file = commands(example("spkengine-neural-1.sh"))
    shutil.copy(NETWORK, "network.onnx")
    run([["enroll", "john", probe_file("john")], from_a_file])
    with own_store() as engine:
        assert engine.backend == "neural"
        assert engine.identify(passage("john", 0, 2), closed_set=True).score > 2


def test_the_calibration_page(run, people):
    Path("speakers").symlink_to(people)
    run([["enroll", "--folders", "speakers"]])
    assert all("10 speakers" in text for text in run("calibration-1.sh"))


@pytest.mark.usefixtures("enrolled")
def test_a_batch_resumes(run):
    write("archive/b.wav", probe("john"))
    run("cluster-1.sh")
    write("archive/a.wav", probe("cori"))
    run("cluster-1.sh")
    results = json_lines(Path("results.jsonl").read_text("utf-8"))
    assert [(Path(one["source"]).name, one["name"]) for one in results] == [
        ("b.wav", "john"),
        ("a.wav", "cori"),
    ]


def test_the_evaluation_page(run):
    for name in ("john", "cori"):
        for root in ("speakers", "wav"):
            write(f"{root}/{name}/a/1.wav", passage(name, 0, 12))
            write(f"{root}/{name}/b/1.wav", probe(name))
    pairs = [(one, other) for one in ("john", "cori") for other in ("john", "cori")]
    Path("trials.txt").write_text("".join(f"{int(a == b)} {a}/a/1.wav {b}/b/1.wav\n" for a, b in pairs))
    shutil.copy(ROOT / "tests" / "fixtures" / "format-1.safetensors", "mine.safetensors")
    table, lines = run("evaluation-1.sh")
    assert re.search(r"(?s)gmm-ubm .*vq .*gmm\b", table)
    assert all(Path("plots", name).read_bytes()[1:4] == b"PNG" for name in ("det.png", "scores.png"))
    assert [(one["target_trials"], one["impostor_trials"]) for one in json_lines(lines)] == [(2, 2)]


def test_the_apps_page_without_a_terminal(run, cli):
    demo, *apps = commands(example("tui-1.sh"))
    assert re.search(r"(?s)ACCEPT.*REJECT", run([demo])[0])
    for arguments in apps:
        refused = cli(*arguments)
        assert (refused.code, "terminal" in refused.err) == (2, True)


@pytest.fixture
def served(monkeypatch):
    """`spkengine serve` on a free port of loopback, with `URL` and `TOKEN` set to what it showed."""
    for name in ("SPKENGINE_TOKEN", "SPKENGINE_VERIFY_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-m", "spkengine", "serve", "--port", "0", "--processes", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while "Serving" not in said and (line := server.stdout.readline()):
                said += line
            monkeypatch.setenv("TOKEN", re.search(r"Token: (\S+)", said)[1])
            monkeypatch.setenv("URL", re.search(r"Serving on (http://127.0.0.1:\d+)", said)[1])
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            yield
            server.send_signal(signal.SIGINT)
            server.wait(30)
        finally:
            server.kill()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.usefixtures("served")
def test_the_servers_page(run, monkeypatch, tmp_path, capsys):
    for file in (passage_file("john"), probe_file("john"), CONVERSATION):
        shutil.copy(file, tmp_path)
    Path(".curlrc").write_text('write-out = "\\n"\nfail\n')
    monkeypatch.setenv("CURL_HOME", str(tmp_path))
    said = subprocess.check_output(["sh", "-ec", example("server-2.sh")], text=True, timeout=60)
    health, enrolment, claim, who, turns, speakers, removed = json_lines(said)
    assert (health["status"], enrolment["ready"], claim["accepted"]) == ("ok", True, True)
    assert who["name"] == speakers[0]["name"] == removed["name"] == "john"
    assert {turn["name"] for turn in turns} == {"john", None}

    run([["enroll", "cori", passage_file("cori")]])
    exec(example("server-3.py"), {})
    assert {line.split()[2] for line in capsys.readouterr().out.splitlines()} == {"cori", "None"}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a frozen plugin package findable in this process, as `pip install --editable` would."""
    modules = []

    def install(name):
        package = PLUGINS / f"spkengine-{name}"
        project = tomllib.loads((package / "pyproject.toml").read_text("utf-8"))["project"]
        ((group, points),) = project["entry-points"].items()
        (module,) = points.values()
        (info := tmp_path / "site" / f"{module}-{project['version']}.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
        (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {points[name]}\n")
        shutil.copytree(package / "src" / module, info.parent / module)
        monkeypatch.syspath_prepend(info.parent)
        modules.append(module)
        return package

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.mark.parametrize("name", ["gauss", "mel-slopes", "loud"])
def test_a_plugin_of_the_release_passes_its_own_test(name, install):
    (file,) = install(name).glob("tests/*.py")
    runpy.run_path(str(file))["test_it_keeps_the_contract"]()  # It raises at the first fault.


def test_the_plugin_tutorial_with_the_releases_backend(run, cli, install, people):
    Path("people").symlink_to(people)
    shutil.copy(probe_file("john"), ".")
    starting, listing = commands(example("plugins-1.sh"))
    run([starting])
    assert Path("spkengine-gauss/src/spkengine_gauss/__init__.py").is_file()

    install("gauss")
    assert re.search(r"gauss +spkengine-gauss", run([listing])[0])
    _, who, claim = run("plugins-2.sh")
    assert "IDENTIFIED john:" in who
    assert "ACCEPT" in claim
    assert cli("verify", "john", "john.opus", "--store", "gauss.db").code == 3
    assert "ACCEPT" in run("plugins-3.sh")[1]
    assert re.search(r"(?s)gauss +same.*gmm-ubm +same", run("plugins-4.sh")[0])

    notebook = [sys.modules["spkengine_gauss"].GaussBackend]
    with Engine.open("gauss.db", backend="gauss", plugins=notebook) as engine:
        assert engine.identify(probe("cori"), closed_set=True).name == "cori"


@pytest.mark.parametrize("name", ["mel-slopes", "loud"])
def test_a_feature_or_vad_of_the_release_works_as_its_readme_says(name, run, cli, install, people):
    readme = (install(name) / "README.md").read_text("utf-8")
    yours = {"PEOPLE": people, "CLIP": probe_file("john"), "NAME": "john"}
    *steps, claim = [[yours.get(word, word) for word in words] for words in commands(readme)]
    listing, _, who, calibration = run(steps)
    assert f"spkengine-{name}" in listing
    assert "IDENTIFIED john:" in who
    assert "10 speakers" in calibration
    assert cli(*claim).code in (
        0,
        1,
    )  # Calibrated, it decides; but on voices so much alike, not always rightly.
