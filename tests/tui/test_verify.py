"""The first journey, at 80x24."""

import threading

import numpy as np
import soundfile

from spkengine import Config, Engine, jobs
from spkengine.errors import MicrophoneError
from voices import noise, passage, probe, probe_file


async def test_the_demo_accepts_and_rejects_in_one_key_each(run_app, engine):
    async with run_app(engine, demo=True) as user:
        assert "“I am cori”" in user.screen
        await user.press("1")
        result = engine.verify("cori", probe_file("cori"))
        for shown in (
            "ACCEPTED: this is cori",
            f"score {result.score:.2f}",
            f"threshold {result.threshold:.2f}",
            "█",
        ):
            assert shown in user.reads(user.app.page.answer)
        await user.type("3")
        assert "REJECTED" in user.screen
        gauge = next(row for row in user.screen.splitlines() if "┃" in row)
        assert gauge.rindex("●") < gauge.index("┃")

        await user.type("JO")
        assert "REJECTED" not in user.screen, "the verdict was about cori"
        await user.type("2")
        assert "ACCEPTED: this is john" in user.screen
        await user.type("co2")
        assert "REJECTED: not taken for cori" in user.screen


async def test_a_file_is_judged_again_when_the_strictness_changes(run_app, engine):
    async with run_app(engine) as user:
        await user.enter("jo")
        await user.choose("Open a file")
        await user.enter(probe_file("john"))
        before = user.app.page.result
        assert before.accepted
        assert "1 stranger in 100 gets in" in user.screen
        await user.press("ctrl+t")
        assert "1 stranger in 1,000 gets in" in user.screen
        assert user.app.page.result.threshold > before.threshold
        await user.press("tab", "left", "left")
        assert user.app.page.result.false_accept_rate == 0.1

        pictures = set()
        for view in ("Waveform", "Spectrogram", "Cepstrum"):
            assert view in user.screen
            strips = user.app.page.clip_view.render_lines(
                user.app.page.clip_view.size.region.translate((0, 1))
            )
            pictures.add(str(list(strips[0])))
            await user.press("ctrl+g")
        assert len(pictures) == 3


async def test_the_strictness_is_shared_by_both_pages_and_remembered_in_the_store(run_app, engine, empty):
    async with run_app(engine, demo=True) as user:
        await user.press("f3", "1", "f1")
        await user.press("ctrl+t", "ctrl+t", "ctrl+t", wait=False)
        await user.press("f3")
        assert "1 stranger in 10 gets in" in user.screen
        assert user.app.page.results[0].false_accept_rate == 0.1
        await user.press("f1", "ctrl+t", "ctrl+t", "ctrl+q", wait=False)
    assert engine.verify("john", probe_file("john")).false_accept_rate == 0.01, "it is the app's alone"

    with Engine.open(engine.path) as again:
        async with run_app(again) as user:
            assert "1 stranger in 1,000 gets in" in user.screen
            await user.press("f5")
            await user.open(empty.path)
            await user.press("f1")
            assert "1 stranger in 100 gets in" in user.screen
    with Engine.open(engine.path, config=Config(false_accept_rate=0.02)) as configured:
        async with run_app(configured) as user:
            assert "1 stranger in 50 gets in" in user.screen


async def test_a_claim_with_a_second_voice_says_so_and_shows_no_score(run_app, engine, tmp_path):
    soundfile.write(
        tmp_path / "two.wav", np.concatenate([probe("john").samples, probe("cori", 0, 3).samples]), 16_000
    )
    async with run_app(engine) as user:
        await user.type("john")
        await user.open("two.wav")
        result, answer = user.app.page.result, user.reads(user.app.page.answer)
        assert result.score > result.threshold
        assert "REJECTED" in answer
        assert "More than one voice was heard" in answer
        assert not any(word in answer for word in ("score", "threshold", "┃"))


async def test_a_recording_ends_by_itself_or_by_enter_and_escape_discards_it(run_app, engine, say):
    async with run_app(engine) as user:
        await user.type("john")
        say(passage("john", 0, 15))
        await user.press("ctrl+r")
        assert user.app.page.result.accepted
        assert user.app.page.result.speech_seconds < 8

        for key in ("escape", "enter"):
            say(probe("john", 0, 0.4))
            await user.press("ctrl+r", wait=False)
            await user.sees("[b]Desk")
            await user.sees("of 4 s")
            await user.press(key)
            assert "ACCEPTED" not in user.screen
            assert ("INCONCLUSIVE" in user.screen) == (key == "enter")
        assert "a decision needs 0.6 s" in user.reads(user.app.page.answer)


async def test_bad_input_is_explained_and_the_next_claim_works(run_app, engine, tmp_path, monkeypatch):
    def no_microphone():
        raise MicrophoneError("recording needs PortAudio: install it")

    monkeypatch.setattr("spkengine.audio.microphone.input_devices", no_microphone)
    (tmp_path / "[red]x\x1b[2J.wav").write_text("no audio")
    soundfile.write(tmp_path / "hiss.wav", noise(2).samples, 16_000)
    soundfile.write(tmp_path / "empty.wav", [], 16_000)
    async with run_app(engine) as user:
        await user.press("ctrl+r")
        assert "needs PortAudio" in user.screen
        await user.open("[red]")
        assert "not audio" in user.reads(user.app.page.answer)
        assert "\x1b" not in user.screen
        for name in ("hiss", "empty"):
            await user.open(name)
            await user.press("ctrl+g", "ctrl+g", "ctrl+g")
            assert "INCONCLUSIVE" in user.screen
        await user.type("zz")
        await user.press("ctrl+o")
        await user.is_told("First choose")
        await user.press("ctrl+u")
        await user.open(probe_file("cori"))
        assert "ACCEPTED" in user.screen


async def test_slow_work_leaves_the_keys_alive_and_escape_stops_it(run_app, engine, monkeypatch):
    stopped = threading.Event()

    def for_ever(*_, **__):
        try:
            while not stopped.wait(0.01):
                jobs.checkpoint()
        finally:
            stopped.set()

    monkeypatch.setattr(Engine, "verify", for_ever)
    async with run_app(engine, demo=True) as user:
        await user.press("1", wait=False)
        await user.sees("Verifying…")
        await user.press("f5", "f1", wait=False)
        assert not stopped.is_set()
        await user.press("escape")
        assert stopped.is_set()
        await user.is_told("Cancelled")


async def test_the_mouse_alone_is_enough(run_app, engine):
    async with run_app(engine, demo=True) as user:
        await user.click("● john")
        await user.click("Sample: john")
        assert "ACCEPTED: this is john" in user.screen
        await user.click("^T Strictness")
        assert "1 stranger in 1,000 gets in" in user.screen
        await user.click("F3 Identify")
        await user.click("Open files")
        await user.click("Esc Cancel")
        await user.click("Sample: cori")
        assert "IDENTIFIED: cori" in user.screen
