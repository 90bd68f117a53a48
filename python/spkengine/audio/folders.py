"""Recordings in folders, as people keep them."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import cast

from spkengine import names
from spkengine.audio.reading import RAW_SUFFIXES, Warn, log_warning
from spkengine.audio.source import AudioInput, describe, is_single
from spkengine.errors import AudioError

CONTAINER_SUFFIXES = frozenset(
    f".{suffix}"
    for kinds in (
        "wav wave w64 rf64 bwf aif aiff aifc au snd caf sph voc flac ape wv tta",
        "mp3 mp2 mpga m4a m4b m4r aac ogg oga opus spx weba mka wma ac3 amr awb 3ga qta",
        "mp1 m2a mpa adts latm loas eac3 ec3 dts thd mlp mpc tak shn ra oma caff nist",
        "mp4 m4v mov mkv webm avi wmv asf flv mpg mpeg mts m2ts ogv 3gp 3gpp 3g2",
        "ts m2t vob mxf f4v f4a nut rm rmvb wtv dv ogx",
    )
    for suffix in kinds.split()
)
SUFFIXES = CONTAINER_SUFFIXES | frozenset(RAW_SUFFIXES)
_NAMED = 5  # Of the files that are passed over.


def is_hidden(name: str) -> bool:
    """Whether a file or folder is an operating system's own, such as `._clip.wav` or `__MACOSX`."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def audio_files(folder: str | os.PathLike[str], warn: Warn | None = None) -> list[Path]:
    """The recordings at any depth below `folder`, known by their extensions, in order of path.

    `warn` is told once of all the other files.
    """
    found, seen = list[Path](), set()
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link back up the tree would never end.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        found += [Path(parent, name) for name in files if not is_hidden(name)]
    if warn and (others := sorted(path for path in found if path.suffix.lower() not in SUFFIXES)):
        warn(_passing_over(folder, others, "not named as recordings are"))
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES)


def _passing_over(folder: str | os.PathLike[str], files: Sequence[Path], reason: str) -> str:
    """One file of each kind comes first, so that a thousand transcripts do not hide a recording."""
    kinds = {path.suffix.lower(): path for path in reversed(files)}
    named = list(dict.fromkeys([*sorted(kinds.values()), *files]))[: max(len(kinds), _NAMED)][: 4 * _NAMED]
    listed = ", ".join(describe(path.relative_to(folder)) for path in named)
    more = f" and {len(files) - len(named):,} more" if len(files) > len(named) else ""
    return f"passed over in {describe(folder)}, as {reason}: {listed}{more}"


def recordings(audio: AudioInput | Iterable[AudioInput], warn: Warn = log_warning) -> Iterator[AudioInput]:
    """One recording or many, with each folder replaced by the recordings in it."""
    for one in cast(Iterable[AudioInput], [audio] if is_single(audio) else audio):
        if not isinstance(one, str | os.PathLike) or not os.path.isdir(one):  # noqa: PTH112 - it never raises
            yield one
            continue
        others: list[str] = []
        if not (files := audio_files(one, others.append)):
            raise AudioError("; ".join([f"the folder {describe(one)} has no recordings", *others]))
        if others:
            warn(others[0])
        yield from files


def speaker_folders(folder: str | os.PathLike[str], warn: Warn = log_warning) -> dict[str, list[Path]]:
    """The recordings of each sub-folder that has any, under the sub-folder's name."""
    speakers: dict[str, list[Path]] = {}
    loose = []
    for path in audio_files(folder, warn):
        name, *below = path.relative_to(folder).parts
        if below:
            speakers.setdefault(name, []).append(path)
        else:
            loose.append(path)
    if loose and speakers:
        warn(_passing_over(folder, loose, "in no speaker's folder"))
    if not speakers:
        raise AudioError(f"{folder} has no sub-folders with recordings: it needs one folder for each speaker")
    return speakers


def passed_over(folder: str | os.PathLike[str], speakers: Collection[str]) -> dict[str, str]:
    """Why each sub-folder is not among the `speakers` that `speaker_folders` found."""
    return {
        path.name: f"the folder {describe(path)} has no recordings of its own"
        for path in sorted(Path(folder).iterdir())
        if path.name not in speakers and not is_hidden(path.name) and os.path.isdir(path)  # noqa: PTH112
    }


def people_folders(folder: str | os.PathLike[str]) -> tuple[dict[str, list[Path]], dict[str, str]]:
    """The `speaker_folders` that can each be enrolled as one person, and why every other sub-folder cannot."""
    speakers, spellings = speaker_folders(folder), defaultdict(list)
    faults = passed_over(folder, speakers)
    for name in speakers:
        spellings[names.fold(name)].append(name)
    for alike in spellings.values():
        if len(alike) > 1:
            fault = f"the folders {' and '.join(map(repr, alike))} name one person: rename one, or join them"
            faults |= dict.fromkeys(alike, fault)
    return {name: files for name, files in speakers.items() if name not in faults}, faults


def _refuse(error: OSError) -> None:
    raise AudioError(f"cannot read the folder {error.filename}: {error.strerror}")
