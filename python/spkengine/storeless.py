"""The calls that need nobody enrolled, on a store in memory that stays empty."""

from collections.abc import Iterable
from functools import cache

from spkengine.audio import AudioInput
from spkengine.config import BUILT_IN_BACKEND
from spkengine.diarization.recording import SpeakerCount
from spkengine.engine import Engine
from spkengine.jobs import Progress
from spkengine.results import Turns, Verification
from spkengine.store.database import MEMORY
from spkengine.voiceprint import Voiceprint


@cache
def _engine(backend: str | None) -> Engine:
    return Engine.open(MEMORY, backend=backend)


def embed(
    audio: AudioInput | Iterable[AudioInput],
    *,
    backend: str | None = None,
    channel: int | None = None,
    track: int | None = None,
    rate: int | None = None,
    encoding: str | None = None,
) -> Voiceprint:
    """The voiceprint of one or more recordings of a person: `Engine.embed`, by default with a new store's backend."""
    return _engine(backend).embed(audio, channel=channel, track=track, rate=rate, encoding=encoding)


def compare(
    first: Voiceprint | AudioInput,
    second: Voiceprint | AudioInput,
    *,
    backend: str | None = None,
    false_accept_rate: float | None = None,
    threshold: float | None = None,
    channel: int | None = None,
    track: int | None = None,
    rate: int | None = None,
    encoding: str | None = None,
) -> Verification:
    """Decide whether two voices are one person's: `Engine.compare`, by default with a new store's backend."""
    return _engine(backend).compare(
        first,
        second,
        false_accept_rate=false_accept_rate,
        threshold=threshold,
        channel=channel,
        track=track,
        rate=rate,
        encoding=encoding,
    )


def label(
    audio: AudioInput,
    *,
    speakers: SpeakerCount = None,
    channel: int | None = None,
    track: int | None = None,
    rate: int | None = None,
    encoding: str | None = None,
    progress: Progress | None = None,
) -> Turns:
    """Say who speaks when, as "Speaker 1", "Speaker 2" and so on. It is `Engine.label` with nobody enrolled."""
    # No other backend has a part in telling strangers apart, so none is worth a download.
    return _engine(BUILT_IN_BACKEND).label(
        audio,
        speakers=speakers,
        channel=channel,
        track=track,
        rate=rate,
        encoding=encoding,
        progress=progress,
    )
