"""Large stores to time things on."""

from itertools import cycle, islice
from pathlib import Path

from speech import background, options_for

from spkengine import Engine
from spkengine.model.choose import speaker_model
from spkengine.plugin.registry import Registry
from spkengine.store import NewClip, Store

_VOICES = 100


def big_store(path: Path, speakers: int, backend: str = "gmm-ubm", *, telephones: bool = True) -> Path:
    """`speakers` people who share the voiceprints of a hundred real ones: as costly to score, and quick to make.

    Two of the hundred were recorded in the narrow band, unless `telephones` is unset.
    """
    with Engine.open(path, backend=backend, options=options_for(backend), keep_speech=False) as engine:
        model = speaker_model(engine.model, Registry())
    heard = (list(model.extractor.segments([samples])) for _, samples in background())
    enrolled = (one for one in map(model.enroll, heard) if one and (telephones or "wide/@side" in one))
    voices = list(islice(enrolled, min(speakers, _VOICES)))
    store = Store.open(path, None)
    with store.transaction(write=True):
        store.set_keep_speech(True)
        for number, voiceprints in zip(range(speakers), cycle(voices)):
            store.add(f"speaker {number:05}", [NewClip(None, bytes(32), 20, None, [])], voiceprints)
    store.close()
    return path
