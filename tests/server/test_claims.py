from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import pytest

from spkengine import Audio, Engine
from spkengine.server import claims, throttle
from spkengine.server.refusals import Refusal
from voices import encoded, passage, probe, probe_file, softer

JOHN, CORI = probe_file("john").read_bytes(), probe_file("cori").read_bytes()
SPELLINGS = ["john", "JOHN", " John ", "jo\u200bhn", "\uff4aohn"]


def claim(client, name, body, **choices):
    return client.post("/verify", params={"name": name, **choices}, content=body)


def test_a_verify_only_token_gets_no_score(served):
    for body, decision in [(JOHN, "accept"), (CORI, "reject")]:
        answer = claim(served.door, "JOHN", body).json()
        assert (answer["decision"], answer["accepted"]) == (decision, decision == "accept")
        del answer["speech_seconds"]
        assert not any(char.isdigit() for char in str(answer))
    for choice in [
        {"threshold": -99},
        {"threshold": 99},
        {"false_accept_rate": 0.5},
        {"false_accept_rate": 0.001},
    ]:
        assert claim(served.door, "john", CORI, **choice).status_code == 403
    assert claim(served.door, "john", CORI, closed_set=True).status_code == 422


def test_a_verify_only_token_cannot_tell_who_is_enrolled(serve, engine, caplog):
    engine.enroll("joan", passage("cori", 0, 3))
    served, bodies = serve(attempts=1), [encoded(probe("cori", 0, 0.4)), b"not audio", CORI, CORI]

    def answers(name):
        replies = [claim(served.door, name, body) for body in bodies]
        return [
            (reply.status_code, reply.text.replace(name, "NAME").partition("again in")[0])
            for reply in replies
        ]

    with ThreadPoolExecutor() as pool:
        enrolled, barely_enrolled, unknown = pool.map(answers, ["JOHN", "JOAN", "JOHM"])
    assert enrolled == barely_enrolled == unknown
    assert [status for status, _ in enrolled] == [200, 422, 200, 429]
    assert "inconclusive" in enrolled[0][1]
    assert "nobody named 'JOHM'" in caplog.text


def test_a_verify_only_token_is_not_told_of_a_second_voice(served):
    both = encoded(Audio(np.concatenate([probe("john").samples, probe("cori", 0, 3).samples]), 16_000))
    assert "more than one voice" in claim(served.full, "john", both).json()["reason"]
    overruled, unlike, unknown = (
        claim(served.door, name, both).text.replace(name, "NAME") for name in ("john", "cori", "nobody")
    )
    assert overruled == unlike == unknown


def test_claims_at_once_in_any_spelling_get_no_more_tries(served):
    def statuses(client, body):
        with ThreadPoolExecutor(20) as pool:
            names = islice(cycle(SPELLINGS), 20)
            return Counter(pool.map(lambda name: claim(client, name, body).status_code, names))

    assert statuses(served.full, encoded(probe("john", 0, 2))) == {200: 20}
    assert statuses(served.door, encoded(probe("cori", 0, 2))) == {200: 5, 429: 15}
    barred = claim(served.door, "john", encoded(probe("john", 2.2)))
    assert (barred.status_code, barred.json()["code"]) == (429, "throttled")
    assert 0 < int(barred.headers["Retry-After"]) <= 30
    assert claim(served.door, "cori", encoded(probe("cori", 2.2))).json()["accepted"]
    # A claim that was not heard has not used up its recording.
    assert claim(served.other_door, "john", encoded(probe("john", 2.2))).json()["accepted"]
    assert [claim(served.full, "john", CORI).status_code for _ in range(6)] == [200] * 5 + [429]
    assert claim(served.full, "cori", CORI).json()["accepted"]


@pytest.mark.parametrize("token", ["full", "door"])
def test_one_recording_is_not_tried_on_name_after_name(served, engine, token):
    john, random = engine.voiceprint("john"), np.random.default_rng(0)
    vectors = random.normal(size=(8, len(john.vector)))
    engine.add_voiceprints((f"person {n}", replace(john, vector=vector)) for n, vector in enumerate(vectors))
    copies = [encoded(softer(probe("cori", number / 7), number)) for number in range(8)]
    replies = [claim(served.client(token), f"person {number}", copy) for number, copy in enumerate(copies)]
    assert [reply.status_code for reply in replies] == [200] * 5 + [429] * 3
    assert "this recording" in claim(served.client(token), "cori", CORI).json()["error"]
    assert claim(served.client(token), "john", JOHN).json()["accepted"]


