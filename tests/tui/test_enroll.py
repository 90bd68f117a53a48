import shutil

import numpy as np
import soundfile
from PIL import Image

from spkengine.demo import SAMPLES
from voices import noise, passage, passage_file, probe_file


async def test_from_an_empty_store_to_an_accepted_claim(run_app, empty, say, tmp_path):
    Image.new("RGB", (40, 30), "#ff0000").save(tmp_path / "me.png")
    async with run_app(empty) as user:
        assert "Press F2 and enrol the first person" in user.reads(user.app.page.answer)
        await user.press("f2", "ctrl+r")
        assert "A name comes first" in user.screen
        await user.type("[bold]x")
        await user.press("down")
        await user.type("4x")
        await user.press("ctrl+r")
        assert "An age is a whole number" in user.screen
        await user.press("down")
        await user.enter("41")
        await user.choose("Choose a picture")
        await user.enter("me")

        say(passage("john", 0, 9))
        await user.press("ctrl+r", wait=False)
        await user.sees("Enrolling [bold]x · 0:09")
        await user.press("enter")
        person = empty.speaker("[bold]x")
        assert (person.age, person.has_avatar, person.ready) == (41, True, True)
        assert f"{person.speech_seconds:.1f} of 20 s" in user.screen
        assert any(
            cell.style.color.name == "#ff0000" for row in user.cells for cell in row if "▀" in cell.text
        )

        await user.press("ctrl+l")
        await user.open(passage_file("john"))
        assert empty.speaker("[bold]x").clips == 2
        assert "That is enough" in user.screen
        await user.press("f1")
        await user.open(probe_file("john"))
        assert "ACCEPTED: this is [bold]x" in user.screen


async def test_another_voice_is_added_only_when_the_user_insists(run_app, engine):
    async with run_app(engine) as user:
        await user.press("f2")
        await user.type("John")
        await user.open(passage_file("cori"))
        assert "Somebody else?" in user.screen
        assert "very different microphone" in user.reads(user.app.screen.frame)
        assert "--force" not in user.screen
        await user.press("enter")
        assert engine.speaker("john").clips == 1
        await user.open(passage_file("cori"))
        await user.choose("It is the same person")
        assert engine.speaker("john").clips == 2


async def test_the_next_persons_speech_cannot_go_to_the_last_name(run_app, empty):
    async with run_app(empty) as user:
        await user.press("f2")
        await user.enter("john")
        await user.open(passage_file("john"))
        assert "Next person" in user.screen
        assert user.app.page.name_field.value == ""
        await user.press("ctrl+o")
        assert "A name comes first" in user.screen
        await user.type("cori")
        assert "john" not in user.screen
        await user.open(passage_file("cori"))
        assert [(one.name, one.clips) for one in empty.speakers()] == [("cori", 1), ("john", 1)]


async def test_two_voices_are_refused_with_their_times_and_can_be_forced(run_app, empty, tmp_path):
    (folder := tmp_path / "people" / "ann").mkdir(parents=True)
    both = np.concatenate([passage(name, 0, 8).samples for name in ("john", "cori")])
    soundfile.write(folder / "[b]both.wav", both, 16_000)
    async with run_app(empty) as user:
        await user.press("f2")
        await user.choose("Enrol a folder")
        await user.enter("peo")
        await user.press("enter")
        assert "enrol that person by name" in user.reads(user.app.page.panel)
        assert "--" not in user.screen

        await user.press("escape")
        await user.type("ann")
        await user.open(folder / "[b]both.wav")
        said = user.reads(user.app.screen.frame)
        assert "has more than one voice: one speaks at 0.0-" in said
        assert ("--" in said, empty.speakers()) == (False, [])
        await user.choose("It is all one person")
        assert [clip.source for clip in empty.clips("ann")] == ["[b]both.wav"]


async def test_a_folder_of_people_names_each_one_who_failed(run_app, empty, tmp_path):
    shutil.copytree(SAMPLES / "enroll", tmp_path / "people")
    for number in range(6):
        (tmp_path / "people" / f"bad {number}").mkdir()
        (tmp_path / "people" / f"bad {number}" / "a.wav").write_text("no audio")
    async with run_app(empty) as user:
        await user.press("f2")
        await user.choose("Enrol a folder")
        await user.enter("peo")
        await user.press("enter")
        assert [one.name for one in empty.speakers()] == ["cori", "john"]
        assert "Enrolled 2 of 8 people" in user.screen
        await user.press("end")
        await user.sees("bad 5:")


async def test_the_rooms_noise_is_recorded_and_put_to_use(run_app, engine, say):
    async with run_app(engine) as user:
        await user.press("f2")
        await user.choose("Record the room's noise")
        say(noise(4))
        await user.choose("Record it now")
        assert engine.has_noise
        await user.choose("Switch to the ltsd")
        assert engine.recipe.vad.name == "ltsd"
