import json

import numpy as np
import pytest

from spkengine import Engine, Voiceprint
from voices import encoded, passage, probe_file, silence

JOHN, CORI = probe_file("john").read_bytes(), probe_file("cori").read_bytes()
PASSAGE = encoded(passage("john", 0, 8))


def compare(served, first, second, query=""):
    parts = [(None, side) if isinstance(side, str) else side for side in (first, second)]
    return served.full.post(f"/compare?{query}", files=dict(zip(["first", "second"], parts, strict=True)))


def test_embed_and_compare_answer_as_python_does(served, engine):
    made, own = served.full.post("/embed", content=PASSAGE).json(), engine.embed(PASSAGE)
    assert Voiceprint.from_text(made["voiceprint"]) == own
    assert np.array_equal(np.float32(made["vector"]), own.vector)
    both = served.full.post("/embed", files=[("audio", PASSAGE), ("audio", JOHN)]).json()
    assert Voiceprint.from_text(both["voiceprint"]) == engine.embed([PASSAGE, JOHN])

    text = made["voiceprint"]
    for sides, pythons, accepted in [
        ((PASSAGE, JOHN), (PASSAGE, JOHN), True),
        ((text, JOHN), (own, JOHN), True),
        ((CORI, text), (CORI, own), False),
        ((text, text), (own, own), True),
    ]:
        answer = compare(served, *sides, "false_accept_rate=0.02").json()
        assert answer == json.loads(engine.compare(*pythons, false_accept_rate=0.02).to_json())
        assert answer["accepted"] == accepted
    assert engine.count() == 2


@pytest.mark.parametrize("store_backend", [None, "gmm"])
def test_a_person_goes_to_another_server_as_a_voiceprint(serve, empty):
    there = serve(engine=empty)
    john = serve().full.get("/voiceprints?name=JOHN").json()
    assert there.full.post("/voiceprints", json=[{"name": "ada", **john}]).json() == {"added": 1}
    assert there.door.post("/verify?name=ada", content=JOHN).json()["accepted"]


def test_what_is_no_voiceprint_of_this_model_is_refused_and_nothing_is_added(served, engine):
    john, cori = (engine.voiceprint(name).to_text() for name in ("john", "cori"))
    with Engine.open(":memory:", backend="vq") as other:
        foreign = other.embed(JOHN).to_text()

    def add(name, voiceprint, query=""):
        people = [{"name": "ada", "voiceprint": john}, {"name": name, "voiceprint": voiceprint}]
        return served.full.post(f"/voiceprints?{query}", json=people)

    for reply, code, cause in [
        (add("ben", foreign), "bad_voiceprint", "another model"),
        (add("ben", john[:-40]), "bad_voiceprint", "'ben'"),
        (add("john", cori), "wrong_speaker", "somebody else"),
        (add("", cori), "bad_parameter", "1.name"),
        (served.full.post("/voiceprints", content=b"[{"), "bad_parameter", "JSON"),
        (served.full.get("/voiceprints?name=ada"), "unknown_speaker", "ada"),
        (compare(served, foreign, JOHN), "bad_voiceprint", "another model"),
        (compare(served, str(probe_file("john")), JOHN), "bad_voiceprint", "not a voiceprint"),
        (compare(served, john, b"not audio"), "bad_audio", "not audio"),
        (served.full.post("/compare", files={"first": JOHN}), "bad_parameter", "`second`"),
        (served.full.post("/compare", content=JOHN), "not_a_form", "-F first"),
        (served.full.post("/embed", content=encoded(silence(2))), "no_speech", "no speech"),
    ]:
        assert (reply.json()["code"], cause in reply.json()["error"]) == (code, True), reply.text
    assert engine.count() == 2
    assert add("john", cori, "force=true").json() == {"added": 2}


def test_a_forms_recordings_share_the_limit(serve):
    assert compare(serve(max_seconds=10), PASSAGE, JOHN).json()["code"] == "too_long"