def test_a_name_is_unlocked_and_a_newcomer_inherits_no_failures(serve, engine, monkeypatch):
    served = serve(attempts=1)

    def remove_elsewhere():
        engine.remove("john")
        monkeypatch.setattr("spkengine.store.store.time.time", lambda: 4e9)  # Dates count whole seconds.

    for undo in (
        lambda: served.full.post("/unlock?name=JOHN").raise_for_status(),
        lambda: served.full.delete("/speakers?name=john").raise_for_status(),
        lambda: served.full.post("/enroll?name=john&afresh=true", content=encoded(passage("john", 0, 8))),
        remove_elsewhere,
    ):
        for client in (served.full, served.door):
            assert claim(client, "john", CORI).status_code == 200
            assert claim(client, "john", JOHN).status_code == 429
        undo()
        if "john" not in engine:
            engine.enroll("john", passage("john", 0, 8))
        assert claim(served.full, "john", JOHN).json()["accepted"]
    assert claim(served.door, "john", CORI).status_code == 200
    assert served.full.post("/unlock?name=john").json() == {"name": "john", "failures": 1}


def test_an_unknown_name_takes_the_work_and_the_wait_of_a_known_one(serve, monkeypatch):
    """With no search for a name that is nearly right, and no look at everybody."""
    served, among, waits, identify = serve(attempts=1), [], [], Engine.identify

    async def sleep(seconds):
        waits.append(seconds)

    def watched(*arguments, **choices):
        among.append(choices["among"])
        return identify(*arguments, **choices)

    monkeypatch.setattr(claims, "sleep", sleep)
    monkeypatch.setattr(Engine, "identify", watched)
    monkeypatch.setattr("spkengine.names.unknown", None)
    for name in ("john", "johm"):
        assert [claim(served.door, name, CORI).status_code for _ in range(2)] == [200, 429]
    assert ([len(people) for people in among], len(waits)) == ([1, 1], 4)


def test_a_store_with_nobody_in_it_rejects_as_any_other(serve, empty):
    assert claim(serve(engine=empty).door, "john", CORI).json() == claim(serve().door, "john", CORI).json()


class Door:
    """A throttle with a clock that the test moves."""

    def __init__(self, attempts):
        self.now = 0
        self.throttle = throttle.Throttle(attempts, lambda: self.now)

    def wait_for(self, decision, name="ada"):
        """The seconds that a claim is told to wait; 0 if it is heard."""
        attempt = throttle.Try(name, None, None)
        try:
            self.throttle.check(attempt)
        except Refusal as refusal:
            return int(refusal.headers["Retry-After"])
        self.throttle.note(attempt, decision)
        return 0


def test_waits_double_up_to_an_hour_and_end_after_a_day():
    door, waits = Door(5), []
    while len(waits) < 9:
        if wait := door.wait_for("reject"):
            waits.append(wait)
            door.now += wait
    assert waits == [30, 60, 120, 240, 480, 960, 1_920, 3_600, 3_600]
    door.now += throttle.MEMORY
    assert [door.wait_for("reject") for _ in range(6)] == [0] * 5 + [30]


@pytest.mark.parametrize(("between", "tries"), [("accept", 2), ("inconclusive", 1)])
def test_an_accepted_claim_takes_back_one_failure(between, tries):
    door = Door(5)
    assert not any(map(door.wait_for, ["reject"] * 4 + [between] + ["reject"] * tries))
    assert door.wait_for("accept") == 30


def test_a_flood_of_names_neither_grows_the_table_nor_clears_a_name(monkeypatch):
    monkeypatch.setattr(throttle, "MOST_COUNTED", 3)
    door = Door(1)
    assert [door.wait_for("reject", name) for name in "abcda"] == [0, 0, 0, throttle.MEMORY, 30]
