"""Adding speech to a person: hear it, check that it is theirs, and store it whole or not at all."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from spkengine import names
from spkengine.arrays import Samples
from spkengine.audio import AudioInput, blocks, describe
from spkengine.config import Config
from spkengine.engine import decisions, inspection
from spkengine.engine.roster import Roster
from spkengine.errors import ArgumentError, EnrollmentError, NoSpeechError, WrongSpeakerError
from spkengine.model.lineup import Lineup
from spkengine.model.recognizer import ENROLL_SECONDS, Recognizer, Voiceprints
from spkengine.pipeline.bands import Band
from spkengine.pipeline.listener import LEAST_SECONDS, Speech
from spkengine.pipeline.pieces import Piece, band_of, opening, spread
from spkengine.results import Enrollment
from spkengine.store import Clip, SpeakerRow, Store, blobs

_CHECK_SECONDS = 20  # How much of a clip is enough to tell whose it is.
_LOOK_ALIKE_SECONDS, _LOOK_ALIKE_RATE = 6, 0.001


@dataclass(frozen=True)
class Heard:
    """One recording. `speech_seconds` counts all of it, and `pieces` may be only a part."""

    source: str
    digest: bytes
    speech_seconds: float
    pieces: list[Piece]
    warnings: list[str]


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
        heard = _hear_all(self.roster.recognizer(), audio, channel)
        # The maths runs outside any transaction. If this person is changed elsewhere meanwhile, it is done
        # again under the lock, so that many who add to one person do not keep undoing each other's work.
        if result := self._attempt(name, heard, force, afresh):
            return result
        with self.store.transaction(write=True):
            return cast(Enrollment, self._attempt(name, heard, force, afresh))

    def _attempt(self, name: str, heard: Sequence[Heard], force: bool, afresh: bool) -> Enrollment | None:
        with self.store.transaction():
            recognizer, state, stored = self.roster.recognizer(), self.store.state(), self.store.find(name)
            speaker = None if afresh else stored
            known = self.store.digests(speaker.id) if speaker else set()
            before = self.store.voiceprints(speaker.id) if speaker else {}
        new, warnings = _sort_out(heard, known)
        if speaker and not new:
            return self._progress(speaker, 0, warnings)
        if not force:
            self._check_same_person(recognizer, name, speaker, before, new)

        pieces = _pieces_of(new)
        if speaker and speaker.speech_kept:
            pieces, before = _bounded(self.store.pieces(speaker.id) + pieces), {}
        speech = recognizer.hear(pieces)
        voiceprints = _merge(recognizer, before, recognizer.voiceprints(speech))
        if not voiceprints:
            raise NoSpeechError(f"the VAD found no speech in {new[0].source}: nothing was enrolled")
        twin = None if speaker else self._look_alike(name, speech)
        if twin:
            warnings.append(f"this voice sounds like {twin}, who is already enrolled")
        clips = [
            Clip(
                clip.digest,
                clip.speech_seconds,
                [blobs.write_piece(p) for p in clip.pieces if state.keep_speech],
            )
            for clip in new
        ]

        with self.store.transaction(write=True):
            if self.store.state()[1:] != state[1:] or self.store.find(name) != stored:
                return None
            if stored and afresh:
                self.store.forget_speech(stored.id)
            speaker = self.store.add(name, clips, voiceprints)
        return self._progress(speaker, sum(clip.speech_seconds for clip in new), warnings, twin)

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
            reference, before = new[0].source, recognizer.enroll(_pieces_of(new[:lead]))
        doubted = [clip for clip in new[lead:] if self._mismatch(recognizer, before, clip) is not None]
        trusted = [clip for clip in new if not any(clip is other for other in doubted)]
        if doubted and len(trusted) > lead:
            # Of many true clips one will miss by chance, but seldom also against all the others.
            stored = self.store.pieces(speaker.id) if speaker else []
            before = recognizer.enroll(_bounded(stored + _pieces_of(trusted)))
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

    def _look_alike(self, name: str, speech: Mapping[Band, Speech]) -> str | None:
        lineup = self.roster.lineup("wide" if "wide" in speech else "narrow")
        if lineup.lowest_rate is None or not lineup.galleries.keys() <= speech.keys():
            return None
        seconds, scores = lineup.score_heard(lambda band: speech[band].opening(_LOOK_ALIKE_SECONDS))
        policy = decisions.Policy.of(self.config, _LOOK_ALIKE_RATE, None)
        twin = decisions.decide(lineup, seconds, scores, policy, 1, None).name
        return None if twin is None or names.key(twin) == names.key(name) else twin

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


def _pieces_of(clips: Iterable[Heard]) -> list[Piece]:
    return [piece for clip in clips for piece in clip.pieces]


def _bounded(pieces: Iterable[Piece]) -> list[Piece]:
    return spread(pieces, lambda piece: piece.seconds, ENROLL_SECONDS)


def _hear_all(recognizer: Recognizer, audio: Iterable[AudioInput], channel: int | None) -> list[Heard]:
    """Hear each recording, holding no more of them all than one voiceprint can use."""
    heard: list[Heard] = []

    def pieces() -> Iterator[tuple[int, Piece]]:
        for index, one in enumerate(audio):
            clip = _hear(recognizer, one, channel)
            repeated = any(clip.digest == other.digest for other in heard)
            heard.append(replace(clip, pieces=[]))
            if clip.speech_seconds >= LEAST_SECONDS and not repeated:
                yield from ((index, piece) for piece in clip.pieces)

    for index, piece in spread(pieces(), lambda item: item[1].seconds, ENROLL_SECONDS):
        heard[index].pieces.append(piece)
    if not heard:
        raise ArgumentError("there is no audio to enrol")
    if not any(clip.pieces for clip in heard):
        where = heard[0].source if len(heard) == 1 else f"any of the {len(heard)} recordings"
        raise NoSpeechError(f"no speech was heard in {where}: nothing was enrolled")
    return heard


def _hear(recognizer: Recognizer, audio: AudioInput, channel: int | None) -> Heard:
    digest, seconds, source = hashlib.sha256(), 0.0, describe(audio)

    def digested() -> Iterator[Samples]:
        for block in blocks(audio, channel=channel):
            digest.update(block.data)
            yield block

    def counted() -> Iterator[Piece]:
        nonlocal seconds
        for piece in recognizer.listener.pieces(digested()):
            seconds += piece.speech_seconds
            yield piece

    pieces = _bounded(counted())
    return Heard(
        source, digest.digest(), round(seconds, 2), pieces, list(inspection.warnings(source, pieces))
    )


def _sort_out(heard: Sequence[Heard], known: set[bytes]) -> tuple[list[Heard], list[str]]:
    """The recordings that add something, and what there is to say of them all."""
    new, warnings = [], []
    for clip in heard:
        if clip.speech_seconds < LEAST_SECONDS:
            warnings.append(f"no speech was heard in {clip.source}, so it was left out")
        elif clip.digest in known:
            warnings.append(f"{clip.source} is already enrolled, and counts once")
        else:
            known.add(clip.digest)
            new.append(clip)
            warnings += clip.warnings
    return new, warnings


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
