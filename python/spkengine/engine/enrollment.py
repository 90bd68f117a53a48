"""Adding speech to a person: hear it, check that it is theirs, and store it whole or not at all."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import cast

from spkengine import names
from spkengine.audio import AudioInput, describe
from spkengine.config import Config
from spkengine.engine import decisions
from spkengine.engine.hearing import Heard, bounded, hear_all, pieces_of, sort_out
from spkengine.engine.roster import Roster
from spkengine.errors import ArgumentError, AudioError, EnrollmentError, NoSpeechError, WrongSpeakerError
from spkengine.jobs import Progress, tracked
from spkengine.model.lineup import Lineup
from spkengine.model.recognizer import Recognizer, Voiceprints
from spkengine.pipeline.bands import Band
from spkengine.pipeline.listener import Speech
from spkengine.pipeline.pieces import band_of, opening
from spkengine.results import Enrollment
from spkengine.store import Clip, SpeakerRow, Store, blobs
from spkengine.store.store import State

_CHECK_SECONDS = 20  # How much of a clip is enough to tell whose it is.
_LOOK_ALIKE_SECONDS, _LOOK_ALIKE_RATE = 6, 0.001
_REFUSALS = ArgumentError, AudioError, EnrollmentError


@dataclass(frozen=True)
class Draft:
    """An enrolment whose maths is done. It can be written while the model and `stored` are as they were."""

    name: str
    state: State
    stored: SpeakerRow | None
    afresh: bool
    warnings: list[str]
    clips: Sequence[Clip] = ()
    voiceprints: Voiceprints = field(default_factory=dict)
    sample: Mapping[Band, Speech] = field(default_factory=dict)
    """Of a new voice, to compare with everyone else's."""


