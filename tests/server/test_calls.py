import http.client
import json
import multiprocessing
import re
import tracemalloc
from multiprocessing.connection import wait

import numpy as np
import pytest

from manual import DOCS
from spkengine import Audio, Engine
from spkengine.errors import ConfigError
from spkengine.server import claims, uploads
from spkengine.server.refusals import Code
from spkengine.server.routes import entry
from voices import SAMPLES, clip, encoded, passage, probe, probe_file, silence

JOHN = probe_file("john").read_bytes()
GUARDED = [
    "POST /enroll",
    "POST /verify",
    "POST /identify",
    "POST /label",
    "GET /speakers",
    "DELETE /speakers",
    "GET /clips",
    "DELETE /clips",
    "POST /unlock",
    "POST /embed",
    "POST /compare",
    "GET /voiceprints",
    "POST /voiceprints",
    "POST /tokens",
    "GET /tokens",
    "DELETE /tokens",
]


def as_json(results):
    return [json.loads(result.to_json()) for result in results]


def test_answers_are_pythons_own(served, engine):
    def post(path, body=JOHN):
        return served.full.post(path, content=body).raise_for_status().json()

    meeting = (SAMPLES / "conversation.opus").read_bytes()
    stereo = encoded(Audio(np.hstack([probe("john", 0, 3).samples, probe("cori", 0, 3).samples]), 16_000))
    assert [
        post("/verify?name=JOHN"),
        post("/verify?name=cori&threshold=-99"),
        post("/identify?top=1&false_accept_rate=0.05"),
        post("/identify?among=cori&closed_set=true"),
        post("/identify?channel=1", stereo),
    ] == as_json(
        [
            engine.verify("john", JOHN),
            engine.verify("cori", JOHN, threshold=-99),
            engine.identify(JOHN, top=1, false_accept_rate=0.05),
            engine.identify(JOHN, among=["cori"], closed_set=True),
            engine.identify(stereo, channel=1),
        ]
    )
    assert post("/label", meeting) == as_json(engine.label(meeting)) != []
    assert served.full.get("/speakers").json() == as_json(engine.speakers())


def test_any_text_is_a_name(served, engine):
    for name in ["..", "a/b", "a%2Fb", "../speakers", "?x=1&y#z", "a+b c", "Zoë 李", "<b>'\"", "/etc/passwd"]:
        asked = {"params": {"name": name}}
        assert served.full.post("/enroll", content=JOHN, **asked).json()["name"] == name
        assert engine.speaker(name).clips == 1
        assert served.full.post("/verify", content=JOHN, **asked).json()["name"] == name
        assert len(served.full.get("/clips", **asked).json()) == 1
        assert served.full.delete("/speakers", **asked).json()["name"] == name
    assert len(engine.speakers()) == 2


def test_processes_follow_the_store_and_are_replaced(serve, engine):
    others = multiprocessing.active_children()
    served = serve(processes=2, max_seconds=10)
    assert served.full.post("/verify?name=ada", content=JOHN).status_code == 404
    engine.rename("john", "ada")
    assert [served.full.post("/identify", content=JOHN).json()] == as_json([engine.identify(JOHN)])
    assert served.door.post("/verify?name=ada", content=encoded(passage("john"))).status_code == 413
    killed, other = set(multiprocessing.active_children()) - set(others)
    killed.kill()
    wait([killed.sentinel])
    statuses = [served.door.post("/verify?name=ada", content=JOHN).status_code for _ in range(3)]
    assert (sorted(statuses), statuses[-1]) == ([200, 200, 503], 200)
    assert wait([other.sentinel], 30)


def test_a_clip_counts_once_whichever_way_it_came(served, engine):
    assert engine.enroll("john", JOHN).added_seconds > 0
    assert served.full.post("/enroll?name=john", content=JOHN).json()["added_seconds"] == 0


