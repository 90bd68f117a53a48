"""Making a store's impostor trials afresh, for a new model or for a store that has none."""

from collections.abc import Sequence

from spkengine.arrays import Arrays
from spkengine.frontend.segments import LEAST_SECONDS, Segment, opening
from spkengine.jobs import parallel
from spkengine.model.speaker_model import SpeakerModel
from spkengine.scoring.gallery import Gallery, Probe
from spkengine.scoring.impostors import MOST_PROBES, SAMPLE_SECONDS, Trials, impostor_trials
from spkengine.store import Store, blocks, trials

MOST_COMPARED = 16_384
"""The most people whom one enrolment is compared with."""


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
        speech = [
            list(store.speech(store.get(name), seconds=20).values()) if needs_speech else []
            for name in people.names
        ]

    # Scoring speech against thousands of models of frames would take minutes.
    others = chosen if needs_speech else gallery

    def tried(row: int) -> Trials | None:
        probe = stand_in(model, people.voiceprints[row], speech[row])
        return (
            impostor_trials(others.ids, others.uncorrected(probe)[0], int(people.ids[row])) if probe else None
        )

    made = zip(people.ids.tolist(), parallel(tried, range(len(people))), strict=True)
    return {id: own for id, own in made if own is not None}
