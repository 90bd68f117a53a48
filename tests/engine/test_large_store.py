"""Thousands of made-up people beside two real ones."""

import sqlite3
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from spkengine import Engine
from spkengine.engine import cache, impostors
from spkengine.engine.directory import MOST_FOUND
from spkengine.engine.exchange import imported
from spkengine.scoring.impostors import TRIAL
from spkengine.store import blocks
from voices import passage, probe

PEOPLE = 5_000


def made_up(engine, vectors, name="person {}"):
    like = engine.embed(passage("cori"))
    return [(name.format(row), replace(like, vector=vector)) for row, vector in enumerate(vectors)]


@pytest.fixture
def large(empty, monkeypatch):
    """Of many blocks, of which an enrolment reads a few."""
    monkeypatch.setattr(blocks, "MOST_BYTES", 1 << 16)
    monkeypatch.setattr(impostors, "_BLOCKS_AT_ONCE", 10)
    monkeypatch.setattr(cache, "_RUN_PEOPLE", 1_024)
    for module in (cache, impostors):
        monkeypatch.setattr(module, "MOST_COMPARED", 1_000)
    people = made_up(empty, np.random.default_rng(0).normal(size=(PEOPLE, 192)))
    people[400] = "john", empty.embed(passage("john"))
    empty.add_voiceprints(people)
    return empty


def trials_of(engine):
    with closing(sqlite3.connect(engine.path)) as db:
        return [np.frombuffer(blob, TRIAL) for (blob,) in db.execute("SELECT trials FROM trials")]


def test_identify_agrees_with_verify_and_follows_changes(large):
    found = large.identify(probe("john"))
    assert found.name == "john"
    assert [one.score for one in found.candidates] == [
        large.verify(one.name, probe("john")).score for one in found.candidates
    ]
    assert large.identify(probe("cori")).decision == "unknown"
    large.rename("john", "Jöhn")
    assert large.identify(probe("john")).candidates[1:] == found.candidates[1:]
    large.rename(large.identify(probe("john")).name, "john")
    large.enroll("cori", passage("cori"))
    large.remove("john")
    assert [large.identify(probe(name)).name for name in ("john", "cori")] == [None, "cori"]


def test_a_look_alike_is_found_among_the_latest_and_after_a_search_among_everyone(large):
    large.enroll("cori", passage("cori"))
    assert large.enroll("cori again", passage("cori", 0, 10)).sounds_like == "cori"
    large.identify(probe("john"))
    assert large.enroll("john again", passage("john", 0, 10)).sounds_like == "john"


def test_the_kept_trials_are_searches_of_everyone_and_forget_the_removed(large):
    before = trials_of(large)
    assert [round(own["among"].sum()) for own in before] == [PEOPLE] * 128
    nearest = int(before[0]["id"][0])
    large.remove(large.directory()[nearest - 1].name)
    after = trials_of(large)
    assert nearest not in np.concatenate(after)["id"]
    assert after[0]["among"].sum() == pytest.approx(PEOPLE * 7 / 8)


def test_the_rate_holds_where_a_few_in_a_thousand_sound_alike(empty):
    """Random pairs hardly ever meet them, but every search does."""
    rng = np.random.default_rng(0)
    families = rng.normal(size=(300, 192))
    vectors = families[rng.integers(300, size=3_200)] + 0.5 * rng.normal(size=(3_200, 192))
    people = made_up(empty, vectors)
    empty.add_voiceprints(people[:3_000])
    model, gallery = empty._cache.current()
    threshold = empty.identify(probe("john")).threshold
    strangers = list(map(model.as_probe, imported(model, [one for _, one in people[3_000:]])))
    plain = np.array([gallery.best(one, 1)[1][0] for one in strangers])
    assert (gallery.correction.model_copy(update={"stretch": 1}).apply(plain) >= threshold).mean() > 0.1
    assert np.mean([gallery.search(one, 1)[0].score >= threshold for one in strangers]) <= 0.02


def test_a_rate_that_verify_takes_is_taken_among_any_number(engine):
    rate = 1.01 * engine._cache.model().calibration.lowest_rate
    assert engine.identify(probe("john"), false_accept_rate=rate).false_accept_rate == rate
    assert engine.identify(probe("john"), false_accept_rate=rate / 2).decision == "inconclusive"


def test_the_directory_says_what_speakers_does(large):
    large.directory()
    with Engine.open(large.path) as other:
        other.enroll("john", probe("john"))
        other.enroll("Zoë", passage("cori"))
        other.set_profile("person 7", age=40)
        other.rename("person 8", "山田")
        other.remove("person 0")
    directory = large.directory()
    assert list(directory.by_name()) == large.speakers()
    assert [one.name for one in (*directory[:2], directory[-1])] == ["person 1", "person 2", "Zoë"]
    assert [directory.place(name) for name in ("ZOË", "Zoe", "person 1", "person")] == [
        PEOPLE - 1,
        None,
        0,
        None,
    ]


def test_a_search_of_names_has_the_best_first_however_many_match(large):
    for old, new in {4_000: "Sonja", 4_001: "Ada Son", 4_002: "són", 4_003: "Son"}.items():
        large.rename(f"person {old}", new)
    search = large.directory().search
    assert [one.name for one in search("son")[:5]] == ["Son", "són", "Sonja", "Ada Son", "person 0"]
    assert (len(search("son")), len(search("n 499")), len(search("nobody"))) == (MOST_FOUND, 11, 0)


def test_everyone_is_exported_once_though_the_store_changes_meanwhile(large):
    names, exported = list(large.directory().names()), {}
    for name, voiceprint in large.voiceprints():
        assert name not in exported
        exported[name] = voiceprint
        if name == "person 4990":
            large.add_voiceprints((f"late {row}", voiceprint) for row in range(100))
        if name == "person 0":
            large.remove("person 4000")
    names.remove("person 4000")
    assert list(exported) == [*names, *(f"late {row}" for row in range(100))]
    assert exported["john"] == large.voiceprint("john")


def test_the_command_lists_some_or_all(large, cli, monkeypatch):
    def listed(*arguments):
        return cli("speakers", *arguments, "--store", large.path).out.splitlines()

    assert [line.split()[0] for line in listed("OHN")] == ["Name", "john"]
    assert listed("[b]") == ["Nobody has '[b]' in their name."]
    assert (len(listed("--limit", 3)), len(listed()), listed()[1][:4]) == (4, PEOPLE + 1, "john")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert (len(listed()), "of 5,000 people" in listed()[-1], len(listed("--json"))) == (1_002, True, PEOPLE)
