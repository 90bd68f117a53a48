"""Moving everyone in a store to another model, all at once or not at all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from spkengine.arrays import Arrays, Mask
from spkengine.engine.impostors import all_trials
from spkengine.errors import DamagedStoreError, StoreError
from spkengine.frontend.segments import ENROLL_SECONDS, LEAST_SECONDS, Segment, bounded, speech_seconds
from spkengine.jobs import Progress, tracked
from spkengine.model.speaker_model import SpeakerModel
from spkengine.names import some_of
from spkengine.plugin import checked
from spkengine.scoring.gallery import Block
from spkengine.store import ClipRow, SpeakerRow, Store, blocks, clips, trials


@dataclass(frozen=True)
class _Remade:
    """One person under the new model. `masks` are those of their segments, if other sounds now count as speech."""

    voiceprint: Arrays | None
    clips: list[ClipRow]
    masks: dict[int, Mask]


def rebuild(
    store: Store, model: SpeakerModel, began: int, *, shipped: bool, progress: Progress | None
) -> None:
    """`began` is the store's model revision when `model` was chosen.

    Others can use the store meanwhile: whoever they change is done again before the one write.
    """
    made: dict[tuple[int, int], _Remade] = {}
    recipe, old = model.recipe, store.recipe()
    same_voiceprints = not recipe.differences(old) and model.model.shares_arrays(before := store.model())
    detect = bool(recipe.speech_differences(old))

    while True:
        with store.transaction(write=True):
            if store.state().model_revision != began:
                raise StoreError(
                    f"the model of {store.path} was changed elsewhere meanwhile: this changed nothing"
                )
            if same_voiceprints and _carry_over(store, None if model.model.shares_cohorts(before) else model):
                return _adopt(store, model, shipped)
            same_voiceprints, speakers = False, store.speakers()
            waiting = [speaker for speaker in speakers if (speaker.id, speaker.revision) not in made]
            if not waiting:
                _write(store, [(speaker, made[speaker.id, speaker.revision]) for speaker in speakers])
                return _adopt(store, model, shipped)
        _refuse(
            [speaker for speaker in waiting if not speaker.speech_kept],
            "the store has not kept the speech of",
        )
        remade = tracked(lambda one: _remake(store, model, one, detect), waiting, "Rebuilding", progress)
        made |= {(speaker.id, speaker.revision): one for speaker, one in zip(waiting, remade, strict=True)}


def _adopt(store: Store, model: SpeakerModel, shipped: bool) -> None:
    with store.transaction(write=True) as db:
        store.set_model(model.model, shipped)
        trials.replace(db, all_trials(store, model))


def _carry_over(store: Store, model: SpeakerModel | None) -> bool:
    """Keep the voiceprints, measured against the cohort of `model` if that is new. False if any are damaged."""
    with store.transaction(write=True) as db:
        try:
            held = [blocks.read(db, first) for first, _ in blocks.revisions(db)]
        except DamagedStoreError:
            return False
        if model:
            db.execute("DELETE FROM blocks")
            blocks.extend(
                db, (replace(block, voiceprints=model.renormalize(block.voiceprints)) for block in held)
            )
    return True


def _remake(store: Store, model: SpeakerModel, speaker: SpeakerRow, detect: bool) -> _Remade:
    remade, masks = [], {}

    def speech() -> Iterator[Segment]:
        for clip in store.clips(speaker):
            kept = store.speech(speaker, [clip], float("inf") if detect else ENROLL_SECONDS)
            segments, seconds = list(kept.values()), clip.speech_seconds
            if detect:
                masks.update(
                    {id: checked.detect(model.extractor.gate, one.samples) for id, one in kept.items()}
                )
                found = [Segment(one.samples, masks[id]) for id, one in kept.items() if masks[id].any()]
                # Of a long recording only a part was kept, which stands for the whole.
                share = speech_seconds(found) / (speech_seconds(segments) or 1)
                segments, seconds = found, round(seconds * share if seconds else speech_seconds(found), 2)
            segments = segments if seconds >= LEAST_SECONDS else []
            own = model.enroll(segments) if model.additive and segments else None
            remade.append(replace(clip, speech_seconds=seconds, voiceprint=own))
            yield from segments

    segments = bounded(speech())
    if parts := [clip.voiceprint for clip in remade if clip.voiceprint]:
        return _Remade(model.merge(parts), remade, masks)
    return _Remade(model.enroll(segments) if segments else None, remade, masks)


def _write(store: Store, people: list[tuple[SpeakerRow, _Remade]]) -> None:
    _refuse([speaker for speaker, one in people if not one.voiceprint], "the VAD finds no speech of")
    with store.transaction(write=True) as db:
        for speaker, one in people:
            for clip in one.clips:
                clips.update(db, speaker.id, clip)
            for id, mask in one.masks.items():
                clips.mark_speech(db, id, mask)
        db.execute("DELETE FROM blocks")
        blocks.extend(
            db,
            (Block.one(row.id, row.name, store.tally(row.id), one.voiceprint or {}) for row, one in people),
        )


def _refuse(speakers: list[SpeakerRow], cause: str) -> None:
    if speakers:
        some = some_of([speaker.name for speaker in speakers])
        raise StoreError(f"{cause} {some}, so nothing was rebuilt: remove them, and enrol them again after")
