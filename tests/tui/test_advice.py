"""What the app says of a store without being asked."""

import logging

from release_stores import released_store
from spkengine import Engine
from spkengine.builtin.compact import Compact
from spkengine.errors import ModelError
from voices import another_voice, passage


async def test_it_says_when_people_are_hard_to_tell_apart_for_as_long_as_they_are(run_app, engine):
    twins = [f"twin {number}" for number in range(6)]
    async with run_app(engine) as user:
        await user.press("f7")
        assert "F7" not in user.screen
        for number, name in enumerate(twins):
            engine.enroll(
                name, another_voice(passage("john", 3 * number, 3 * number + 8), 0.94 + 0.02 * number)
            )
        await user.sees("8 people")
        await user.press("f5")
        assert "of speech" in user.screen, "the profile has room below it"
        await user.click("hard to tell apart")
        assert engine.advice()[0] in user.reads(user.app.screen.frame)
        await user.press("enter")
        for name in twins:
            engine.remove(name)
        await user.until(lambda: "F7" not in user.screen)


async def test_an_outdated_store_is_moved_only_when_the_user_agrees(run_app, tmp_path):
    store = released_store("calibrated", tmp_path)
    with Engine.open(store, backend="gmm-ubm") as chosen:
        async with run_app(chosen) as user:
            assert "outdated" not in user.screen
    with Engine.open(store) as engine:
        async with run_app(engine) as user:
            assert "The backend is outdated" in user.screen
            await user.press("f7")
            assert "gives up any model or calibration of your own" in user.reads(user.app.screen.frame)
            await user.press("enter")
            assert engine.backend == "gmm-ubm"
            await user.choose("Move the store")
            await user.choose("Move to today's default")
            await user.is_told("with compact")
            assert "outdated" not in user.screen


async def test_a_store_without_its_speech_says_why_it_cannot_move(run_app, tmp_path):
    with Engine.open(released_store("no-speech", tmp_path)) as engine:
        async with run_app(engine) as user:
            await user.press("f7")
            await user.choose("Move to today's default")
            await user.is_told("has not kept the speech")


async def test_notices_show_in_the_app_and_reach_no_other_handler(
    run_app, engine, tmp_path, caplog, monkeypatch
):
    class Remote(Compact):
        name, precedence = "remote", 99

        def fetch(self, download):
            raise ModelError("[red]no route")

    open_store = Engine.open
    monkeypatch.setattr(Engine, "open", lambda path, **how: open_store(path, plugins=[Remote], **how))
    async with run_app(engine) as user:
        await user.press("f5")
        await user.open(released_store("default", tmp_path))
        assert "from gmm-ubm to compact" in user.reads(user.app.screen.frame)
        await user.press("enter")

        # Only a download that was allowed is reported, and the real hub must stay out of it.
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.delenv("SPKENGINE_OFFLINE")
        await user.choose("Start a new store")
        await user.enter("new.db")
        assert "remote cannot be had now ([red]no route)" in user.reads(user.app.screen.frame)
        await user.press("enter")
        assert "Store · new.db" in user.screen
    logging.getLogger("spkengine").warning("after")
    assert caplog.messages == ["after"]
