"""Which of a file's sound tracks is heard."""

from collections.abc import Sequence

from av.audio.stream import AudioStream
from av.stream import Disposition

from spkengine.audio.reading import Reading
from spkengine.errors import AudioError

_ASIDE = Disposition.comment | Disposition.visual_impaired | Disposition.hearing_impaired


def preferred(tracks: Sequence[AudioStream], reading: Reading) -> list[int]:
    """The tracks to try, in order: the default, else the first that is not a commentary.

    FFmpeg's own choice may be a track that it cannot decode, and among equals it takes the highest bit rate,
    where players take the first.
    """
    if not tracks:
        raise AudioError("it has no sound track")
    reading.check_track(len(tracks))
    wanted = range(len(tracks)) if reading.track is None else [reading.track]
    if not (known := [track for track in wanted if tracks[track].cctx is not None]):
        raise AudioError("its sound is in a codec that FFmpeg does not know")
    return sorted(known, key=lambda track: _rank(tracks[track].disposition)) if len(known) > 1 else known


def others(tracks: Sequence[AudioStream], heard: int) -> str:
    listed = ", ".join(_label(track, one) for track, one in enumerate(tracks) if track != heard)
    return (
        f"has {len(tracks)} sound tracks: track {_label(heard, tracks[heard])} was read, and not {listed}. "
        "Choose with --track (track=)"
    )


def _rank(disposition: Disposition) -> tuple[bool, bool]:
    return not disposition & Disposition.default, bool(disposition & _ASIDE)


def _label(track: int, stream: AudioStream) -> str:
    language = stream.language or ""
    return f"{track} ({language})" if language.isalpha() and language != "und" else str(track)