@dataclass(frozen=True)
class Enroller:
    store: Store
    roster: Roster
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
        heard = hear_all(self.roster.recognizer(), audio, channel)
        # The maths runs outside any transaction. If this person is changed elsewhere meanwhile, it is done
        # again under the lock, so that many who add to one person do not keep undoing each other's work.
        if result := self._write(self._draft(name, heard, force, afresh)):
            return result
        with self.store.transaction(write=True):
            return cast(Enrollment, self._write(self._draft(name, heard, force, afresh)))

    def enroll_each(
        self,
        people: Mapping[str, Sequence[AudioInput]],
        *,
        channel: int | None,
        force: bool,
        progress: Progress | None,
    ) -> list[Enrollment]:
        """People are heard in parallel and written in order. One who cannot be enrolled has an `error`."""
        recognizer = self.roster.recognizer()

        def draft(name: str) -> Draft | Enrollment:
            try:
                return self._draft(
                    names.clean(name), hear_all(recognizer, people[name], channel), force, False
                )
            except _REFUSALS as error:
                return refused(name, error)

        def write(name: str, made: Draft) -> Enrollment:
            try:
                return self._write(made) or self.enroll(name, people[name], channel=channel, force=force)
            except _REFUSALS as error:
                return refused(name, error)

        with closing(tracked(draft, list(people), "Enrolling", progress, recognizer.mapper)) as drafts:
            pairs = zip(people, drafts, strict=True)
            return [write(name, made) if isinstance(made, Draft) else made for name, made in pairs]

    def _draft(self, name: str, heard: Sequence[Heard], force: bool, afresh: bool) -> Draft:
        with self.store.transaction():
            recognizer, state, stored = self.roster.recognizer(), self.store.state(), self.store.find(name)
            speaker = None if afresh else stored
            known = self.store.digests(speaker.id) if speaker else set()
            before = self.store.voiceprints(speaker.id) if speaker else {}
        new, warnings = sort_out(heard, known)
        if speaker and not new:
            return Draft(name, state, stored, afresh, warnings)
        if not force:
            self._check_same_person(recognizer, name, speaker, before, new)

        pieces = pieces_of(new)
        if speaker and speaker.speech_kept:
            pieces, before = bounded(self.store.pieces(speaker.id) + pieces), {}
        speech = recognizer.hear(pieces)
        voiceprints = _merge(recognizer, before, recognizer.voiceprints(speech))
        if not voiceprints:
            raise NoSpeechError(f"the VAD found no speech in {new[0].source}: nothing was enrolled")
        clips = [
            Clip(
                clip.digest,
                clip.speech_seconds,
                [blobs.write_piece(p) for p in clip.pieces if state.keep_speech],
            )
            for clip in new
        ]
        sample = {} if speaker else {band: one.opening(_LOOK_ALIKE_SECONDS) for band, one in speech.items()}
        return Draft(name, state, stored, afresh, warnings, clips, voiceprints, sample)

    def _write(self, draft: Draft) -> Enrollment | None:
        """None if the draft is out of date."""
        if draft.stored and not draft.clips:
            return self._progress(draft.stored, 0, draft.warnings)
        twin = self._look_alike(draft) if draft.sample else None
        with self.store.transaction(write=True):
            if self.store.state()[1:] != draft.state[1:] or self.store.find(draft.name) != draft.stored:
                return None
            if draft.stored and draft.afresh:
                self.store.forget_speech(draft.stored.id)
            speaker = self.store.add(draft.name, draft.clips, draft.voiceprints)
        alike = [f"this voice sounds like {twin}, who is already enrolled"] if twin else []
        return self._progress(
            speaker, sum(clip.speech_seconds for clip in draft.clips), draft.warnings + alike, twin
        )

    def _check_same_person(
        self,
        recognizer: Recognizer,
        name: str,
        speaker: SpeakerRow | None,
        before: Voiceprints,
        new: Sequence[Heard],
    ) -> None:
        """Compare each clip with what is enrolled or, while that is too little, with the first of the clips."""
        reference, lead = f"the speech enrolled as {name}", 0
        if not speaker or speaker.speech_seconds < self.config.min_enrolled_seconds:
            seconds = 0.0
            while lead < len(new) and seconds < self.config.min_enrolled_seconds:
                lead, seconds = lead + 1, seconds + new[lead].speech_seconds
            if lead == len(new):
                return
            reference, before = new[0].source, recognizer.enroll(pieces_of(new[:lead]))
        doubted = [clip for clip in new[lead:] if self._mismatch(recognizer, before, clip) is not None]
        trusted = [clip for clip in new if not any(clip is other for other in doubted)]
        if doubted and len(trusted) > lead:
            # Of many true clips one will miss by chance, but seldom also against all the others.
            stored = self.store.pieces(speaker.id) if speaker else []
            before = recognizer.enroll(bounded(stored + pieces_of(trusted)))
        for clip in doubted:
            if (score := self._mismatch(recognizer, before, clip)) is not None:
                raise WrongSpeakerError(
                    f"{clip.source} sounds like somebody else than {reference} (score {score:.2f}): "
                    "nothing was enrolled. If it is the same person, enrol it by force (--force, force=True)"
                )

    def _mismatch(self, recognizer: Recognizer, person: Voiceprints, clip: Heard) -> float | None:
        """The clip's score, if that shows it clearly not to be the person's."""
        if not person:
            return None
        pieces = opening(clip.pieces, _CHECK_SECONDS)
        lineup = Lineup.of(recognizer, band_of(pieces), {"": person})
        if not (calibration := recognizer.scorer(*lineup.galleries).calibration):
            return None
        seconds, scores = lineup.score(pieces)
        if (
            scores is None
            or seconds < self.config.min_probe_seconds
            or scores[0] >= calibration.mismatch_score
        ):
            return None
        return float(scores[0])

    def _look_alike(self, draft: Draft) -> str | None:
        with self.store.transaction():
            if self.store.state().model_revision != draft.state.model_revision:
                return None
            lineup = self.roster.lineup("wide" if "wide" in draft.sample else "narrow")
        if lineup.lowest_rate is None or not lineup.galleries.keys() <= draft.sample.keys():
            return None
        seconds, scores = lineup.score_heard(draft.sample.__getitem__)
        policy = decisions.Policy.of(self.config, _LOOK_ALIKE_RATE, None)
        twin = decisions.decide(lineup, seconds, scores, policy, 1, None).name
        return None if twin is None or names.key(twin) == names.key(draft.name) else twin

    def _progress(
        self, speaker: SpeakerRow, added: float, warnings: list[str], twin: str | None = None
    ) -> Enrollment:
        return Enrollment(
            name=speaker.name,
            speech_seconds=speaker.speech_seconds,
            added_seconds=round(added, 2),
            ready=speaker.speech_seconds >= self.config.min_enrolled_seconds,
            clips=speaker.clips,
            warnings=tuple(warnings),
            sounds_like=twin,
        )


def refused(name: str, error: Exception | str) -> Enrollment:
    return Enrollment(
        name=describe(name), speech_seconds=0, added_seconds=0, ready=False, clips=0, error=str(error)
    )


def _merge(recognizer: Recognizer, before: Voiceprints, added: Voiceprints) -> Voiceprints:
    merged = before | added
    for band in before.keys() & added.keys():
        if not (voiceprint := recognizer.scorer(band).merge([before[band], added[band]])):
            raise EnrollmentError(
                f"this person's speech was not kept, and the backend {recognizer.model.recipe.backend.name!r} "
                "cannot add to a voiceprint without it: enrol all their recordings afresh (--afresh, afresh=True)"
            )
        merged[band] = voiceprint
    return merged
