from spkengine.tui.app import PAGES
from spkengine.tui.dialogs.help import Help, keys_of


async def test_every_page_explains_itself_and_each_key_of_its_key_bar(run_app, engine):
    async with run_app(engine, demo=True, size=(80, 24)) as user:
        for number, kind in enumerate(PAGES, 1):
            await user.press(f"f{number}")
            described = {*keys_of(user.app.page), *keys_of(user.app), "?"}
            for _, binding, _, _ in user.app.active_bindings.values():
                if binding.show:
                    assert (binding.key_display or binding.key.title()) in described
            assert "Help" in user.screen.splitlines()[-1]
            await user.press("f8")
            assert f"Help · {kind.TITLE}" in user.screen
            assert kind.ABOUT[:40] in user.screen
            await user.press("escape")


async def test_a_question_mark_is_help_except_where_it_is_typed(run_app, engine):
    async with run_app(engine) as user:
        await user.press("f2")
        await user.pilot.press("?")
        assert (user.app.page.name_field.value, "F8 Help" in user.screen) == ("?", True)
        await user.press("enter")
        assert "? Help" in user.screen
        await user.pilot.press("?")
        await user.sees("Help · Enrol")
        await user.pilot.press("?")
        await user.until(lambda: not isinstance(user.app.screen, Help))


async def test_a_dialog_has_its_own_help_and_is_as_it_was_afterwards(run_app, engine):
    async with run_app(engine) as user:
        await user.press("f5", "ctrl+s")
        await user.type("half")
        await user.press("f8")
        assert "Go ahead with what is typed" in user.screen
        await user.press("escape")
        assert "half" in user.screen
        await user.press("escape", "f6")
        await user.choose("Strictness")
        await user.pilot.press("?")
        await user.sees("Move among the answers")
