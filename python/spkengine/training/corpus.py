"""A folder of speakers: who is in it, who is held out, and excerpts of their speech."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from spkengine.audio import blocks, speaker_folders
from spkengine.config import StrPath
from spkengine.frontend.segments import Segment, opening
from spkengine.model.speaker_model import SpeakerModel

T = TypeVar("T")

Speakers = Mapping[str, Callable[[], list[Segment]]]
"""For each name, what reads that person's speech. Nothing is held until it is called."""

LEAST_SPEAKERS = 8
"""The fewest people that make a calibration, a source or a training set."""

SECONDS_PER_SPEAKER = 60
_LEAST_SECONDS_PER_FILE = 10
_HELD_OUT_SHARE = 0.25


def folder_speakers(folder: StrPath, model: SpeakerModel) -> Speakers:
    """Up to a minute of each sub-folder's speech, from several of its files if there are several."""
    return {name: partial(_read, model, files) for name, files in speaker_folders(folder).items()}


def _read(model: SpeakerModel, files: Sequence[Path]) -> list[Segment]:
    kept: list[Segment] = []
    share = max(SECONDS_PER_SPEAKER / len(files), _LEAST_SECONDS_PER_FILE)
    for file in _interleaved(files):
        room = min(share, SECONDS_PER_SPEAKER - sum(segment.seconds for segment in kept))
        if room < 1:
            break
        heard: list[Segment] = []
        for segment in model.extractor.segments(blocks(file)):
            heard.append(segment)
            if sum(segment.seconds for segment in heard) >= room:
                break
        kept += opening(heard, room)
    return kept


def _interleaved(files: Sequence[Path]) -> list[Path]:
    """An order whose first few come from all over, since neighbours tend to be of one recording session."""
    stride = max(len(files) // 8, 1)
    return [file for first in range(stride) for file in files[first::stride]]


def sources(names: Iterable[str]) -> list[list[str]]:
    """Group `office-ada` with `office-bob`, where enough names share what precedes the first hyphen.

    All other names make one group.
    """
    prefixes = {name: name.partition("-")[0] for name in names}
    sizes = Counter(prefixes.values())
    groups: dict[str, list[str]] = {}
    for name, prefix in prefixes.items():
        groups.setdefault(prefix if sizes[prefix] >= LEAST_SPEAKERS else "", []).append(name)
    return list(groups.values())


def evenly(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of `items`, at equal steps."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def split(speakers: Speakers, held_out: int) -> tuple[Speakers, Speakers]:
    """Those who train the model, and at most `held_out` others who calibrate it.

    Sources give equal shares of the second, as far as a quarter of each allows.
    """
    groups = sorted(sources(speakers), key=len)
    chosen: list[str] = []
    for index, names in enumerate(groups):
        share = (held_out - len(chosen)) // (len(groups) - index)
        chosen += evenly(names, min(share, int(len(names) * _HELD_OUT_SHARE)))
    if len(chosen) < 2 * LEAST_SPEAKERS:  # Too few to fill a group from each source.
        count = min(held_out, max(len(speakers) // 3, LEAST_SPEAKERS))
        chosen = evenly(list(speakers), count)
    apart = {name: speakers[name] for name in sorted(chosen)}
    return {name: read for name, read in speakers.items() if name not in apart}, apart
