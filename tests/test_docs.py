"""The examples in the README and the manual, run as they are written."""

import itertools
import re
import subprocess
import sys
import sysconfig
import tomllib
from contextlib import closing
from dataclasses import replace
from sqlite3 import connect

import numpy as np
import pytest
import typer

import manual
import postgres
from manual import DOCS, examples
from spkengine import Config, compare, embed
from spkengine.cli.app import _app
from spkengine.errors import SeveralVoicesError
from voices import ROOT, SAMPLES, another_voice, encoded, passage, probe, silence

COMMANDS = typer.main.get_command(_app([])).commands
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL, *sorted(ROOT.glob("plugins/*/README.md"))]
# The guides that need a server have tests of their own.
WITH_EXAMPLES = [
    page
    for page in MANUAL
    if (examples(page, "console") or examples(page, "python")) and page.stem not in ("service", "postgres")
]


def named(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Where Getting started leaves the reader, with the guides' ten people, and tools that install only here."""
    (setup,) = (text for text in examples(DOCS / "index.md", "sh") if "export" in text)
    script = f"HOME='{tmp_path}'\n{setup}echo $PWD; echo $SPKENGINE_STORE"
    where, store = subprocess.check_output(["sh", "-ec", script], cwd=ROOT, text=True).splitlines()
    folder = tmp_path / where
    monkeypatch.setenv("SPKENGINE_STORE", store)

    for name, speed in itertools.product(("john", "cori"), (1, 0.75, 0.87, 1.15, 1.3)):
        person = folder / "people" / (name if speed == 1 else f"{name} at {speed}")
        person.mkdir(parents=True)
        (person / "passage.wav").write_bytes(encoded(another_voice(passage(name), speed)))

    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    (folder / ".tools").mkdir()
    for tool in ("pip", "pytest", "spkengine"):
        (folder / ".tools" / tool).write_text(f'#!/bin/sh\nexec "{environment}/bin/python" -m {tool} "$@"\n')
        (folder / ".tools" / tool).chmod(0o755)
    # pip builds with what is installed here, so that the tests need no network.
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    return folder


def test_the_readmes_example_compares_two_clips_in_two_lines(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example, with_a_store = examples(ROOT / "README.md", "python")
    exec(example, {})
    assert (capsys.readouterr().out, len(re.findall(".+", example)), list(tmp_path.iterdir())) == (
        "accept\n",
        2,
        [],
    )
    exec(with_a_store, {})
    assert capsys.readouterr().out == "john\n"


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=named)
def test_examples_do_what_the_page_shows(page, folder):
    manual.follow(page, folder)


def test_the_guide_to_postgres_runs_against_a_real_server(monkeypatch):
    with postgres.server() as address:
        monkeypatch.setenv("DATABASE_URL", address)
        names = manual.follow(DOCS / "guides/postgres.md", SAMPLES)
        enrol, verify, identify = (names[name] for name in ("enrol", "verify", "identify"))
        with names["db"] as db:
            with pytest.raises(SeveralVoicesError):
                enrol("both", SAMPLES / "conversation.opus")
            with pytest.raises(ValueError, match="longer"):
                enrol("brief", probe("stranger", 0, 2))
            assert (verify("' OR ''='", probe("john")), identify(silence(2))) == (False, None)

            # A likeness that passes among two people no longer does among a thousand.
            john = embed(passage("john"))
            faint = next(
                clip
                for clip in (another_voice(probe("john"), 1 + step / 100) for step in range(30))
                if 2.8 < compare(john, embed(clip)).score < 3.9
            )
            assert identify(faint) == "john"
            for number, vector in enumerate(
                np.random.default_rng(0).standard_normal((1_000, 192), np.float32)
            ):
                row = [str(number), vector.tolist(), replace(john, vector=vector).to_bytes()]
                db.execute("INSERT INTO voices VALUES (%s, %s::vector, %s)", row)
            assert (identify(faint), identify(probe("cori"))) == (None, "cori")


def test_another_result_is_noticed():
    assert manual.shows("ACCEPTED john: 6.70 ...\n", "ACCEPTED  john: 6.71 reaches\n")
    assert not manual.shows("ACCEPTED john: 6.70 ...", "ACCEPTED john: 5.70 reaches")
    assert not manual.shows("ACCEPTED john: 6.70 ...", "REJECTED john: 6.70 reaches")
    assert not manual.shows("john", "john cori")


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_commands_that_are_not_run_have_those_options(page):
    for name, rest in re.findall(r"(?m)^spkengine (\S+)([^#\n]*)", "".join(examples(page, "sh"))):
        known = {option for one in COMMANDS[name].params for option in (*one.opts, *one.secondary_opts)}
        assert set(re.findall(r" (--?[a-z-]+)", rest)) <= known


def test_the_example_of_settings_is_valid():
    (example,) = examples(DOCS / "reference/settings.md", "toml")
    assert Config.load(**tomllib.loads(example)).backend == "gmm"


def test_the_reference_names_every_command_setting_and_table(store):
    with closing(connect(store)) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    wanted = {"cli": COMMANDS, "settings": Config.model_fields, "formats": tables}
    for page, names in wanted.items():
        text = (DOCS / f"reference/{page}.md").read_text("utf-8")
        assert [name for name in names if not re.search(rf"`{name}[` ]", text)] == []


def test_the_path_of_a_verify_names_ten_files_and_what_is_in_them():
    steps = re.findall(r"(?m)^\d+\. `(\S+)`: `([\w.]+)`", (DOCS / "architecture.md").read_text("utf-8"))
    assert len(steps) == 10
    for file, name in steps:
        source = (ROOT / ("" if file.startswith("rust/") else "python/spkengine") / file).read_text("utf-8")
        assert all(re.search(rf"(class|def|fn) {part}\b", source) for part in name.split(".")), name


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_other_kinds_of_plugin_install_and_conform(folder):
    said = manual.run(
        """spkengine new-plugin mel-slopes --kind feature
        spkengine new-plugin loud --kind vad
        spkengine new-plugin gauss
        pip install ./spkengine-mel-slopes ./spkengine-loud ./spkengine-gauss
        pytest spkengine-mel-slopes spkengine-loud spkengine-gauss
        spkengine enroll john probes/john.opus --backend vq --feature mel-slopes,filters=12 --vad loud
        spkengine identify probes/john.opus --closed-set""",
        folder,
    )
    assert "3 passed" in said
    assert "IDENTIFIED john" in said
