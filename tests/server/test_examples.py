"""What is in examples/."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import threading

import httpx
import pytest
import typer
from playwright.sync_api import expect

from browser import chromium, watched_tab
from spkengine.cli.app import _app
from spkengine.server.run import Server
from voices import ROOT, encoded, passage, probe, resampled

EXAMPLES = ROOT / "examples"
NAME = "<b>Zoë"


@pytest.fixture
def site(serve, empty, monkeypatch):
    """The address of the example's backend, with a service that allows it."""

    async def app(*call):  # Each needs the other's address first.
        await backend(*call)

    server = Server(app, "127.0.0.1", 0)
    monkeypatch.setenv("SPKENGINE_URL", serve(engine=empty, origins=[server.url]).url)
    monkeypatch.setenv("SPKENGINE_TOKEN", "full")
    backend = runpy.run_path(EXAMPLES / "login/backend.py")["site"]()
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    yield server.url
    server.stop()
    thread.join(30)


def test_the_login_page_in_a_browser(site, empty, tmp_path):
    microphone, secrets = tmp_path / "microphone.wav", set()

    def speak(button, sound, seconds):
        microphone.write_bytes(encoded(resampled(sound, 48_000)))  # It is read whenever a recording begins.
        tab.get_by_role("button", name=button).click()
        expect(tab.locator("#recording")).to_be_visible(timeout=30_000)
        tab.wait_for_function(f"document.getElementById('seconds').textContent >= {seconds}")
        tab.get_by_role("button", name="Done").click()

    def shows(selector, text):
        expect(tab.locator(selector)).to_contain_text(
            text, timeout=30_000, use_inner_text=True, ignore_case=True
        )

    with chromium(microphone) as browser, watched_tab(browser) as tab:
        tab.on("request", lambda request: secrets.add(request.headers.get("authorization")))
        tab.goto(site)
        tab.get_by_label("Your name").fill(NAME)
        speak("Sign up", passage("john", 0, 12), 8)
        shows("#status", "You are signed up")
        for sound in (probe("cori"), passage("john", 2, 8)):
            speak("Log in", sound, 3)
            shows("#status", "not recognised")
        speak("Log in", probe("john"), 3)
        shows("#inside", f"Welcome, {NAME}.")
        tab.reload()
        tab.get_by_role("button", name="Log out").click()
        expect(tab.get_by_label("Your name")).to_be_visible()
    assert [person.name for person in empty.speakers()] == [NAME]
    assert (len(secrets - {None}), "Bearer full" in secrets) == (3, False)


def test_the_backend_takes_no_browsers_word(site, empty):
    with httpx.Client(base_url=site, trust_env=False, timeout=30) as visitor:

        def sign_up(sound):
            return visitor.post("/signup?name=john", content=encoded(sound)).status_code

        sounds = [passage("john", 0, 2), passage("john", 0, 10), passage("cori", 0, 10)]
        assert list(map(sign_up, sounds)) == [400, 200, 409]
        assert visitor.post("/login/finish").status_code == 401
        visitor.post("/login/start?name=john").raise_for_status()
        assert visitor.post("/login/finish").status_code == 401
        assert visitor.get("/me").json() == {"name": None}
    assert empty.speaker("john").clips == 1


def test_the_unit_and_the_dockerfile_name_options_and_files_that_exist():
    unit, docker = ((EXAMPLES / "deploy" / name).read_text() for name in ("spkengine.service", "Dockerfile"))
    serve = typer.main.get_command(_app([])).commands["serve"]
    for command in (
        shlex.split(re.search(r"ExecStart=(.*)", unit)[1]),
        json.loads(re.search(r"ENTRYPOINT (.*)", docker)[1]),
    ):
        assert serve.make_context(command[1], command[2:]).params["port"] == 8000
    copied = [name for line in re.findall(r"(?m)^COPY (?!--)(.*) \S+$", docker) for name in line.split()]
    assert copied
    assert all((ROOT / name).exists() for name in copied)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    text, unit = (EXAMPLES / "deploy/spkengine.service").read_text(), tmp_path / "spkengine.service"
    unit.write_text(text.replace("/opt/spkengine/bin/spkengine", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, "spkengine" in done.stderr) == (0, False), done.stderr
