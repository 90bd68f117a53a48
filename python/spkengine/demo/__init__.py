"""Synthetic sample voices, and a throw-away store with them enrolled."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spkengine.config import BUILT_IN_BACKEND
from spkengine.engine import Engine
from spkengine.scratch import scratch_folder

SAMPLES = Path(__file__).with_name("samples")
"""`enroll/<name>/` holds each sample person's speech, and `probes/` other clips of them and of a stranger."""

CLIPS = {
    "Sample: cori speaks": SAMPLES / "probes" / "cori.opus",
    "Sample: john speaks": SAMPLES / "probes" / "john.opus",
    "Sample: a stranger": SAMPLES / "probes" / "stranger.opus",
}
CONVERSATIONS = {"Sample conversation": SAMPLES / "conversation.opus"}


@contextmanager
def sample_engine() -> Iterator[Engine]:
    with scratch_folder() as folder, Engine.open(folder / "demo.db", backend=BUILT_IN_BACKEND) as engine:
        engine.enroll_folders(SAMPLES / "enroll")
        yield engine
