"""Adding speech to a person, or taking some back: check that it is theirs, and store it whole or not at all."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import PurePath
from typing import cast

from spkengine import names
from spkengine.arrays import Arrays
from spkengine.audio import AudioInput, Reading, describe
from spkengine.audio.folders import people_folders
from spkengine.config import Config, StrPath
from spkengine.engine.cache import Cache
from spkengine.engine.impostors import all_trials, stand_in
from spkengine.engine.recordings import Recording, read_all, segments_of, sort_out
from spkengine.engine.same_voice import check_one_voice, check_same_person, check_same_voiceprint
from spkengine.errors import ArgumentError, AudioError, EnrollmentError, NoSpeechError
from spkengine.frontend.segments import Segment, bounded, opening
from spkengine.jobs import Progress, tracked
from spkengine.model.speaker_model import SpeakerModel
from spkengine.results import Enrollment
from spkengine.scoring.calibration import threshold_for
from spkengine.scoring.impostors import SAMPLE_SECONDS, Trials, impostor_trials
from spkengine.scoring.policy import Policy
from spkengine.store import ClipRow, NewClip, SpeakerRow, State, Store, blobs, trials
from spkengine.store.clips import digest_of

_LOOK_ALIKE_RATE = 0.001
_REFUSALS = ArgumentError, AudioError, EnrollmentError


@dataclass(frozen=True)
class Draft:
    """An enrolment whose maths is done. It can be written while the model and `stored` are as they were."""

    name: str
    state: State
    stored: SpeakerRow | None
    afresh: bool
    warnings: list[str]
    clips: Sequence[NewClip] = ()
    voiceprint: Arrays | None = None
    sample: Sequence[Segment] = ()
    """To try against other people, if the voiceprint cannot be."""


@dataclass(frozen=True)
class Enroller:
    store: Store
    cache: Cache
    config: Config

    def enroll(
        self,
        name: str,
        audio: Iterable[AudioInput],
        *,
        reading: Reading,
        force: bool,
        afresh: bool = False,
        spans: Sequence[tuple[float, float]] | None = None,
    ) -> Enrollment:
        name = names.clean(name)
        recordings = read_all(self.cache.model().extractor, audio, reading, spans)
        # The maths runs outside any transaction. If this person is changed elsewhere meanwhile, it is done
        # again under the lock, so that many who add to one person do not keep undoing each other's work.
        if result := self._write(self._draft(name, recordings, force, afresh)):
            return result
        with self.store.transaction(write=True):
            return cast(Enrollment, self._write(self._draft(name, recordings, force, afresh)))

    def enroll_folders(
        self, folder: StrPath, *, reading: Reading, force: bool, progress: Progress | None
    ) -> list[Enrollment]:
        """People are read in parallel and written in order. One who cannot be enrolled has an `error`."""
        (people, faults), model = people_folders(folder), self.cache.model()

        def draft(name: str) -> Draft | Enrollment:
            try:
                return self._draft(
                    names.clean(name), read_all(model.extractor, people[name], reading), force, False
                )
            except _REFUSALS as error:
                return _refused(name, error)

        def write(name: str, made: Draft) -> Enrollment:
            try:
                return self._write(made) or self.enroll(name, people[name], reading=reading, force=force)
            except _REFUSALS as error:
                return _refused(name, error)

        with closing(tracked(draft, list(people), "Enrolling", progress)) as drafts:
            pairs = zip(people, drafts, strict=True)
            results = [write(name, made) if isinstance(made, Draft) else made for name, made in pairs]
        return results + [_refused(name, fault) for name, fault in faults.items()]

    def add_voiceprint(self, name: str, seconds: float, voiceprint: Arrays, *, force: bool) -> None:
        """One more clip for somebody who is enrolled."""
        with self.store.change():
            model, speaker, digest = self.cache.model(), self.store.get(name), digest_of(voiceprint)
            before = self.store.clips(speaker)
            if any(digest in clip.digests for clip in before):
                return
            if not force:
                check_same_voiceprint(
                    model, Policy.of(self.config), self.cache.current([name])[1], voiceprint
                )
            new = NewClip(None, digest, seconds, voiceprint, [])
            as_kept = ClipRow(0, None, [digest], seconds, 0, voiceprint, range(0), False)
            self.store.add(name, [new], self._voiceprint(model, speaker, [*before, as_kept], [], []))

    def remove_clip(self, name: str, id: int) -> SpeakerRow:
        with self.store.change() as db:
            speaker = self.store.get(name)
            clips = {clip.id: clip for clip in self.store.clips(speaker)}
            if not (clip := clips.pop(id, None)):
                raise ArgumentError(
                    f"{speaker.name} has no clip {id!r} (there are: {', '.join(map(str, clips))})"
                )
            if not clips:
                raise ArgumentError(
                    f"that is the only clip of {speaker.name}: add another first, or remove the person"
                )
            voiceprint = self._voiceprint(self.cache.model(), speaker, list(clips.values()), [], [])
            left = self.store.remove_clip(speaker, clip, voiceprint)
            sample = list(self.store.speech(left, seconds=SAMPLE_SECONDS).values())
            draft = Draft(left.name, self.store.state(), left, False, [], (), voiceprint, sample)
            if trials.correction(db):
                tried = self._compare(draft)[1]
                trials.update(db, {} if tried is None else {left.id: tried}, forget=left.id)
            return left

    def _draft(self, name: str, recordings: Sequence[Recording], force: bool, afresh: bool) -> Draft:
        with self.store.transaction():
            model, state, stored = self.cache.model(), self.store.state(), self.store.find(name)
            speaker = None if afresh else stored
            before = self.store.clips(speaker) if speaker else []
            voiceprint = self.store.voiceprint(speaker) if speaker and not force else None
        new, warnings = sort_out(recordings, {digest for clip in before for digest in clip.digests})
        if speaker and not new:
            return Draft(name, state, stored, afresh, warnings)
        apart = model.additive or not state.keep_speech
        own: dict[Recording, Arrays | None] = {}
        for clip in new:
            own[clip] = model.enroll(clip.segments) if apart else None
            if not force:
                check_one_voice(model, clip)

        def together(some: Sequence[Recording]) -> Arrays:
            return self._voiceprint(model, speaker, before, some, [own[clip] for clip in some])

        if not force:
            enrolled = (speaker.name, speaker.speech_seconds, voiceprint) if speaker and voiceprint else None
            check_same_person(
                model, Policy.of(self.config), self.cache.standing()[0], enrolled, new, together
            )
        clips = [
            NewClip(
                PurePath(clip.file).name if clip.file else None,
                clip.digest,
                clip.speech_seconds,
                own[clip],
                [blobs.write_segment(segment) for segment in clip.segments if state.keep_speech],
            )
            for clip in new
        ]
        voiceprint, sample = together(new), opening(segments_of(new), SAMPLE_SECONDS)
        return Draft(name, state, stored, afresh, warnings, clips, voiceprint, sample)

    def _voiceprint(
        self,
        model: SpeakerModel,
        speaker: SpeakerRow | None,
        before: Sequence[ClipRow],
        new: Sequence[Recording],
        own: Sequence[Arrays | None],
    ) -> Arrays:
        """From all the speech that is at hand, merged with the `own` voiceprints of the clips that have none."""
        parts = [clip.voiceprint for clip in before if clip.voiceprint]
        kept = [clip for clip in before if not clip.voiceprint]
        if (model.additive or len(own) == 1) and all(own) and not kept:
            parts += filter(None, own)
        else:
            speech = [*(self.store.speech(speaker, kept).values() if speaker else ()), *segments_of(new)]
            parts += filter(None, [model.enroll(bounded(speech))] if speech else [])
        if not parts:
            raise NoSpeechError("the VAD found no speech in what is to be enrolled: nothing was changed")
        if not (voiceprint := parts[0] if len(parts) == 1 and new else model.merge(parts)):
            raise EnrollmentError(
                f"this person's speech was not kept, and the backend {model.recipe.backend.name!r} "
                "cannot change a voiceprint without it: enrol all their recordings afresh (--afresh, afresh=True)"
            )
        return voiceprint

    def _write(self, draft: Draft) -> Enrollment | None:
        """None if the draft is out of date."""
        twin, tried = self._compare(draft)
        with self.store.transaction(write=bool(draft.clips)) as db:
            if self.store.state()[1:] != draft.state[1:] or self.store.find(draft.name) != draft.stored:
                return None
            if draft.voiceprint:
                speaker = self.store.add(draft.name, draft.clips, draft.voiceprint, afresh=draft.afresh)
                if not trials.correction(db):
                    trials.replace(db, all_trials(self.store, self.cache.model()))
                elif tried is not None:
                    trials.update(db, {speaker.id: tried}, forget=speaker.id if draft.afresh else None)
            else:
                speaker = cast(SpeakerRow, draft.stored)
        alike = [f"this voice sounds like {twin}, who is already enrolled"] if twin else []
        return Enrollment(
            name=speaker.name,
            speech_seconds=speaker.speech_seconds,
            added_seconds=round(sum(clip.speech_seconds for clip in draft.clips), 2),
            ready=speaker.speech_seconds >= self.config.min_enrolled_seconds,
            clips=speaker.clips,
            warnings=(*draft.warnings, *alike),
            sounds_like=twin,
        )

    def _compare(self, draft: Draft) -> tuple[str | None, Trials | None]:
        """Whom a new voice sounds like, and its impostor trials."""
        with self.store.transaction():
            if not draft.voiceprint or self.store.state().model_revision != draft.state.model_revision:
                return None, None
            model, gallery = self.cache.at_hand()
        if not (gallery and model.calibration and (probe := stand_in(model, draft.voiceprint, draft.sample))):
            return None, None
        tried = impostor_trials(gallery, probe, draft.stored.id if draft.stored else None)
        if not len(tried) or (draft.stored and not draft.afresh):
            return None, tried
        best = tried[[tried["score"].argmax()]]
        alike = gallery.correction.apply(best["score"])[0] >= threshold_for(_LOOK_ALIKE_RATE, len(gallery))
        return gallery.name_of(best["id"][0]) if alike else None, tried


def _refused(name: str, error: Exception | str) -> Enrollment:
    return Enrollment(
        name=describe(name), speech_seconds=0, added_seconds=0, ready=False, clips=0, error=str(error)
    )
