"""What to take from a recording, and how to read one that has no header."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

from spkengine.audio.source import check_format
from spkengine.errors import AudioError

Warn = Callable[[str], object]
"""Is told, in a sentence, of whatever was passed over."""

log_warning: Warn = logging.getLogger("spkengine").warning
"""For where there is no result to hold it. The command line and the app show what is logged."""

ENCODINGS: dict[str, int | None] = {
    **dict.fromkeys(
        ("s16le", "s16be", "s24le", "s24be", "s32le", "s32be", "f32le", "f32be", "f64le", "u8", "s8")
    ),
    **dict.fromkeys(("mulaw", "alaw", "gsm"), 8_000),
    "g722": 16_000,
}
"""Of raw samples, by FFmpeg's names, with the rate that each has unless another is given."""

RAW_SUFFIXES: dict[str, tuple[str, int | None]] = {
    **dict.fromkeys((".raw", ".pcm"), ("s16le", None)),
    **dict.fromkeys((".sln", ".slin"), ("s16le", 8_000)),
    **{f".sln{khz}": ("s16le", 1_000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)},
    ".sln44": ("s16le", 44_100),
    **dict.fromkeys((".ul", ".ulaw", ".mulaw", ".pcmu"), ("mulaw", None)),
    **dict.fromkeys((".al", ".alaw", ".pcma"), ("alaw", None)),
    ".gsm": ("gsm", None),
    ".g722": ("g722", None),
}
"""The encoding and rate that telephone systems mean by a file's extension."""


@dataclass(frozen=True)
class Reading:
    """Which `channel` of which sound `track`, each counted from 0; the `rate` and `encoding` of raw mono samples."""

    channel: int | None = None
    track: int | None = None
    rate: int | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.track is not None and (not isinstance(self.track, Integral) or self.track < 0):
            raise AudioError(f"there is no sound track {self.track!r}: tracks are counted from 0")
        if self.rate is not None:
            if not isinstance(self.rate, Integral):
                raise AudioError(f"the rate of raw samples is a whole number of Hz, not {self.rate!r}")
            check_format(int(self.rate), 1)
        if self.encoding is not None and not is_encoding(self.encoding):
            raise AudioError(f"there is no encoding {self.encoding!r}: choose from {', '.join(ENCODINGS)}")

    def raw_format(self, suffix: str) -> tuple[str, int] | None:
        """The encoding and rate of a file without a header, if the caller or its extension says that it is raw."""
        if self.rate is None and self.encoding is None and suffix not in RAW_SUFFIXES:
            return None
        usual, rate = RAW_SUFFIXES.get(suffix, ("s16le", None))
        encoding = _spelt(self.encoding or usual)
        if not (rate := self.rate or rate or ENCODINGS[encoding]):
            raise AudioError("raw samples do not say their rate: give it (--rate, rate=)")
        return encoding, int(rate)

    def check_track(self, tracks: int) -> None:
        if (self.track or 0) >= tracks:
            raise AudioError(f"there is no sound track {self.track}: it has {tracks}, counted from 0")


def unsaid(warning: str) -> None:
    """For a first look at what will be read again."""


AS_PLAYED = Reading()
"""All channels of the track that a player would choose."""


def is_encoding(name: str) -> bool:
    return _spelt(name) in ENCODINGS


def _spelt(encoding: object) -> str:
    name = str(encoding).lower().removeprefix("pcm_").replace("-", "")
    return "mulaw" if name == "ulaw" else name
