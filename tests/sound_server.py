"""A PulseAudio server of the test's own, whose microphone hears whatever is played to it."""

import ctypes.util
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

PACKAGES = "pulseaudio pulseaudio-utils libportaudio2 libasound2-plugins tmux"


def need(*programs):
    """Skip where a program is absent, except in CI, where that is a fault."""
    missing = [name for name in programs if not shutil.which(name)]
    missing += [] if ctypes.util.find_library("portaudio") else ["PortAudio"]
    if missing:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"there is no {', '.join(missing)}: on Debian, install {PACKAGES}")


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.05)
    return found


@dataclass
class SoundServer:
    environment: dict
    process: subprocess.Popen

    def run(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=120)

    def play(self, wav):
        assert self.run("paplay", "-d", "mic", str(wav)).returncode == 0


@contextmanager
def sound_server():
    need("pulseaudio", "pactl", "paplay")
    # A socket's path must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory() as home:
        ours = {"HOME": home, "XDG_RUNTIME_DIR": home, "XDG_CONFIG_HOME": home}
        ours |= {"PULSE_SERVER": f"unix:{home}/pulse/native", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        modules = ["-L", "module-native-protocol-unix", "-L", "module-null-sink sink_name=mic norewinds=1"]
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", *modules]
        environment = os.environ | ours
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
            server = SoundServer(environment, process)
            try:
                wait_for(
                    lambda: server.run("pactl", "set-default-source", "mic.monitor").returncode == 0,
                    "PulseAudio",
                )
                yield server
            finally:
                process.terminate()
