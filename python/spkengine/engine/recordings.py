"""The recordings of an enrolment: their speech, and which of them add anything."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, cast

from spkengine.arrays import Samples
from spkengine.audio import AudioInput, MonoStream, Reading, blocks, describe
from spkengine.engine import inspection
from spkengine.errors import ArgumentError, NoSpeechError
from spkengine.frontend.features import Extractor
from spkengine.frontend.segments import ENROLL_SECONDS, LEAST_SECONDS, Segment, bounded, spread
from spkengine.frontend.spans import within


@dataclass(frozen=True, eq=False)
class Recording:
    """One recording. `speech_seconds` counts all of it, and `segments` may be only a part."""

    source: str
    digest: bytes
    speech_seconds: float
    segments: list[Segment]
    warnings: list[str]
    unlike_channels: list[int]
    """Those that were mixed, but may each have their own voice. Empty if it cannot be read `again`."""
    again: Callable[[], AudioInput]
    reading: Reading
    passed_over: list[str]
    """Unlike the `warnings`, these matter even where it adds nothing: its speech may be on another track."""

    @property
    def file(self) -> str | None:
        return None if self.source == describe(b"") else self.source


def segments_of(clips: Iterable[Recording]) -> list[Segment]:
    return [segment for clip in clips for segment in clip.segments]


def read_all(
    extractor: Extractor,
    audio: Iterable[AudioInput],
    reading: Reading,
    spans: Sequence[tuple[float, float]] | None = None,
) -> list[Recording]:
    """Read each recording, holding no more of them all than one voiceprint can use."""
    heard: list[Recording] = []

    def segments() -> Iterator[tuple[int, Segment]]:
        for index, one in enumerate(audio):
            clip = _read(extractor, one, reading, spans)
            repeated = any(clip.digest == other.digest for other in heard)
            heard.append(replace(clip, segments=[]))
            if clip.speech_seconds >= LEAST_SECONDS and not repeated:
                yield from ((index, segment) for segment in clip.segments)

    for index, segment in spread(segments(), lambda item: item[1].seconds, ENROLL_SECONDS):
        heard[index].segments.append(segment)
    if not heard:
        raise ArgumentError("there is no audio to enrol")
    if not any(clip.segments for clip in heard):
        where = heard[0].source if len(heard) == 1 else f"any of the {len(heard)} recordings"
        raise NoSpeechError("; ".join([f"no speech was heard in {where}", *heard[0].passed_over]))
    return heard


def _read(
    extractor: Extractor, audio: AudioInput, reading: Reading, spans: Sequence[tuple[float, float]] | None
) -> Recording:
    digest, seconds, source = hashlib.sha256(), 0.0, describe(audio)
    passed_over: list[str] = []
    stream, file = MonoStream(reading.channel), cast(IO[bytes], audio) if hasattr(audio, "read") else None
    start = file.tell() if file and getattr(file, "seekable", bool)() else None

    def again() -> AudioInput:
        if file:
            file.seek(start or 0)
        return audio

    def digested() -> Iterator[Samples]:
        whole = blocks(audio, reading, passed_over.append, stream=stream)
        for block in within(whole, spans) if spans else whole:
            digest.update(block.data)
            yield block

    def counted() -> Iterator[Segment]:
        nonlocal seconds
        for segment in extractor.segments(digested()):
            seconds += segment.speech_seconds
            yield segment

    segments = bounded(counted())
    once = start is None if file else isinstance(audio, str | os.PathLike) and not os.path.isfile(audio)  # noqa: PTH113
    warnings, channels = (
        list(inspection.warnings(source, segments)),
        [] if once or spans else stream.unlike_channels(),
    )
    return Recording(
        source, digest.digest(), round(seconds, 2), segments, warnings, channels, again, reading, passed_over
    )


def sort_out(heard: Sequence[Recording], known: set[bytes]) -> tuple[list[Recording], list[str]]:
    """The recordings that add something, and what there is to say of them all."""
    new, warnings = [], []
    for clip in heard:
        warnings += clip.passed_over
        if clip.speech_seconds < LEAST_SECONDS:
            warnings.append(f"no speech was heard in {clip.source}, so it was left out")
        elif clip.digest in known:
            warnings.append(f"{clip.source} is already enrolled, and counts once")
        else:
            known.add(clip.digest)
            new.append(clip)
            warnings += clip.warnings
    return new, warnings
