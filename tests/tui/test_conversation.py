import sys
from types import SimpleNamespace

import numpy as np
import pytest

from spkengine import Audio, audio, reports
from spkengine.audio import playback
from spkengine.demo import SAMPLES
from voices import passage

TALK = SAMPLES / "conversation.opus"


def speakers(page):
    return [turn.speaker for turn in page.talk.turns]


def john_then_cori(john=20, cori=8):
    return Audio(np.concatenate([passage("john", 0, john).samples, passage("cori", 0, cori).samples]), 16_000)


async def test_a_file_is_labelled_and_saved_in_every_format(run_app, engine, tmp_path):
    turns = engine.label(TALK)
    async with run_app(engine, demo=True) as user:
        await user.press("f4", "1")
        page = user.app.page
        for turn in turns:
            assert turn.speaker in user.reads(page.speaker)
            await user.press("down")
        for name in ("john", "cori", "Speaker 3"):
            assert name in user.reads(page.totals)
            assert name in user.reads(page.timeline)
        for kind in (*reports.FORMATS, "html"):
            await user.press("ctrl+s")
            await user.enter(f"talk.{kind}")
    for kind in reports.FORMATS:
        assert (tmp_path / f"talk.{kind}").read_text() == reports.render_turns(turns, kind, source=str(TALK))
    assert "Speaker 3" in (tmp_path / "talk.html").read_text(encoding="utf-8")


async def test_strangers_get_lanes_and_one_is_named_and_enrolled(run_app, empty):
    async with run_app(empty, demo=True) as user:
        await user.press("f4", "1")
        page = user.app.page
        assert speakers(page) == [f"Speaker {number}" for number in (1, 2, 1, 3, 2)]
        assert len({lane.colour for lane in page.talk.lanes.values()}) == 3
        await user.press("down", "n", "enter")
        assert "name cannot be empty" in user.screen
        await user.enter("[b]Ada?")
        await user.is_told("of speech to [b]Ada?")
        assert speakers(page) == ["Speaker 1", "[b]Ada?", "Speaker 1", "Speaker 3", "[b]Ada?"]
        assert "[b]Ada?" in user.reads(page.timeline)
    assert [turn.name for turn in empty.label(TALK)] == [None, "[b]Ada?", None, None, "[b]Ada?"]


async def test_a_voice_that_is_not_theirs_is_refused_as_on_enrol(run_app, engine):
    async with run_app(engine, demo=True) as user:
        await user.press("f4", "1")
        page = user.app.page
        await user.press(*["down"] * speakers(page).index("Speaker 3"))
        for answer, clips in (("Leave it out", 1), ("It is the same person", 2)):
            await user.press("n")
            await user.enter("JOHN")
            assert "Somebody else?" in user.screen
            assert "force" not in user.screen
            await user.choose(answer)
            assert (engine.speaker("john").clips, "Speaker 3" in speakers(page)) == (clips, clips == 1)


async def test_the_number_of_speakers_is_given_for_one_conversation(run_app, empty):
    async with run_app(empty, demo=True) as user:
        await user.press("f4", "s")
        page = user.app.page
        for wrong in ("two", "0"):
            await user.enter(wrong)
            assert "! " in user.screen
            await user.press("ctrl+u")
        await user.enter("2")
        await user.press("1")
        assert len(page.talk.lanes) == 2
        await user.press("s")
        await user.enter("1")
        assert len(page.talk.lanes) == 1
        await user.press("1")
        assert len(page.talk.lanes) == 3


async def test_a_turn_is_played_and_then_all_from_the_mark(run_app, empty, played):
    whole = audio.read(TALK)
    async with run_app(empty, demo=True) as user:
        await user.press("f4", "1", "down")
        assert played == [], "nothing sounds unasked"
        page = user.app.page
        turn = page.list.current
        first, last = round(turn.start * 16_000), round(turn.end * 16_000)
        await user.press("enter")
        np.testing.assert_allclose(played[0], whole[first:last], atol=1e-4)
        assert page.list.current is turn
        await user.press("space")
        np.testing.assert_allclose(played[1], whole[first:], atol=1e-4)
        assert page.now == len(whole) / 16_000


@pytest.mark.parametrize("key", ["space", "escape", "f1", "n"])
async def test_the_sound_is_stopped(run_app, empty, played, key):
    async with run_app(empty, demo=True) as user:
        await user.press("f4", "1")
        page = user.app.page
        await user.press("space", wait=False)
        await user.press(key)
        assert page.now < page.talk.seconds


async def test_without_a_loudspeaker_it_says_so(run_app, empty, monkeypatch):
    monkeypatch.setattr("spkengine.tui.pages.player.play", playback.play)
    monkeypatch.setitem(
        sys.modules, "sounddevice", SimpleNamespace(default=SimpleNamespace(device={"output": -1}))
    )
    async with run_app(empty, demo=True) as user:
        await user.press("f4", "1", "space")
        await user.is_told("There is no loudspeaker")
        assert "Space Play" in user.screen


async def test_after_listening_a_stranger_is_heard_again_and_named(run_app, empty, say, played):
    say(sound := john_then_cori(10, 10))
    async with run_app(empty) as user:
        await user.press("f4", "ctrl+r", wait=False)
        page = user.app.page
        await user.until(lambda: page.now > 19.7)
        await user.press("ctrl+r", "end", "enter")
        first = round(page.list.current.start * 16_000)
        np.testing.assert_allclose(played[0][:8_000], sound.samples[first : first + 8_000, 0], atol=1e-4)
        await user.press("n")
        await user.enter("cori")
        assert list(page.talk.lanes) == ["Speaker 1", "cori"]
        await user.press("s")
        await user.enter("2")
        assert list(page.talk.lanes) == ["Speaker 1", "cori"]
    assert empty.verify("cori", SAMPLES / "probes" / "cori.opus")


async def test_live_the_speaker_shows_and_nothing_unsaved_is_lost_unasked(run_app, engine, say, tmp_path):
    say(john_then_cori())
    async with run_app(engine) as user:
        await user.press("f4", "ctrl+r", wait=False)
        page = user.app.page
        await user.until(lambda: page.now > 27.7)
        assert "cori" in user.reads(page.speaker)
        assert "0:00 0:05 0:10 0:15 0:20 0:25" in user.reads(page.timeline)
        await user.press("ctrl+r")
        assert list(reports.talk_time(page.talk.turns))[:2] == ["john", "cori"]

        await user.press("ctrl+q")
        await user.choose("Save it")
        await user.enter("live.rttm")
        assert " cori " in (tmp_path / "live.rttm").read_text()
        await user.pilot.press("ctrl+q")
    assert user.app.return_code == 0


async def test_saving_replaces_no_store_however_often_it_is_asked(run_app, engine, tmp_path):
    engine.backup(tmp_path / "talk.csv")
    async with run_app(engine, demo=True) as user:
        await user.press("f4", "1", "ctrl+s")
        await user.enter("talk.csv")
        await user.press("enter")
        assert "Cannot write" in user.screen
    assert (tmp_path / "talk.csv").read_bytes().startswith(b"SQLite")
