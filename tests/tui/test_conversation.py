import numpy as np

from spkengine import Audio, reports
from spkengine.demo import SAMPLES
from voices import passage


async def test_a_file_is_labelled_replayed_and_saved(run_app, engine, tmp_path):
    turns = engine.label(SAMPLES / "conversation.opus")
    async with run_app(engine, demo=True) as user:
        await user.press("f4", "1")
        page = user.app.page
        await user.until(lambda: page.now > turns[0].start + 0.2)
        await user.press("space", "home")
        for turn in turns:
            assert user.reads(page.speaker).endswith(turn.name or "Unknown")
            await user.press("down")
        for name in ("john", "cori", "Unknown"):
            assert name in user.reads(page.totals)
            assert name in user.reads(page.timeline)
        await user.press("ctrl+s")
        await user.enter("talk.vtt")
        assert (tmp_path / "talk.vtt").read_text() == reports.render_turns(turns, "vtt")


async def test_live_the_speaker_shows_and_nothing_unsaved_is_lost_unasked(run_app, engine, say, tmp_path):
    say(Audio(np.concatenate([passage("john", 0, 20).samples, passage("cori", 0, 8).samples]), 16_000))
    async with run_app(engine) as user:
        await user.press("f4", "ctrl+r", wait=False)
        page = user.app.page
        await user.until(lambda: page.now > 27.7)
        assert user.reads(page.speaker).endswith("cori")
        assert "0:25" in user.reads(page.timeline)
        assert "┴0:00" not in user.reads(page.timeline), "it has flowed out to the left"
        await user.press("ctrl+r")
        assert list(reports.talk_time(page.turns))[:2] == ["john", "cori"]

        await user.press("ctrl+q")
        await user.choose("Save it")
        await user.enter("live.rttm")
        assert " cori " in (tmp_path / "live.rttm").read_text()
        await user.pilot.press("ctrl+q")
    assert user.app.return_code == 0


async def test_saving_replaces_no_store_however_often_it_is_asked(run_app, engine, tmp_path):
    engine.backup(tmp_path / "talk.csv")
    async with run_app(engine, demo=True) as user:
        await user.press("f4", "1", "space", "ctrl+s")
        await user.enter("talk.csv")
        await user.press("enter")
        assert "Cannot write" in user.screen
    assert (tmp_path / "talk.csv").read_bytes().startswith(b"SQLite")
