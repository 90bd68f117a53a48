import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

import manual
from release_stores import released_store
from sound_server import wait_for
from stalling import answer, opened, upload_begun
from voices import SAMPLES, probe_file


@contextmanager
def serving(*arguments, warnings="", **settings):
    """What the command says up to its address. `warnings` must match all of its standard error."""
    command = [sys.executable, "-m", "spkengine", "serve", "--port", "0", *arguments]
    environment = os.environ | {"SPKENGINE_TOKEN": "", "SPKENGINE_VERIFY_TOKEN": ""} | settings
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            said = ""
            while "Serving" not in said and (line := server.stdout.readline()):
                said += line
            yield said
            server.send_signal(signal.SIGINT)
            out, err = server.communicate(timeout=30)
            assert (out, server.returncode) == ("", 0)
            assert re.fullmatch(warnings, err), err
        finally:
            server.kill()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_guides_examples_run(tmp_path, monkeypatch):
    folder = shutil.copytree(SAMPLES, tmp_path / "samples")
    with serving(warnings=r".* WARNING a short-lived token .* claimed before\n") as said:
        token, url = re.match(r"Token: (\S{40,})\nServing on (http://127.0.0.1:\d+) ", said).groups()
        for name, value in {"URL": url, "TOKEN": token, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        manual.follow(manual.DOCS / "guides/service.md", folder)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_with_tokens_from_the_environment(tmp_path, store):
    cert, key, full, door = tmp_path / "cert.pem", tmp_path / "key.pem", "f" * 20, "d" * 20
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    arguments = "--store", store, "--tls-cert", cert, "--tls-key", key, "--false-accept-rate", "0.02"
    with (
        serving(*arguments, SPKENGINE_TOKEN=full, SPKENGINE_VERIFY_TOKEN=f"{'e' * 20}, {door}") as said,
        httpx.Client(verify=ssl.create_default_context(cafile=cert), trust_env=False) as client,
    ):
        url = re.match(r"Serving on (https\S+)", said)[1]
        answers = [
            client.post(
                f"{url}/verify?name=john",
                content=probe_file("john").read_bytes(),
                headers={"Authorization": f"Bearer {token}"},
            ).json()
            for token in (door, full)
        ]
    assert [(answer["accepted"], answer["false_accept_rate"]) for answer in answers] == [
        (True, None),
        (True, 0.02),
    ]


def test_a_notice_and_a_line_of_the_log_each_show_once(tmp_path):
    store = released_store("default", tmp_path)
    warnings = r"  warning: Moved .*\n\S+ \S+ WARNING a verify-only token was told .*\n"
    with serving(
        "--store", store, "--processes", "0", warnings=warnings, SPKENGINE_VERIFY_TOKEN="d" * 20
    ) as said:
        httpx.post(
            re.search(r"Serving on (\S+)", said)[1] + "/verify?name=nobody",
            content=probe_file("john").read_bytes(),
            headers={"Authorization": f"Bearer {'d' * 20}"},
            trust_env=False,
            timeout=30,
        ).raise_for_status()


def test_sigterm_to_all_its_processes_lets_an_upload_finish(store):
    command = [
        sys.executable,
        "-m",
        "spkengine",
        "serve",
        "--port",
        "0",
        "--processes",
        "1",
        "--store",
        store,
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    body, environment = probe_file("john").read_bytes(), os.environ | {"SPKENGINE_TOKEN": "f" * 20}

    def refuses():
        try:
            opened(url).close()
        except ConnectionError:
            return True

    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as server:
        try:
            url = server.stdout.readline().split()[2]
            with upload_begun(url, "f" * 20, len(body)) as upload:
                os.killpg(server.pid, signal.SIGTERM)
                wait_for(refuses, "the shutdown to begin")
                upload.sendall(body)
                status, claim = answer(upload)
            assert (status, claim["accepted"]) == (200, True)
            assert (server.communicate(timeout=30), server.returncode) == (("", ""), 0)
        finally:
            server.kill()


def test_a_server_that_cannot_start_says_why(cli, store, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # The command sets it, which must not outlast the test.
    with socket.create_server(("127.0.0.1", 0)) as taken:

        def cause(*arguments):
            run = cli("serve", "--store", store, "--port", taken.getsockname()[1], *arguments)
            assert run.code == 2
            return run.err

        assert "already in use" in cause()
        assert "TLS certificate" in cause("--tls-cert", store)
        assert "--tls-cert" in cause("--tls-key", store)
        assert "max_seconds" in cause("--max-seconds", 0)
        monkeypatch.setenv("SPKENGINE_TOKEN", "same")
        monkeypatch.setenv("SPKENGINE_VERIFY_TOKEN", "same")
        assert "given twice" in cause()


def test_a_plain_install_works_and_says_what_to_add(store):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["fastapi", "starlette", "uvicorn", "dask", "distributed"]))
from spkengine.cli.app import main
identify = ["identify", {str(probe_file("john"))!r}]
for arguments in (identify, ["serve"], [*identify, "--scheduler", "tcp://127.0.0.1:0"]):
    try:
        main([*arguments, "--store", {str(store)!r}])
    except SystemExit as stop:
        print("exit", stop.code)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert re.findall(r"exit (\d)", done.stdout) == ["0", "2", "2"]
    assert re.findall(r"pip install '\.\[(\w+)\]'", done.stderr) == ["server", "cluster"]
