"""Recordings in folders, as people keep them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

from spkengine.audio.source import AudioInput, describe, is_single
from spkengine.errors import AudioError

SUFFIXES = frozenset(
    f".{suffix}"
    for kinds in (
        "wav wave w64 rf64 bwf aif aiff aifc au snd caf sph voc flac ape wv tta",
        "mp3 mp2 mpga m4a m4b m4r aac ogg oga opus spx weba mka wma ac3 amr awb gsm 3ga qta",
        "mp4 m4v mov mkv webm avi wmv asf flv mpg mpeg mts m2ts ogv 3gp 3gpp 3g2",
    )
    for suffix in kinds.split()
)


def is_hidden(name: str) -> bool:
    """Whether a file or folder is an operating system's own, such as `._clip.wav` or `__MACOSX`."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def audio_files(folder: str | os.PathLike[str]) -> list[Path]:
    """The recordings at any depth below `folder`, known by their extensions, in order of path."""
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link back up the tree would never end.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        paths = (Path(parent, name) for name in files if not is_hidden(name))
        found += [path for path in paths if path.suffix.lower() in SUFFIXES]
    return sorted(found)


def recordings(audio: AudioInput | Iterable[AudioInput]) -> Iterator[AudioInput]:
    """One recording or many, with each folder replaced by the recordings in it."""
    for one in cast(Iterable[AudioInput], [audio] if is_single(audio) else audio):
        if not isinstance(one, str | os.PathLike) or not os.path.isdir(one):  # noqa: PTH112 - it never raises
            yield one
        elif files := audio_files(one):
            yield from files
        else:
            raise AudioError(f"the folder {describe(one)} has no recordings")


def speaker_folders(folder: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """The recordings of each sub-folder that has any, under the sub-folder's name."""
    speakers: dict[str, list[Path]] = {}
    for path in audio_files(folder):
        name, *below = path.relative_to(folder).parts
        if below:
            speakers.setdefault(name, []).append(path)
    if not speakers:
        raise AudioError(f"{folder} has no sub-folders with recordings: it needs one folder for each speaker")
    return speakers


def _refuse(error: OSError) -> None:
    raise AudioError(f"cannot read the folder {error.filename}: {error.strerror}")
