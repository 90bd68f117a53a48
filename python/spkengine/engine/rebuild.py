"""Moving everyone in a store to another model, all at once or not at all."""

from spkengine.errors import StoreError
from spkengine.jobs import Progress, tracked
from spkengine.model.recognizer import Recognizer, Voiceprints
from spkengine.store import SpeakerRow, Store


def rebuild(
    store: Store, recognizer: Recognizer, *, shipped: bool, progress: Progress | None
) -> list[SpeakerRow]:
    """Others can use the store meanwhile: whoever they change is done again before the one write."""
    made: dict[tuple[int, int], Voiceprints] = {}
    model_revision = store.state().model_revision
    same_voiceprints = _same_voiceprints(store, recognizer)

    def remake(speaker: SpeakerRow) -> Voiceprints:
        if same_voiceprints:
            return {
                band: recognizer.scorer(band).voiceprint(
                    old.arrays, old.traits["seconds"][0], old.traits["snr_db"][0]
                )
                for band, old in store.voiceprints(speaker.id).items()
            }
        return recognizer.enroll(store.pieces(speaker.id))

    while True:
        with store.transaction(write=True):
            if store.state().model_revision != model_revision:
                raise StoreError(
                    f"{store.path} was rebuilt elsewhere meanwhile: this rebuild changed nothing"
                )
            speakers = store.speakers()
            waiting = [speaker for speaker in speakers if (speaker.id, speaker.revision) not in made]
            if not waiting:
                _refuse([s for s in speakers if not made[s.id, s.revision]], "the VAD finds no speech of")
                store.set_model(recognizer.model, shipped)
                for speaker in speakers:
                    store.set_voiceprints(speaker.id, made[speaker.id, speaker.revision])
                return speakers
        if not same_voiceprints:
            _refuse(
                [speaker for speaker in waiting if not speaker.speech_kept],
                "the store has not kept the speech of",
            )
        for speaker, voiceprints in zip(
            waiting, tracked(remake, waiting, "Rebuilding", progress, recognizer.mapper), strict=True
        ):
            made[speaker.id, speaker.revision] = voiceprints


def _same_voiceprints(store: Store, recognizer: Recognizer) -> bool:
    """Whether only the cohort and the calibration change, so that no speech is needed."""
    return not recognizer.model.recipe.differences(store.recipe()) and recognizer.model.shares_arrays(
        store.model()
    )


def _refuse(speakers: list[SpeakerRow], cause: str) -> None:
    if speakers:
        some = ", ".join(speaker.name for speaker in speakers[:5])
        more = f" and {len(speakers) - 5} more" if len(speakers) > 5 else ""
        raise StoreError(
            f"{cause} {some}{more}, so nothing was rebuilt: remove them, and enrol them again after"
        )
