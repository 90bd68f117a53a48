import re
from inspect import cleandoc

import pytest
import typer

from spkengine.cli.app import _app

ROOT = typer.main.get_command(_app([]))


@pytest.fixture(autouse=True)
def _narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.parametrize("name", ["", *ROOT.commands])
def test_every_word_is_whole_at_80_columns(cli, name):
    command, shown = ROOT.commands.get(name, ROOT), cli(*name.split(), "--help").out
    assert max(map(len, shown.splitlines())) <= 80
    assert not re.findall(r"<[\w\[\]| ]+>|…|[{}]|default: \(", shown)
    flowing = " ".join(shown.split())
    for text in cleandoc(command.help), *(one.help for one in command.params):
        assert " ".join(text.split()) in flowing
    options = {option for one in command.params for option in (*one.opts, *one.secondary_opts)}
    assert {option for option in options if option.startswith("-")} <= set(re.findall(r"[\w-]+", shown))


def test_a_flag_takes_no_value_and_choices_stay_together(cli):
    lines = [" ".join(line.split()) for line in cli("label", "--help").out.splitlines()]
    assert lines[0] == "Usage: spkengine label [OPTIONS] FILES..."
    assert "--json Print one JSON object per line." in lines
    assert "--format table|json|rttm|csv|vtt|srt|html" in lines


def test_every_command_is_listed(cli):
    assert re.findall(r"(?m)^  ([a-z-]+) ", cli("--help").out) == [*ROOT.commands, "--version", "--help"]
