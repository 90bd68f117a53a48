"""The examples in the README and the docs, run as they are written."""

import itertools
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib

import pytest

from spkengine import Config
from voices import ROOT, another_voice, encoded, passage, probe_file

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("plugins/*/README.md"))]


def examples(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def test_the_readmes_example_names_the_speaker(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (example,) = examples("README.md", "python")
    exec(example, {})
    assert capsys.readouterr().out.split() == ["john"]
    assert len([line for line in example.splitlines() if line]) == 5


@pytest.mark.parametrize("page", ["python", "conversations"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(examples(f"docs/{page}.md", "python"))
    assert "assert" in code
    exec(code, {})


def test_the_example_of_settings_is_valid():
    (example,) = examples("docs/settings.md", "toml")
    assert Config.load(**tomllib.loads(example)).backend == "gmm"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.fixture
def shell(tmp_path):
    """Runs commands in an environment of their own, which also sees all that is installed in this one."""
    folder = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    for tool in ("pip", "pytest", "spkengine"):
        (folder / "bin" / tool).write_text(f'#!/bin/sh\nexec "{folder}/bin/python" -m {tool} "$@"\n')
        (folder / "bin" / tool).chmod(0o755)
    # pip builds with what is installed here, so that the test needs no network.
    settings = {
        "PATH": f"{folder}/bin:{os.environ['PATH']}",
        "PIP_NO_BUILD_ISOLATION": "0",
        "PIP_NO_INDEX": "1",
    }

    def run(script):
        done = subprocess.run(
            ["sh", "-exc", script], cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_plugin_tutorial_works_from_start_to_end(shell, tmp_path):
    for name, speed in itertools.product(("john", "cori"), (1, 0.75, 0.87, 1.15, 1.3)):
        folder = tmp_path / "people" / (name if speed == 1 else f"{name} at {speed}")
        folder.mkdir(parents=True)
        (folder / "passage.wav").write_bytes(encoded(another_voice(passage(name), speed)))
    shutil.copy(probe_file("john"), tmp_path)
    installing, ranking, calibrating, comparing = map(shell, examples("docs/plugins.md", "sh"))
    assert re.search(r"backend +gauss +spkengine-gauss .*smoothing=0.1", installing)
    assert "IDENTIFIED john:" in ranking
    assert "supports false-accept rates down to" in calibrating
    assert re.search(r"(?s)gauss +same.*gmm-ubm +same.*1 passed", comparing)


def test_new_features_and_vads_install_and_conform(shell, tmp_path):
    shutil.copy(probe_file("john"), tmp_path)
    said = shell(
        """spkengine new-plugin mel-slopes --kind feature
        spkengine new-plugin loud --kind vad
        pip install ./spkengine-mel-slopes ./spkengine-loud
        pytest spkengine-mel-slopes spkengine-loud
        spkengine enroll john john.opus --backend vq --feature mel-slopes,filters=12 --vad loud
        spkengine identify john.opus --closed-set"""
    )
    assert "2 passed" in said
    assert "IDENTIFIED john" in said
