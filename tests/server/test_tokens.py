"""Short-lived tokens."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from spkengine.server import access, short_lived
from voices import encoded, probe

JOHN, CORI = encoded(probe("john", 0, 2.5)), encoded(probe("cori", 0, 2.5))


class Visit:
    def __init__(self, served, query="name=john"):
        made = served.full.post(f"/tokens?{query}").raise_for_status().json()
        self.backend, self.browser, self.id = served.full, served.client(made["token"]), made["id"]

    def claim(self, body, name="john"):
        answer = self.browser.post("/verify", params={"name": name}, content=body).json()
        return answer.get("code") or answer["decision"]

    def state(self, method="GET"):
        return self.backend.request(method, f"/tokens?id={self.id}").json()


def test_a_token_lets_one_name_in_once_and_the_backend_learns_it_from_the_service(served):
    visit = Visit(served)
    assert [visit.claim(CORI, "cori"), visit.claim(CORI)] == ["forbidden", "reject"]
    state = visit.state()
    assert (state["accepted"], state["claims_left"], "token" in state) == (False, 2, False)
    assert state["last_claim"]["score"] < state["last_claim"]["threshold"]
    answer = visit.browser.post("/verify?name=JOHN", content=JOHN).json()
    assert (answer["accepted"], answer["score"]) == (True, None)
    assert visit.claim(encoded(probe("john", 2.5))) == "token_used_up"
    assert served.client(visit.id).post("/verify?name=john", content=JOHN).json()["code"] == "bad_token"
    assert visit.state("DELETE")["accepted"]
    assert visit.state("DELETE")["code"] == visit.state()["code"] == "unknown_token"

    again = Visit(served)
    assert again.claim(JOHN) == "reject"
    assert "claimed before" in again.state()["last_claim"]["reason"]


def test_claims_at_once_get_no_more_tries_and_a_new_token_is_no_fresh_start(served):
    visit = Visit(served)
    with ThreadPoolExecutor(8) as pool:
        assert Counter(pool.map(visit.claim, [CORI] * 8)) == {"reject": 3, "token_used_up": 5}
    visit = Visit(served)
    assert [visit.claim(body) for body in (CORI, CORI, JOHN)] == ["reject", "reject", "throttled"]
    served.full.post("/unlock?name=john")
    assert visit.claim(JOHN) == "accept"


def test_an_unknown_name_gets_a_token_like_any_other(served):
    assert Visit(served, "name=nobody").claim(JOHN, "nobody") == "reject"


def test_removing_a_person_ends_their_tokens(served):
    accepted, unused, other = Visit(served), Visit(served), Visit(served, "name=cori")
    assert accepted.claim(JOHN) == "accept"
    served.full.delete("/speakers?name=JOHN")
    assert (accepted.state()["code"], unused.claim(JOHN)) == ("unknown_token", "token_expired")
    assert other.claim(CORI, "cori") == "accept"


def test_tokens_expire_and_are_then_forgotten(served, monkeypatch):
    clock = SimpleNamespace(time=lambda: now)
    for module in (access, short_lived):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(access, "MOST_SHORT_LIVED", 1)
    now = 1_000
    visit = Visit(served, "name=john&seconds=10")
    assert served.full.post("/tokens?name=john").json()["code"] == "busy"
    now += 10
    assert (visit.claim(JOHN), visit.state()["accepted"]) == ("token_expired", False)
    now += access.GRACE_SECONDS
    assert (visit.state()["code"], visit.claim(JOHN)) == ("unknown_token", "bad_token")
    assert Visit(served).claim(JOHN) == "accept"


@pytest.mark.parametrize("query", ["claims=0", "claims=11", "seconds=3601"])
def test_no_token_is_made_to_last(served, query):
    assert served.full.post(f"/tokens?name=john&{query}").status_code == 422
