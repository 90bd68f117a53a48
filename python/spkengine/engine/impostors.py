"""Making a store's impostor trials afresh, for a new model or for a store that has none."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import partial

from spkengine.arrays import Arrays
from spkengine.frontend.segments import LEAST_SECONDS, Segment, opening
from spkengine.jobs import parallel
from spkengine.model.speaker_model import SpeakerModel
from spkengine.scoring.gallery import Gallery, Probe
from spkengine.scoring.impostors import MOST_PROBES, SAMPLE_SECONDS, Trials, impostor_trials, merged
from spkengine.store import Store, blocks, trials

MOST_COMPARED = 16_384
"""About the most people who are read for one enrolment to be compared with."""

_BLOCKS_AT_ONCE = 32


def stand_in(model: SpeakerModel, voiceprint: Arrays, speech: Sequence[Segment]) -> Probe | None:
    """What is tried against other people on somebody's behalf."""
    probe = model.as_probe(voiceprint) or model.probe(opening(speech, SAMPLE_SECONDS))
    return probe if probe.seconds >= LEAST_SECONDS else None


def all_trials(store: Store, model: SpeakerModel, newcomers: range | None = None) -> dict[int, Trials]:
    """Those to keep of everyone, or of `newcomers`. There are none where scores have no scale to be judged on."""
    if not model.calibration:
        return {}
    with store.transaction() as db:
        gallery = Gallery(blocks.read(db, first) for first, _ in blocks.sample(db, MOST_COMPARED))
        ids = gallery.ids.tolist()
        if newcomers is not None:
            ids = [*trials.speakers(db), *(id for id in ids if id in newcomers)]
        ids = sorted(ids, key=trials.rank)[:MOST_PROBES]
        chosen = gallery.some([id for id in ids if newcomers is None or id in newcomers])
        if not chosen:
            return {}
        (people,) = chosen.blocks
        needs_speech = not model.as_probe(people.voiceprints[0])
        probes = {}
        for id, name, voiceprint in zip(people.ids.tolist(), people.names, people.voiceprints, strict=True):
            speech = list(store.speech(store.get(name), seconds=20).values()) if needs_speech else []
            if probe := stand_in(model, voiceprint, speech):
                probes[id] = probe
        # Scoring speech against thousands of models of frames would take minutes.
        galleries = [chosen] if needs_speech else _everyone(db)
        made = [list(parallel(partial(_tried, others), probes.items())) for others in galleries]
    return dict(zip(probes, map(merged, zip(*made, strict=True)), strict=True))


def _tried(others: Gallery, person: tuple[int, Probe]) -> Trials:
    return impostor_trials(others, person[1], person[0])


def _everyone(db: sqlite3.Connection) -> Iterator[Gallery]:
    """In parts of about one size, so that memory stays bounded."""
    listed = blocks.revisions(db)
    parts = -(-len(listed) // _BLOCKS_AT_ONCE)
    for part in range(parts):
        yield Gallery(blocks.read(db, first) for first, _ in listed[part::parts])
