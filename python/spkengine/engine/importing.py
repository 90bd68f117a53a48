"""Adding people from their voiceprints: any number, in bounded memory, and all of them or none."""

import pickle
from collections.abc import Iterable, Iterator
from itertools import islice
from tempfile import SpooledTemporaryFile

import numpy as np

from spkengine import names
from spkengine.engine import exchange
from spkengine.engine.enrollment import Enroller
from spkengine.engine.impostors import all_trials
from spkengine.errors import ArgumentError, StoreError, VoiceprintError
from spkengine.jobs import Progress, checkpoint
from spkengine.model.speaker_model import SpeakerModel
from spkengine.scoring.gallery import Block
from spkengine.store import newcomers, trials
from spkengine.voiceprint import Voiceprint

_BATCH = 256
_HELD_BYTES = 1 << 24


def add_voiceprints(
    enroller: Enroller, pairs: Iterable[tuple[str, Voiceprint]], force: bool, progress: Progress | None
) -> int:
    store = enroller.store
    with store.transaction():
        model, began = enroller.cache.model(), store.state().model_revision
    # The caller may take hours over `pairs`, so they wait in a file with no name, and the store stays open to all.
    with SpooledTemporaryFile(0 if store.in_memory else _HELD_BYTES, dir=str(store.path.parent)) as spool:
        batches = total = 0
        for block in _blocks(model, pairs):
            try:
                pickle.dump(block, spool)
            except OSError as error:
                raise StoreError(f"cannot write beside {store.path}: {error.strerror}") from None
            batches, total = batches + 1, total + len(block)
            if progress:
                progress("Adding", total, 0)
        if not total:
            return 0
        spool.seek(0)
        with store.change() as db:
            if store.state().model_revision != began:
                raise StoreError(f"the model of {store.path} was changed meanwhile: nothing was added")
            ids, again = newcomers.add(store, (pickle.load(spool) for _ in range(batches)))
            trials.update(db, all_trials(store, model, ids if trials.correction(db) else None))
            for block in again:
                for name, seconds, arrays in zip(
                    block.names, block.speech_seconds, block.voiceprints, strict=True
                ):
                    enroller.add_voiceprint(name, float(seconds), arrays, force=force)
    return total


def _blocks(model: SpeakerModel, pairs: Iterable[tuple[str, Voiceprint]]) -> Iterator[Block]:
    if not isinstance(pairs, Iterable):
        raise ArgumentError(f"give pairs of a name and a Voiceprint, not {type(pairs).__name__}")
    left = iter(pairs.items() if isinstance(pairs, dict) else pairs)
    while batch := list(islice(left, _BATCH)):
        checkpoint()
        try:
            given, voiceprints = [name for name, _ in batch], [one for _, one in batch]
        except (TypeError, ValueError):
            raise ArgumentError("give pairs of a name and a Voiceprint: nothing was added") from None
        try:
            stack = exchange.imported(model, voiceprints)
        except VoiceprintError:
            for name, one in batch:
                try:
                    exchange.imported(model, [one])
                except VoiceprintError as error:
                    raise VoiceprintError(f"nothing was added, because of {name!r}: {error}") from None
            raise
        seconds = np.array([one.speech_seconds for one in voiceprints], float)
        yield Block(np.zeros(len(batch), np.int64), list(map(names.clean, given)), seconds, stack)
