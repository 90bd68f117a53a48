import pytest

from spkengine import Engine
from spkengine.errors import ArgumentError
from voices import passage, passage_file, probe, probe_file


@pytest.mark.parametrize("keep_speech", [True, False])
@pytest.mark.parametrize("backend", ["compact", "gmm-ubm"])
def test_a_clip_that_is_taken_back_leaves_no_trace_in_the_score_or_the_file(tmp_path, backend, keep_speech):
    with Engine.open(tmp_path / "voices.db", backend=backend, keep_speech=keep_speech) as engine:
        engine.enroll("john", [passage_file("john"), passage("john", 3, 9)])
        before = engine.speaker("john"), engine.verify("john", probe("john")).score
        engine.enroll("john", probe_file("cori"), force=True)
        assert [(one.id, one.source, one.speech_kept) for one in engine.clips("john")] == [
            (1, "passage.opus", keep_speech),
            (2, None, keep_speech),
            (3, "cori.opus", keep_speech),
        ]
        assert engine.remove_clip("john", 3) == before[0]
        assert engine.verify("john", probe("john")).score == pytest.approx(before[1], abs=0.2)
        assert b"cori.opus" not in engine.path.read_bytes()
        engine.enroll("john", probe_file("john"))
        assert engine.clips("john")[-1].id == 4


def test_the_last_clip_and_one_that_is_not_there_are_refused(engine):
    with pytest.raises(ArgumentError, match="only clip"):
        engine.remove_clip("john", 1)
    with pytest.raises(ArgumentError, match=r"no clip 7 \(there are: 1\)"):
        engine.remove_clip("john", 7)
