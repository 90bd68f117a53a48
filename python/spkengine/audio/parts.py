"""Files that were joined end to end, as FFmpeg must be shown them: one at a time, each from its first byte."""

import io
import re
from pathlib import PurePath
from typing import IO

_HEAD = 12
_HEADER = re.compile(
    rb"RIF[FX]|RF64|FORM|OggS|fLaC|ID3[\x02-\x04]|\x1aE\xdf\xa3|#!AMR|\.snd|caff|NIST_|FLV\x01|....ftyp", re.S
)
_STARTS = {
    "wav": re.compile(rb"RIF[FX]....WAVE", re.S),
    "aiff": re.compile(rb"FORM....AIF[FC]", re.S),
    "flv": re.compile(rb"FLV\x01.\0\0\0\x09", re.S),
    "flac": re.compile(rb"fLaC[\0\x80]\0\0\x22"),
    "ogg": re.compile(rb"OggS\0\x02"),
}
_REACH = 1 << 18  # Several pages of Ogg, or the tags between two files.
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
# Recorders that write to a pipe declare about 2 or 4 GB, as they cannot know better.
_UNKNOWN_SIZE = 0x7F00_0000


def is_tag(data: bytes) -> bool:
    return data.startswith(_TAGS)


class Part:
    """What is left of `file`, from where it stands. A pipe has no `size`, and no part after it."""

    def __init__(self, file: IO[bytes], *, first: bool = True) -> None:
        name = getattr(file, "name", None) if first else None
        self.name = name if isinstance(name, str) else ""
        self.suffix = PurePath(self.name).suffix.lower()
        self._file, self._start, self._at = file, 0, 0
        self.size: int | None = None
        self.interrupted = False
        if getattr(file, "seekable", bool)():
            self._start = file.tell()
            self.size = file.seek(0, io.SEEK_END) - self._start
            file.seek(self._start)
        self.head = b""
        while len(self.head) < _HEAD and (more := file.read(_HEAD - len(self.head))):
            self.head += more
        self._end = self.size
        # Else FFmpeg would look through all the later ones for tags, each time.
        if not first and (declared := self.declared_size):
            self._end = self.find("wav", max(declared - 8, _HEAD), declared + 32) or self.size

    @property
    def has_header(self) -> bool:
        return bool(_HEADER.match(self.head))

    @property
    def is_wav(self) -> bool:
        return self.head[:4] in (b"RIFF", b"RIFX", b"RF64") and self.head[8:] == b"WAVE"

    @property
    def declared_size(self) -> int | None:
        """In bytes, where it is a WAV, AVI or AIFF file that knows it."""
        if self.head[:4] not in (b"RIFF", b"RIFX", b"FORM"):
            return None
        size = 8 + int.from_bytes(self.head[4:8], "little" if self.head[:4] == b"RIFF" else "big")
        return size if size < _UNKNOWN_SIZE else None

    def rewound(self) -> "IO[bytes] | Part":
        """For FFmpeg to read. That is the file itself where possible, which saves a call for each read."""
        if self.size is None:
            return self
        self.seek(0)
        return self if self._start else self._file

    def peek(self, at: int, count: int) -> bytes:
        if self.size is None or at >= self.size:
            return b""
        before = self._file.tell()
        self._file.seek(self._start + at)
        data = self._file.read(count)
        self._file.seek(before)
        return data

    def find(self, format: str, start: int, end: int | None = None) -> int | None:
        """Where another file of that format begins, soon after `start`."""
        if format not in _STARTS:
            return None
        found = _STARTS[format].search(
            self.peek(start, _REACH if end is None else min(max(end - start, 0), _REACH))
        )
        return start + found.start() if found else None

    def after(self, at: int) -> "Part":
        self._file.seek(self._start + at)
        return Part(self._file, first=False)

    def read(self, count: int) -> bytes:
        if self._end is not None:
            return self._file.read(max(min(count, self._end - self.tell()), 0))
        try:
            data = b"" if self.interrupted else self.head[self._at :][:count] or self._file.read(count)
        except KeyboardInterrupt:  # It cannot pass through FFmpeg.
            self.interrupted, data = True, b""
        self._at += len(data)
        return data

    def seekable(self) -> bool:
        return self.size is not None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        base = {io.SEEK_SET: 0, io.SEEK_CUR: self.tell(), io.SEEK_END: self._end or 0}[whence]
        return self._file.seek(self._start + base + offset) - self._start

    def tell(self) -> int:
        return self._at if self.size is None else self._file.tell() - self._start
