"""The Speakers and Settings pages."""

import shutil

import pytest
from PIL import Image

from release_stores import released_store
from spkengine import Engine, Turn
from spkengine.tui.pages.conversation import ConversationPage
from spkengine.tui.widgets.lanes import Talk
from voices import passage, probe_file


def names(engine):
    return [one.name for one in engine.speakers()]


async def test_a_person_is_renamed_and_removed_and_a_backup_brings_them_back(run_app, engine, tmp_path):
    async with run_app(engine) as user:
        await user.press("f5")
        await user.type("jo")
        await user.press("ctrl+l")
        await user.enter("CORI")
        assert names(engine) == ["cori", "john"]
        assert "already" in user.screen
        await user.press("ctrl+u")
        await user.type("[/]山田")
        await user.press("down")
        await user.enter("52")
        assert engine.speaker("[/]山田").age == 52
        assert "Age 52" in user.screen

        await user.press("ctrl+s")
        await user.enter("copy.db")
        await user.choose("Remove…")
        assert "Remove [/]山田?" in user.screen
        await user.press("enter")
        assert len(names(engine)) == 2
        await user.choose("Remove…")
        await user.choose("Remove")
        assert names(engine) == ["cori"]
        await user.is_told("Removed [/]山田.")

        await user.choose("Restore")
        await user.enter("copy.db")
        await user.choose("Replace it")
        assert "● [/]山田" in user.screen


async def test_clips_are_taken_back_one_by_one_but_not_the_last(run_app, engine, tmp_path):
    engine.enroll("john", shutil.copy(probe_file("cori"), tmp_path / "[red]slip.opus"), force=True)
    engine.enroll("john", passage("john", 0, 6))
    async with run_app(engine) as user:
        await user.press("f5", "down")
        await user.choose("Clips")
        await user.choose("2. [red]slip.opus")
        await user.press("enter")
        assert len(engine.clips("john")) == 3
        await user.choose("Clips")
        for label, left in (("2. [red]slip.opus", [1, 3]), ("3. Recording", [1])):
            await user.choose(label)
            await user.choose("Take it back")
            assert [clip.id for clip in engine.clips("john")] == left
            assert f"Took back clip {label[0]}" in user.screen
        assert "The last clip cannot be taken back" in user.screen
        await user.press("enter")
        assert "in 1 clip" in user.screen


async def test_features_are_offered_only_to_a_backend_that_takes_them(run_app, engine):
    async with run_app(engine) as user:
        await user.press("f6")
        assert "Features" not in user.screen
        page = user.app.page
        page.plugins.place([one.name for one in page.plugins.items].index("mfcc"))
        await user.press("tab", "tab", "enter")
        await user.is_told("compact has its own features")
        engine.rebuild("vq")
        await user.sees("Features")


async def test_plain_settings_come_first_and_the_strictness_is_one(run_app, engine):
    async with run_app(engine) as user:
        await user.press("f6")
        plain, advanced = user.screen.split("Advanced", 1)
        assert all(one in plain for one in ("Microphone", "1 stranger in 100 gets in"))
        assert all(
            one in advanced for one in ("compact, with its own features", "Speech detector", "Calibrate")
        )
        await user.choose("Strictness")
        await user.choose("1 stranger in 1,000")
        assert "1 stranger in 1,000 gets in" in user.screen
        await user.press("f1", "ctrl+t", "f6")
        assert "1 stranger in 10,000 gets in" in user.screen
    assert engine.strictness == 0.0001


async def test_an_old_backup_is_restored_and_stays_as_it_was(run_app, engine, tmp_path):
    (tmp_path / "old").mkdir()
    backup = released_store("vq", tmp_path / "old")
    before = backup.read_bytes()
    async with run_app(engine) as user:
        await user.press("f5")
        await user.choose("Restore")
        await user.enter(backup)
        await user.choose("Replace it")
        await user.is_told("Restored")
    assert engine.backend == "vq"
    assert backup.read_bytes() == before


async def test_calibrating_leaves_a_model_that_was_changed_meanwhile(run_app, engine, monkeypatch):
    def overtaken(self, folder, *, progress):
        model = self.model
        with Engine.open(engine.path) as other:
            other.rebuild("vq")
        return model

    monkeypatch.setattr(Engine, "calibrated_model", overtaken)
    async with run_app(engine) as user:
        await user.press("f6")
        await user.choose("Calibrate")
        await user.choose("On the people enrolled")
        await user.is_told("was changed elsewhere meanwhile")
    assert engine.backend == "vq"


async def test_a_person_is_taken_to_another_page_with_their_picture(run_app, engine, tmp_path):
    Image.new("RGB", (40, 40), "#ff0000").save(tmp_path / "red.png")
    engine.set_profile("john", avatar=tmp_path / "red.png")
    async with run_app(engine) as user:
        for label, shown in (("Verify", "“I am john”"), ("Add more speech", "more of their speech")):
            await user.press("f5", "down")
            await user.choose(label)
            assert shown in user.screen
            assert any("#ff0000" in str(cell.style) for row in user.cells for cell in row)


async def test_another_store_is_opened_and_a_file_that_is_none_is_refused(run_app, engine, empty, tmp_path):
    (tmp_path / "notes.txt").write_text("no store, though long enough to be taken for one " * 20)
    async with run_app(engine, demo=True) as user:
        await user.press("1", "f5")
        await user.open("notes.txt")
        await user.is_told("store")
        assert user.app.session.engine is engine
        await user.open(empty.path)
        assert "0 people" in user.screen
        await user.press("f1")
        assert user.app.page.result is None
        assert "Nobody is enrolled yet" in user.screen


async def test_what_another_program_enrols_appears(run_app, engine):
    async with run_app(engine) as user:
        with Engine.open(engine.path) as other:
            other.enroll("José Jo", passage("john", 0, 8))
            other.enroll("ajo", passage("john", 0, 8))
        await user.sees("4 people")
        await user.type("jose")
        assert "“I am José Jo”" in user.screen
        assert [one.name for one in user.app.session.view.search("JO")] == ["john", "José Jo", "ajo"]


async def test_the_microphone_and_the_backend_are_changed(run_app, engine, say):
    async with run_app(engine) as user:
        await user.press("f6")
        await user.choose("Microphone")
        await user.choose("[b]Desk")
        assert engine.input_device == "[b]Desk"
        assert "[b]Desk" in user.screen

        await user.choose("Backend")
        await user.choose("vq")
        await user.enter("many")
        assert "centroids: Input should be" in user.screen
        assert engine.backend == "compact"
        await user.press("ctrl+u")
        await user.enter("16")
        assert (engine.backend, engine.recipe.backend.options["centroids"]) == ("vq", 16)
        await user.is_told("Rebuilt 2 people with vq")
        await user.press("f3")
        await user.open(probe_file("john"))
        assert "1 john" in user.screen


@pytest.mark.parametrize(
    ("leave", "next_step"), [("Open another store", "A store"), ("Start a new store", "New store")]
)
async def test_leaving_the_store_asks_about_a_conversation_heard_live(run_app, engine, leave, next_step):
    async with run_app(engine) as user:
        user.app.query_one(ConversationPage)._stopped(Talk.of([Turn(start=0, end=3, name="john")]))
        await user.press("f5")
        await user.choose(leave)
        assert "has not been saved" in user.screen
        await user.choose("Discard it")
        assert next_step in user.screen