def test_a_clip_is_listed_and_taken_back(served, engine):
    before = engine.verify("john", JOHN).score
    served.full.post("/enroll?name=john&force=true", content=encoded(passage("cori"))).raise_for_status()
    assert served.full.get("/clips?name=JOHN").json() == as_json(engine.clips("john"))
    assert served.door.delete("/clips?name=john&id=2").status_code == 403
    assert served.full.delete("/clips?name=john&id=2").json()["clips"] == 1
    for query, status, cause in [
        ("name=john&id=2", 422, "no clip 2"),
        (f"name=john&id={10**30}", 422, "no clip"),
        ("name=john&id=1", 422, "only clip"),
        ("name=john", 422, "id: Field required"),
        ("name=jon&id=1", 404, "did you mean"),
    ]:
        reply = served.full.delete(f"/clips?{query}")
        assert (reply.status_code, cause in reply.json()["error"]) == (status, True), reply.text
    assert served.full.get("/clips?name=jon").status_code == 404
    assert engine.verify("john", JOHN).score == pytest.approx(before, abs=0.02)


def test_two_voices_are_a_conflict_unless_forced(served):
    both = encoded(Audio(np.concatenate([passage(name, 0, 8).samples for name in ("john", "cori")]), 16_000))
    refused = served.full.post("/enroll?name=ada", content=both)
    assert (refused.status_code, "more than one voice" in refused.json()["error"]) == (409, True)
    assert served.full.post("/enroll?name=ada&force=true", content=both).json()["clips"] == 1


def test_a_voice_on_each_channel_is_a_conflict_unless_one_is_chosen(served):
    call = encoded(Audio(np.hstack([passage(name, 0, 8).samples for name in ("john", "cori")]), 16_000))
    refused = served.full.post("/enroll?name=ada", content=call).json()
    assert (refused["code"], "another on channel 1" in refused["error"]) == ("several_voices", True)
    assert served.full.post("/enroll?name=ada&channel=1", content=call).json()["sounds_like"] == "cori"


def test_spans_take_one_person_from_a_conversation(served):
    talk = (SAMPLES / "conversation.opus").read_bytes()
    turns = [turn for turn in served.full.post("/label", content=talk).json() if turn["name"] == "cori"]
    spans = [f"{turn['start']}-{turn['end']}" for turn in turns]
    added = served.full.post("/enroll", params={"name": "ada", "span": spans}, content=talk).json()
    assert added["sounds_like"] == "cori"


def test_one_person_is_looked_up(served, engine):
    assert [served.full.get("/speakers?name=JOHN").json()] == as_json([engine.speaker("john")])
    assert served.full.get("/speakers?name=x").json()["code"] == "unknown_speaker"
    assert [one["name"] for one in served.full.get("/speakers?matching=OR").json()] == ["cori"]
    assert len(served.full.get("/speakers?limit=1").json()) == 1
    for query in ("nmae=john", "name=john&limit=1", "name="):
        assert served.full.get(f"/speakers?{query}").status_code == 422


