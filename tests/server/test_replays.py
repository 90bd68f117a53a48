"""A recording passes once."""

import io
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest

from spkengine import Engine
from spkengine.engine.fingerprints import COPIED_SHARE, fingerprint
from spkengine.errors import StoreError
from spkengine.server import heard
from voices import (
    RATE,
    SHARED,
    encoded,
    in_turn,
    needs_shared,
    noise,
    passage,
    passage_file,
    probe,
    read,
    resampled,
    silence,
    softer,
)


def opus(sound, bits_per_second):
    file = io.BytesIO()
    with av.open(file, "w", format="webm") as container:
        stream = container.add_stream("libopus", RATE, {"b": str(bits_per_second)}, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound.samples.T), format="flt", layout="mono")
        frame.sample_rate = RATE
        container.mux(stream.encode(frame) + stream.encode())
    return file.getvalue()


def copies(part):
    """`part` gives a stretch of the recording."""
    return [
        encoded(softer(part(0, 5), 17), "FLAC"),
        opus(part(0.013, 5), 16_000),
        encoded(resampled(part(0, 5), 8_000), subtype="ULAW"),
        encoded(part(1.234, 4)),
        encoded(in_turn(silence(61.005), part(0, 5), softer(noise(8), 20))),
        encoded(in_turn(part(2.5, 5), part(0, 2.5))),
        encoded(in_turn(*[part(0, 4.503)] * 12)),
    ]


def accepted(client, body, name="john"):
    return client.post(f"/verify?name={name}", content=body).raise_for_status().json()["accepted"]


def test_copies_of_a_claim_are_rejected_whichever_token_made_it(serve, caplog):
    served = serve(attempts=99)
    assert accepted(served.full, encoded(probe("john")))
    made = copies(lambda *span: probe("john", *span))
    assert not any(accepted(served.door, copy) for copy in made)
    assert caplog.text.count("claimed before") == len(made)
    assert accepted(served.full, made[0])


def test_copies_of_what_was_enrolled_by_other_means_are_rejected_as_a_stranger_is(serve, caplog):
    served = serve(attempts=99)
    made = copies(lambda start, end: passage("john", 10 + start, 10 + end))
    answers = [served.door.post("/verify?name=john", content=copy) for copy in made]
    assert caplog.text.count("john was enrolled from this recording") == len(made)
    unknown = served.other_door.post("/verify?name=johm", content=made[0])
    assert answers[0].text == unknown.text.replace("johm", "john")
    assert accepted(served.door, encoded(probe("john")))


def test_a_recording_that_failed_under_one_name_does_not_pass_under_another(served):
    assert not accepted(served.door, encoded(probe("john")), "cori")
    assert not accepted(served.other_door, encoded(softer(probe("john", 0.5), 3)))


def test_a_store_that_keeps_no_speech_knows_its_recordings_too(serve, tmp_path):
    with Engine.open(tmp_path / "bare.db", keep_speech=False) as engine:
        engine.enroll("john", passage_file("john"))
        served = serve(engine=engine)
        served.full.post("/enroll?name=cori", content=encoded(passage("cori", 0, 12))).raise_for_status()
        assert not accepted(served.door, passage_file("john").read_bytes())
        assert not accepted(served.door, opus(passage("cori", 3, 8), 24_000), "cori")
        assert accepted(served.door, encoded(passage("cori", 13, 18)), "cori")


def test_a_restart_forgets_nothing_and_removal_all_of_that_person(serve, engine):
    before, body = serve(), encoded(probe("john"))
    assert accepted(before.door, body)
    before.stop()
    served, file = serve(), Path(f"{engine.path}.heard")
    assert not accepted(served.door, body)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    def held():
        return b"".join(one.read_bytes() for one in file.parent.glob(f"{file.name}*"))

    with closing(sqlite3.connect(file)) as db:
        (words,) = db.execute("SELECT words FROM recordings").fetchone()
    piece = words.strip(b"\0")[:64]
    assert (piece in held(), b"john" in held()) == (True, False)
    served.full.delete("/speakers?name=john")
    assert piece not in held()


def test_failures_do_not_push_out_what_was_accepted(serve, monkeypatch, tmp_path):
    monkeypatch.setitem(heard.MOST, False, 1)
    served = serve(heard=tmp_path / "heard")
    assert accepted(served.door, encoded(probe("john")))
    for start in (0, 3, 6):
        assert not accepted(served.full, encoded(passage("cori", start, start + 3)))
    assert not accepted(served.door, encoded(probe("john")))
    with closing(sqlite3.connect(tmp_path / "heard")) as db:
        kept = db.execute("SELECT id FROM recordings ORDER BY id").fetchall()
        assert db.execute("SELECT DISTINCT recording FROM keys ORDER BY 1").fetchall() == kept == [(1,), (4,)]


def test_without_its_file_the_service_accepts_no_claim_but_reports_an_enrolment_truly(serve, tmp_path):
    served = serve(heard=tmp_path / "heard")
    with closing(sqlite3.connect(tmp_path / "heard")) as db:
        db.execute("DROP TABLE keys")
    assert (
        served.door.post("/verify?name=john", content=encoded(probe("john"))).json()["code"] == "unavailable"
    )
    assert served.full.post("/enroll?name=john", content=encoded(probe("john"))).json()["clips"] == 2


def test_another_file_is_not_written_over(serve, engine, tmp_path):
    (tmp_path / "notes").write_text("some notes " * 20)
    for file in (engine.path, tmp_path / "notes"):
        before = file.read_bytes()
        with pytest.raises(StoreError, match="recordings heard"):
            serve(heard=file)
        assert file.read_bytes() == before


@needs_shared
def test_people_who_spell_out_the_same_letters_again_are_no_copies(engine):
    shares = []
    for person in sorted((SHARED / "speech/background").glob("an4*"))[-12:]:
        takes = [fingerprint(engine, [read(file)]) for file in sorted(person.iterdir())]
        shares += [take.share_in([one.words for one in takes if one is not take]) for take in takes]
    assert len(shares) > 40
    assert max(shares) < COPIED_SHARE
