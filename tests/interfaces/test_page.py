# ruff: noqa: F811 - the fixtures are imported
import base64
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.signal import correlate

from browser import browser, tab, watched_tab  # noqa: F401
from spkengine import Turn, audio, page
from spkengine.errors import ArgumentError, AudioError
from spkengine.page import render_page
from voices import RATE, encoded, passage, passage_file, resampled, silence

SOUND = passage_file("john")
TURNS = [
    Turn(start=1, end=6, name="Ada"),
    Turn(start=8, end=10, name=None, speaker="Speaker 1"),
    Turn(start=10, end=13, name="Ada"),
    Turn(start=16, end=22, name=None, speaker="Speaker 1"),
]
CUES = [(1, 6, "Ada", "Good morning."), (8, 10, "Speaker 1", "Un café,\nmerci."), (14, 15, None, "[door]")]


@pytest.fixture
def show(tab, tmp_path):
    def show(turns=TURNS, *, audio=SOUND, title="Talk", cues=(), tab=tab):
        render_page(turns, audio=audio, out=tmp_path / "page.html", title=title, cues=cues)
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    return show


def player(tab, what):
    return tab.locator("audio").evaluate(f"(audio) => audio.{what}")


def current(tab):
    return tab.locator(".row[aria-current] .at")


def sound_in(text):
    return audio.read(b"".join(map(base64.b64decode, re.findall(r'class="sound">([^<]*)', text))))


def test_it_shows_talk_time_and_fetches_nothing(show, tab):
    asked = []
    tab.on("request", lambda request: asked.append(request.url.partition(":")[0]))
    show()
    expect(tab.locator(".who")).to_have_text(["Ada0:08 · 50%", "Speaker 10:08 · 50%"])
    expect(tab.get_by_text("This page holds the recording")).to_be_visible()
    assert set(asked) <= {"file", "blob", "data"}
    assert asked.count("file") == 1
    assert "default-src 'none'" in tab.locator("meta[http-equiv]").get_attribute("content")


def test_the_player_jumps_to_a_turn_and_follows_along(show):
    tab = show()
    tab.locator(".row").nth(1).click()
    assert 8 <= player(tab, "currentTime") < 13
    expect(current(tab)).to_have_text("0:10", timeout=20_000)
    assert player(tab, "duration") == pytest.approx(passage("john").seconds, abs=0.05)
    tab.get_by_label("Pause").click()
    assert player(tab, "paused")


def test_a_click_on_the_timeline_goes_to_the_start_of_that_turn(show):
    tab = show(audio=None)
    track = tab.locator(".track").nth(1)
    track.click(position={"x": track.bounding_box()["width"] * 20 / 22, "y": 10})
    expect(tab.locator("#time")).to_have_text("0:16 / 0:22")


def test_time_labels_stand_at_their_times_at_any_zoom(show):
    tab = show([Turn(start=0, end=10, name="Ada"), Turn(start=60, end=480, name="Bo")], audio=None)
    for _ in range(3):
        label, turn = tab.locator("#axis").get_by_text("1:00"), tab.locator(".track path").nth(1)
        left = turn.evaluate("(path) => path.getBoundingClientRect().x")
        assert label.bounding_box()["x"] == pytest.approx(left, abs=1)
        tab.get_by_label("Zoom in").click()


def test_the_keyboard_does_it_all(show):
    tab = show()
    while not tab.locator(".row:focus").count():
        tab.keyboard.press("Tab")
    for key in ("End", "Enter", "Space"):
        tab.keyboard.press(key)
    expect(current(tab)).to_have_text("0:16")
    assert player(tab, "paused")
    before = player(tab, "currentTime")
    tab.keyboard.press("ArrowLeft")
    assert player(tab, "currentTime") == pytest.approx(before - 5, abs=0.3)
    tab.keyboard.press("n")
    expect(tab.get_by_label("Pause")).to_be_visible()
    tab.keyboard.press("/")
    tab.keyboard.type("speaker 1")
    expect(tab.locator(".row:visible")).to_have_count(2)