def test_a_form_is_taken_as_a_body_and_a_query_are(served, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", None)  # A form's files must stay off the disk.
    plain = served.full.post("/identify?among=john&among=cori&top=1", content=JOHN).json()
    fields = {"among": ["john", "cori"], "threshold": ""}
    assert served.full.post("/identify?top=1", files={"file": JOHN}, data=fields).json() == plain
    assert served.door.post("/verify", files={"audio": JOHN}, data={"name": "john"}).json()["accepted"]
    halves = [("audio", encoded(passage("cori", *span), subtype="DOUBLE")) for span in ((0, 12), (12, 24))]
    assert len(halves[0][1]) > 1 << 20
    assert served.full.post("/enroll", files=halves, data={"name": "Zoë"}).json()["clips"] == 2
    assert served.full.get("/speakers?name=Zoë").status_code == 200

    one, claim = {"audio": JOHN}, "/verify?name=john"
    broken = {"content": b"--x\r\nnonsense", "headers": {"Content-Type": "multipart/form-data; boundary=y"}}
    for client, sent, code in [
        (served.full, {"files": halves}, "bad_parameter"),
        (served.full, {"files": one, "data": {"name": "cori"}}, "bad_parameter"),
        (served.full, {"files": one, "data": {"treshold": "9"}}, "bad_parameter"),
        (served.full, {"files": {"channel": (None, "0")}}, "bad_parameter"),
        (served.full, {"files": {"audio": b""}}, "bad_audio"),
        (served.full, broken, "malformed"),
        (served.door, {"files": one, "data": {"threshold": "-9"}}, "forbidden"),
    ]:
        assert client.post(claim, **sent).json()["code"] == code


def test_only_pages_of_named_origins_may_read_answers(serve):
    def allowed(served, origin):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        replies = [
            served.nobody.options("/verify", headers={"Origin": origin, **asking}),
            served.nobody.post("/verify", headers={"Origin": origin}),
        ]
        return [reply.headers.get("Access-Control-Allow-Origin") for reply in replies]

    site, named = "https://example.org", serve(origins=["https://Example.org:443/"])
    assert allowed(named, site) == [site, site]
    assert allowed(serve(), site) == allowed(named, f"{site}.example.com") == [None, None]
    for origin in ("*", "null", "example.org", f"{site}/login"):
        with pytest.raises(ConfigError, match="an origin is"):
            serve(origins=[origin])


def test_every_call_needs_its_token(served):
    for method, path in map(str.split, GUARDED):
        path += "?name=john"
        for headers in ({}, {"Authorization": "Bearer ful"}, {"Authorization": "Basic full"}):
            reply = served.nobody.request(method, path, content=JOHN, headers=headers)
            assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
        for client in (served.door, served.client(served.full.post("/tokens?name=john").json()["token"])):
            assert client.request(method, path, content=JOHN).status_code == (
                200 if "verify" in path else 403
            )
    paths = served.nobody.get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == {
        *GUARDED,
        "GET /health",
    }
    assert served.nobody.get("/health").json() == {"status": "ok"}


def test_bad_input_gets_its_code_and_cause(served):
    playlist = f"#EXTM3U\n#EXTINF:5,\n{probe_file('john')}\n".encode()
    for path, body, status, code, cause in [
        ("/verify?name=jon", JOHN, 404, "unknown_speaker", "did you mean 'john'"),
        ("/verify", JOHN, 422, "bad_parameter", "name: Field required"),
        ("/verify?name=%00", JOHN, 422, "bad_parameter", "control character"),
        ("/verify?name=%FF", JOHN, 400, "malformed", "UTF-8"),
        ("/verify?name=cori&name=john", JOHN, 422, "bad_parameter", "twice"),
        ("/verify?name=john&treshold=9", JOHN, 422, "bad_parameter", "treshold"),
        ("/verify?name=john&threshold=nan", JOHN, 422, "bad_parameter", "finite"),
        ("/verify?name=john&threshold=1&false_accept_rate=0.1", JOHN, 422, "bad_parameter", "only one"),
        ("/verify?name=john&channel=1", JOHN, 422, "bad_audio", "no channel 1"),
        ("/verify?name=john", b"", 422, "bad_parameter", "empty"),
        ("/verify?name=john", bytes(probe_file("john")), 422, "bad_audio", "not audio"),
        ("/identify", playlist, 422, "bad_audio", "cannot read"),
        ("/identify?among=nobody", JOHN, 404, "unknown_speaker", "nobody"),
        ("/label?false_accept_rate=1e-30", JOHN, 422, "not_calibrated", "calibration"),
        ("/enroll?name=ada", encoded(silence(2)), 422, "no_speech", "no speech"),
        ("/enroll?name=ada&span=3-2", JOHN, 422, "bad_parameter", "span"),
        ("/enroll?name=john", encoded(passage("cori")), 409, "wrong_speaker", "somebody else"),
        ("/nowhere", JOHN, 404, "unknown_path", "/docs"),
        ("/health", JOHN, 405, "wrong_method", "/docs"),
    ]:
        reply = served.full.post(path, content=body)
        assert (reply.status_code, reply.json()["code"]) == (status, code), (path, reply.text)
        assert cause in reply.json()["error"]


def test_a_broken_store_is_not_blamed_on_the_caller_nor_named(served, engine, caplog):
    engine.close()
    for reply in (served.nobody.get("/health"), served.door.post("/verify?name=john", content=JOHN)):
        assert reply.status_code == 503
        assert engine.path.name not in reply.text
    assert engine.path.name in caplog.text


def test_a_bug_is_answered_in_json_and_told_only_to_the_log(served, monkeypatch, caplog):
    monkeypatch.setattr(Engine, "clips", lambda *_: {}["secret"])
    reply = served.full.get("/clips?name=john")
    assert (reply.status_code, reply.json()["code"]) == (500, "internal")
    assert ("secret" in reply.text, "secret" in caplog.text) == (False, True)


def test_the_reference_has_every_call_and_code():
    text = (DOCS / "reference/http.md").read_text("utf-8")
    assert [call for call in GUARDED if f"`{call}`" not in text] == []
    assert [code for code in Code if not re.search(rf"(?m)^\| {code.status} \|[^|]*`{code}`", text)] == []


def test_headers_alone_get_a_body_refused(serve):
    served = serve(max_megabytes=0.1)
    for token, status in [("full", 413), ("wrong", 401)]:
        connection = http.client.HTTPConnection(served.url.removeprefix("http://"), timeout=30)
        connection.request(
            "POST", "/identify", headers={"Content-Length": "100001", "Authorization": f"Bearer {token}"}
        )
        assert connection.getresponse().status == status
        connection.close()
    undeclared = (bytes(10_000) for _ in range(11))
    assert "0.1 MB" in served.full.post("/identify", content=undeclared).json()["error"]
    form = served.full.build_request("POST", "/identify", files={"audio": bytes(100_001)})
    kind = {"Content-Type": form.headers["Content-Type"]}
    assert (
        served.full.post("/identify", content=iter([form.read()]), headers=kind).json()["code"] == "too_large"
    )


def test_a_small_file_is_not_unpacked_past_the_limit(serve):
    served, half_an_hour = serve(max_seconds=10), encoded(clip(np.zeros(1_800 * 16_000, np.int16)), "FLAC")
    assert len(half_an_hour) < 200_000
    assert served.full.post("/label", content=encoded(passage("john", 0, 10))).status_code == 200
    tracemalloc.start()
    reply = served.full.post("/label", content=half_an_hour)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (reply.status_code, "10 s" in reply.text) == (413, True)
    assert peak < 10e6  # All of it is 115 MB.


@pytest.mark.parametrize(
    ("module", "limit", "status"), [(uploads, "UPLOAD_SECONDS", 408), (entry, "DECODE_CPU_SECONDS", 413)]
)
def test_one_upload_cannot_hold_the_server_for_ever(served, monkeypatch, module, limit, status):
    monkeypatch.setattr(module, limit, -1)
    assert served.full.post("/identify", content=encoded(passage("john"))).status_code == status


def test_a_lesser_token_gets_less_time_to_decode(served, monkeypatch):
    monkeypatch.setattr(claims, "GUARDED_CPU_SECONDS", -1)
    replies = [client.post("/verify?name=john", content=JOHN) for client in (served.door, served.full)]
    assert [reply.status_code for reply in replies] == [413, 200]


def test_the_docs_page_loads_only_from_the_server(served):
    page = served.nobody.get("/docs").text
    assert "://" not in page
    assert '"validatorUrl": null' in page
    linked = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert [served.nobody.get(path).status_code for path in linked] == [200] * 3
