"""The installed command in a real terminal, with a real sound server for its microphone."""

import shlex
import sys
from contextlib import contextmanager

import soundfile

from release_stores import released_store
from sound_server import need, sound_server, wait_for
from spkengine import Engine
from voices import passage, probe


class Terminal:
    def __init__(self, server):
        self.server = server
        self.socket = f"{server.environment['HOME']}/tmux"

    def tmux(self, *arguments):
        return self.server.run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def sees(self, text):
        wait_for(lambda: text in self.screen(), lambda: f"{text!r} in\n{self.screen()}")

    def press(self, *keys, until):
        self.tmux("send-keys", *keys)
        self.sees(until)


@contextmanager
def running(*arguments):
    need("tmux")
    with sound_server() as server:
        terminal = Terminal(server)
        command = shlex.join([sys.executable, "-m", "spkengine", *map(str, arguments)])
        terminal.tmux(
            "new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", f'{command}; echo "exit $?"; read _'
        )
        try:
            terminal.sees("F1 Verify")
            yield terminal
            terminal.press("C-q", until="exit 0")
        finally:
            terminal.tmux("kill-server")


def test_the_demo_opens_the_app_and_one_key_verifies():
    with running("demo") as terminal:
        terminal.press("john2", until="ACCEPTED: this is john")


def test_a_move_at_opening_is_told_in_the_app(tmp_path):
    with running("tui", "--store", released_store("default", tmp_path)) as terminal:
        terminal.sees("Notice")
        assert "Moved" in terminal.screen()


def test_a_turn_is_played_aloud():
    with running("demo") as terminal:
        terminal.press("F4", "1", until="5 turns")
        terminal.press("Enter", until="Playing")
        assert terminal.server.run("pactl", "list", "short", "sink-inputs").stdout
        wait_for(lambda: "Space Play" in terminal.screen(), terminal.screen)
        terminal.press("Space", until="Playing")
        terminal.press("?", until="Help · Conversation")
        terminal.press("?", until="Talk time")


def test_enrol_and_verify_through_the_microphone(tmp_path):
    def speak(sound):
        soundfile.write(tmp_path / "spoken.wav", sound.samples, sound.sample_rate)
        terminal.press("C-r", until="Level")
        terminal.server.play(tmp_path / "spoken.wav")
        if "Level" in terminal.screen():
            terminal.tmux("send-keys", "Enter")

    with running("tui", "--store", tmp_path / "voices.db") as terminal:
        terminal.press("F2", "john", until="New")
        speak(passage("john", 0, 11))
        terminal.sees("of speech to john")
        terminal.press("F1", until="“I am john”")
        speak(probe("john"))
        terminal.sees("ACCEPTED: this is john")
        speak(probe("cori", 0, 3.5))
        terminal.sees("REJECTED")
    with Engine.open(tmp_path / "voices.db") as engine:
        assert 7 < engine.speaker("john").speech_seconds < 11.5
