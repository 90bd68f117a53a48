import csv
import shutil

from spkengine.demo import SAMPLES
from voices import passage


async def test_one_voice_is_named_with_ranked_candidates_and_a_stranger_is_not(run_app, engine, say):
    async with run_app(engine, demo=True) as user:
        say(passage("john", 0, 15))
        await user.press("f3", "ctrl+r")
        answer = user.reads(user.app.page.answer)
        assert "IDENTIFIED: john" in answer
        assert answer.index("1 john ━") < answer.index("2 cori ━")
        await user.press("3")
        assert "UNKNOWN" in user.screen


async def test_many_files_make_a_table_that_is_saved(run_app, engine, tmp_path):
    shutil.copytree(SAMPLES / "probes", tmp_path / "calls")
    (tmp_path / "calls" / "[i]torn.wav").write_text("no audio")
    saved = tmp_path / "identified.csv"
    saved.write_text("precious")
    async with run_app(engine) as user:
        await user.press("f3")
        await user.open("calls/")
        assert "4 files · 2 identified" in user.screen
        assert "calls/[i]torn.wav ! Unreadable" in user.reads(user.app.page.table)
        await user.press("down")
        assert "IDENTIFIED: cori" in user.screen

        await user.press("ctrl+s", "enter")
        assert saved.read_text() == "precious"
        await user.press("enter")
        assert [row["name"] for row in csv.DictReader(saved.read_text().splitlines())] == [
            "",
            "cori",
            "john",
            "",
        ]

        await user.press("ctrl+s")
        await user.enter("nowhere/x.json")
        assert "Cannot write" in user.screen
        await user.press("escape", "ctrl+o")
        await user.enter("calls")
        await user.press("down", "down", "down")
        await user.type("  ")
        assert "2 files marked" in user.screen
        await user.press("enter")
        assert [one.name for one in user.app.page.results] == ["cori", "john"]
