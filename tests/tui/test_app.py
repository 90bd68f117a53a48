"""What holds on every page."""

import pytest
from rich.cells import cell_len

from spkengine import Engine
from spkengine.tui.dialogs.report import Report
from spkengine.tui.pages.verify import VerifyPage
from spkengine.tui.widgets.finder import Finder
from spkengine.tui.widgets.letters import headline
from spkengine.tui.widgets.rows import Rows
from spkengine.tui.widgets.verdict import VERDICTS, gauge
from voices import probe

TOUR = ("1", "f2", "f3", "1", "f4", "1", "down", "f5", "f6")


async def test_long_wide_names_fit_at_any_size(run_app, engine):
    engine.rename("cori", "[b]" + "山田太郎" * 45)
    async with run_app(engine, demo=True) as user:
        for key in TOUR:
            await user.press(key)
            assert {cell_len(row) for row in user.screen.splitlines()} == {80}
            assert ("[b]山" in user.screen) == (key not in ("f2", "f3", "f4", "f6")), user.screen
        for size in ((200, 60), (24, 8)):
            await user.pilot.resize_terminal(*size)
            await user.press("f1", "f2", "f3", "f4", "f5", "f6")


async def test_without_colour_none_is_drawn_and_the_focus_still_shows(run_app, engine, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with run_app(engine, demo=True) as user:
        for key in ("ctrl+g", *TOUR, "f1", "ctrl+o"):
            await user.press(key)
            styles = {cell.style for row in user.cells for cell in row if cell.style}
            assert all(
                one is None or one.is_default for style in styles for one in (style.color, style.bgcolor)
            )
            assert user.screen.count("┏") == 1


async def test_a_fault_in_a_job_a_key_or_a_drawing_does_not_close_it(run_app, engine, monkeypatch):
    def fault(*_, **__):
        raise ZeroDivisionError("[oops]")

    async with run_app(engine, demo=True) as user:
        for owner, method, key in (
            (Engine, "verify", "1"),
            (VerifyPage, "action_view", "ctrl+g"),
            (VerifyPage, "draw_answer", "down"),
            (Finder, "reload", "ctrl+u"),
            (Rows, "action_choose", "enter"),
            (VerifyPage, "_show", "1"),
        ):
            await user.type("j" * (owner is Finder))
            with monkeypatch.context() as patch:
                patch.setattr(owner, method, fault)
                await user.press(key)
                await user.sees("[oops]")
            assert isinstance(user.app.session.notices.faults.pop(), ZeroDivisionError)
            user.app.session.notices.faults.clear()
            await user.press("escape")
        await user.press("2")
        assert "ACCEPTED" in user.screen


@pytest.mark.parametrize(("score", "threshold"), [(2.0, 2.0), (1.9999, 2.0), (900, -3), (-900, 3), (0, 0)])
def test_the_gauge_puts_a_score_on_its_true_side(score, threshold):
    track = gauge(score, threshold, "green", 46)[1].plain
    assert (track.index("●") > track.index("┃")) == (score >= threshold)


def test_every_verdict_has_large_letters_at_80_columns():
    assert all(len(headline(word, colour, 46, 3)) == 3 for word, _, colour in VERDICTS.values())


def test_without_a_terminal_the_app_says_so_and_the_demo_prints(cli, tmp_path):
    refused = cli("tui")
    assert (refused.code, "needs a terminal" in refused.err) == (2, True)
    assert not (tmp_path / "default.db").exists()
    assert "ACCEPTED john" in cli("demo").out


async def test_a_dialog_whose_work_ends_under_another_waits_its_turn(run_app, engine, say):
    async with run_app(engine) as user:
        say(probe("cori", 0, 3))
        await user.press("ctrl+r", wait=False)
        await user.sees("0:03")
        recorder = user.app.screen
        await user.app.push_screen(Report("On top", []))
        recorder.action_finish()
        await user.settle()
        assert "On top" in user.screen
        await user.press("escape")
        assert "ACCEPTED" in user.screen