def test_a_transcript_is_listed_searched_and_narrowed_to_a_speaker(show):
    tab = show(cues=CUES)
    said = tab.locator(".said:visible")
    expect(said).to_have_text(["Good morning.", "Un café, merci.", "[door]"])
    tab.get_by_label("Search").fill("CAFE")
    expect(said).to_have_text(["Un café, merci."])
    tab.locator(".who").first.click()
    expect(tab.get_by_text("Nothing to list")).to_be_visible()
    tab.get_by_label("Search").fill("")
    expect(said).to_have_text(["Good morning."])


def test_names_titles_and_words_stay_text(show):
    text = """</script><b class="x">$title &amp; 'co'</b><!--"""
    tab = show([Turn(start=0, end=1, name=text)], title=text, cues=[(0, 1, text, text)])
    assert tab.title() == text
    expect(tab.locator("h1, bdi, .said")).to_have_text([text] * 4)
    expect(tab.locator("b")).to_have_count(0)


def test_an_enrolled_speaker_2_is_not_the_stranger(show):
    tab = show([Turn(start=0, end=1, name="Speaker 2"), Turn(start=1, end=2, name=None, speaker="Speaker 2")])
    expect(tab.locator(".who bdi")).to_have_text(["Speaker 2 (enrolled)", "Speaker 2"])


def test_with_no_turns_and_no_sound_it_says_so(show):
    tab = show([], audio=None)
    expect(tab.get_by_text("holds no sound")).to_be_visible()
    expect(tab.get_by_label("Play")).to_be_hidden()
    for key in ("n", "p", "Space", "+", "ArrowRight"):
        tab.keyboard.press(key)
    expect(tab.locator("#time")).to_have_text("0:00 / 0:00")


def test_a_phone_shows_the_turn_among_thousands(show, browser):
    turns = [Turn(start=3 * n, end=3 * n + 2, name=f"{'Long name ' * 9}{n % 12}") for n in range(5_000)]
    with watched_tab(browser, viewport={"width": 360, "height": 700}, color_scheme="dark") as phone:
        show(turns, audio=None, tab=phone).get_by_label("Position").fill("9001")
        expect(current(phone)).to_have_text("2:30:00")
        expect(current(phone)).to_be_in_viewport()
        assert phone.evaluate("document.documentElement.scrollWidth") == 360
        expect(phone.locator("body")).to_have_css("background-color", "rgb(17, 19, 24)")


def test_it_can_be_read_without_scripts(show, browser):
    with watched_tab(browser, java_script_enabled=False) as plain:
        assert show(cues=CUES, tab=plain).get_by_text("Good morning.").is_visible()


def test_the_sound_keeps_the_times_of_the_turns(tmp_path):
    (file := tmp_path / "talk.wav").write_bytes(encoded(resampled(passage("john"), 44_100)))
    given, held = audio.read(file), sound_in(render_page(TURNS, audio=file, title=""))
    late = slice(18 * RATE, 22 * RATE)
    assert abs(correlate(held[late], given[late], "same").argmax() - 2 * RATE) < RATE / 500


def test_past_the_limit_it_holds_the_opening_and_says_so(monkeypatch):
    monkeypatch.setattr(page, "MOST_HOURS", 5 / 3600)
    text = render_page(TURNS, audio=SOUND, title="")
    assert len(sound_in(text)) / RATE == pytest.approx(5, abs=0.05)
    assert "the recording up to 0:05" in text
    assert text.count("data-start") == len(TURNS)


def test_a_recording_of_no_length_has_no_player(tmp_path):
    (file := tmp_path / "empty.wav").write_bytes(encoded(silence(0)))
    assert "holds no sound" in render_page([], audio=file, title="")


def test_bad_input_is_named_and_nothing_is_written(tmp_path):
    (file := tmp_path / "talk.wav").write_text("not sound")
    with pytest.raises(AudioError, match=r"talk\.wav"):
        render_page(TURNS, audio=file, out=tmp_path / "page.html", title="")
    with pytest.raises(ArgumentError, match="an input"):
        render_page(TURNS, audio=file, out=file, title="")
    with pytest.raises(ArgumentError, match="from 1 to nan"):
        render_page(TURNS, audio=None, title="", cues=[(1, np.nan, None, "")])
    assert list(tmp_path.iterdir()) == [file]
