"""Synthetic sample voices, and a throw-away store with them enrolled."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spkengine.engine import Engine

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
    with tempfile.TemporaryDirectory() as folder, Engine.open(Path(folder, "demo.db")) as engine:
        engine.enroll_folders(SAMPLES / "enroll")
        yield engine
