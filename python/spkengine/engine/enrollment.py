"""Adding speech to a person, or taking some back: check that it is theirs, and store it whole or not at all."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import PurePath
from typing import cast

from spkengine import names
from spkengine.arrays import Arrays
from spkengine.audio import AudioInput, describe
from spkengine.audio.folders import people_folders
from spkengine.config import Config, StrPath
from spkengine.engine.cache import Cache
from spkengine.engine.recordings import Recording, read_all, segments_of, sort_out
from spkengine.errors import ArgumentError, AudioError, EnrollmentError, NoSpeechError, WrongSpeakerError
from spkengine.frontend.segments import Segment, bounded, opening
from spkengine.jobs import Progress, tracked
from spkengine.model.speaker_model import SpeakerModel
from spkengine.results import Enrollment
from spkengine.scoring.gallery import Gallery
from spkengine.scoring.policy import Policy
from spkengine.store import ClipRow, NewClip, SpeakerRow, State, Store, blobs

_CHECK_SECONDS = 20  # How much of a clip is enough to tell whose it is.
_LOOK_ALIKE_SECONDS, _LOOK_ALIKE_RATE = 4, 0.001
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
    """Of a new voice, to compare with everyone else's."""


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
        channel: int | None,
        force: bool,
        afresh: bool = False,
    ) -> Enrollment:
        name = names.clean(name)
        recordings = read_all(self.cache.model().extractor, audio, channel)
        # The maths runs outside any transaction. If this person is changed elsewhere meanwhile, it is done
        # again under the lock, so that many who add to one person do not keep undoing each other's work.
        if result := self._write(self._draft(name, recordings, force, afresh)):
            return result
        with self.store.transaction(write=True):
            return cast(Enrollment, self._write(self._draft(name, recordings, force, afresh)))

    def enroll_folders(
        self, folder: StrPath, *, channel: int | None, force: bool, progress: Progress | None
    ) -> list[Enrollment]:
        """People are read in parallel and written in order. One who cannot be enrolled has an `error`."""
        (people, faults), model = people_folders(folder), self.cache.model()

        def draft(name: str) -> Draft | Enrollment:
            try:
                return self._draft(
                    names.clean(name), read_all(model.extractor, people[name], channel), force, False
                )
            except _REFUSALS as error:
                return _refused(name, error)

        def write(name: str, made: Draft) -> Enrollment:
            try:
                return self._write(made) or self.enroll(name, people[name], channel=channel, force=force)
            except _REFUSALS as error:
                return _refused(name, error)

        with closing(tracked(draft, list(people), "Enrolling", progress, model.mapper)) as drafts:
            pairs = zip(people, drafts, strict=True)
            results = [write(name, made) if isinstance(made, Draft) else made for name, made in pairs]
        return results + [_refused(name, fault) for name, fault in faults.items()]

    def remove_clip(self, name: str, id: int) -> SpeakerRow:
        with self.store.transaction(write=True):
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
            return self.store.remove_clip(speaker, clip, voiceprint)

    def _draft(self, name: str, recordings: Sequence[Recording], force: bool, afresh: bool) -> Draft:
        with self.store.transaction():
            model, state, stored = self.cache.model(), self.store.state(), self.store.find(name)
            speaker = None if afresh else stored
            before = self.store.clips(speaker) if speaker else []
            voiceprint = self.store.voiceprint(speaker) if speaker and not force else None
        new, warnings = sort_out(recordings, {digest for clip in before for digest in clip.digests})
        if speaker and not new:
            return Draft(name, state, stored, afresh, warnings)
        if not force:
            self._check_same_person(model, name, speaker, voiceprint, new)

        apart = model.additive or not state.keep_speech
        own = [model.enroll(clip.segments) if apart else None for clip in new]
        clips = [
            NewClip(
                PurePath(clip.file).name if clip.file else None,
                clip.digest,
                clip.speech_seconds,
                voiceprint,
                [blobs.write_segment(segment) for segment in clip.segments if state.keep_speech],
            )
            for clip, voiceprint in zip(new, own, strict=True)
        ]
        voiceprint = self._voiceprint(model, speaker, before, new, own)
        sample = [] if speaker else opening(segments_of(new), _LOOK_ALIKE_SECONDS)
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
        twin = self._look_alike(draft) if draft.sample else None
        with self.store.transaction(write=bool(draft.clips)):
            if self.store.state()[1:] != draft.state[1:] or self.store.find(draft.name) != draft.stored:
                return None
            if draft.voiceprint:
                speaker = self.store.add(draft.name, draft.clips, draft.voiceprint, afresh=draft.afresh)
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

    def _check_same_person(
        self,
        model: SpeakerModel,
        name: str,
        speaker: SpeakerRow | None,
        before: Arrays | None,
        new: Sequence[Recording],
    ) -> None:
        """Compare each clip with what is enrolled or, while that is too little, with the first of the clips."""
        reference, lead = f"the speech enrolled as {name}", 0
        if not speaker or speaker.speech_seconds < self.config.min_enrolled_seconds:
            seconds = 0.0
            while lead < len(new) and seconds < self.config.min_enrolled_seconds:
                lead, seconds = lead + 1, seconds + new[lead].speech_seconds
            if lead == len(new):
                return
            reference, before = new[0].source, model.enroll(segments_of(new[:lead]))
        doubted = [clip for clip in new[lead:] if self._mismatch(model, before, clip) is not None]
        trusted = [clip for clip in new if not any(clip is other for other in doubted)]
        if doubted and len(trusted) > lead:
            # Of many true clips one will miss by chance, but seldom also against all the others.
            stored = self.store.speech(speaker).values() if speaker else []
            before = model.enroll(bounded([*stored, *segments_of(trusted)]))
        for clip in doubted:
            if (score := self._mismatch(model, before, clip)) is not None:
                raise WrongSpeakerError(
                    f"{clip.source} sounds like somebody else than {reference} (score {score:.2f}): "
                    "nothing was enrolled. If it is the same person, enrol it by force (--force, force=True)"
                )

    def _mismatch(self, model: SpeakerModel, person: Arrays | None, clip: Recording) -> float | None:
        """The clip's score, if that shows it clearly not to be the person's."""
        if not person or not model.calibration:
            return None
        probe = model.probe(opening(clip.segments, _CHECK_SECONDS))
        if probe.seconds < self.config.min_probe_seconds:
            return None
        score = Gallery.of({"": (0, person)}).search(probe, 1)[0].score
        return score if score < model.calibration.mismatch_score else None

    def _look_alike(self, draft: Draft) -> str | None:
        model, gallery = self.cache.current()
        if not gallery or not model.calibration:
            return None
        twin = Policy.of(self.config, _LOOK_ALIKE_RATE).identify(gallery, model.probe(draft.sample)).name
        return None if twin is None or names.key(twin) == names.key(draft.name) else twin


def _refused(name: str, error: Exception | str) -> Enrollment:
    return Enrollment(
        name=describe(name), speech_seconds=0, added_seconds=0, ready=False, clips=0, error=str(error)
    )
