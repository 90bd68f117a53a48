"""The recordings of an enrolment: their speech, and which of them add anything."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from spkengine.arrays import Samples
from spkengine.audio import AudioInput, blocks, describe
from spkengine.engine import inspection
from spkengine.errors import ArgumentError, NoSpeechError
from spkengine.model.recognizer import ENROLL_SECONDS, Recognizer
from spkengine.pipeline.listener import LEAST_SECONDS
from spkengine.pipeline.pieces import Piece, spread


@dataclass(frozen=True)
class Heard:
    """One recording. `speech_seconds` counts all of it, and `pieces` may be only a part."""

    source: str
    digest: bytes
    speech_seconds: float
    pieces: list[Piece]
    warnings: list[str]


def pieces_of(clips: Iterable[Heard]) -> list[Piece]:
    return [piece for clip in clips for piece in clip.pieces]


def bounded(pieces: Iterable[Piece]) -> list[Piece]:
    return spread(pieces, lambda piece: piece.seconds, ENROLL_SECONDS)


def hear_all(recognizer: Recognizer, audio: Iterable[AudioInput], channel: int | None) -> list[Heard]:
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

    pieces = bounded(counted())
    return Heard(
        source, digest.digest(), round(seconds, 2), pieces, list(inspection.warnings(source, pieces))
    )


def sort_out(heard: Sequence[Heard], known: set[bytes]) -> tuple[list[Heard], list[str]]:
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
