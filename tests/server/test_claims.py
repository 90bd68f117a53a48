import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import numpy as np
import pytest

from spkengine import Audio, Verification
from spkengine.server import throttle
from spkengine.server.refusals import Refusal
from voices import encoded, passage, probe, probe_file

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
    def statuses(body):
        with ThreadPoolExecutor(20) as pool:
            names = islice(cycle(SPELLINGS), 20)
            return Counter(pool.map(lambda name: claim(served.door, name, body).status_code, names))

    assert statuses(JOHN) == {200: 20}
    assert statuses(CORI) == {200: 5, 429: 15}
    barred = claim(served.door, "john", JOHN)
    assert barred.status_code == 429
    assert 0 < int(barred.headers["Retry-After"]) <= 30
    assert claim(served.door, "cori", CORI).json()["accepted"]
    assert claim(served.other_door, "john", JOHN).json()["accepted"]
    assert [claim(served.full, "john", CORI).status_code for _ in range(6)] == [200] * 5 + [429]


class Door:
    """A throttle with a clock that the test moves."""

    def __init__(self, attempts):
        self.now = 0
        self.throttle = throttle.Throttle(attempts, lambda: self.now)

    def wait_for(self, decision, name="ada"):
        """The seconds that a claim is told to wait; 0 if it is heard."""

        async def decide():
            return Verification(name=name, decision=decision, reason="")

        try:
            asyncio.run(self.throttle.attempt(name, decide))
        except Refusal as refusal:
            return int(refusal.headers["Retry-After"])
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
    monkeypatch.setattr(throttle, "MOST_NAMES", 3)
    door = Door(1)
    assert [door.wait_for("reject", name) for name in "abcda"] == [0, 0, 0, throttle.MEMORY, 30]
