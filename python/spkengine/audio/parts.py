"""A recording's bytes as FFmpeg must be shown them: files that were joined end to end go one at a time."""

import io
import re
from pathlib import PurePath
from typing import IO, Literal

# How a file begins, under the name of its demuxer.
_SIGNATURES = {
    "wav": rb"R(?:IF[FX]|F64)....WAVE",
    "w64": rb"riff\.\x91\xcf\x11",
    "aiff": rb"FORM....AIF[FC]",
    "caf": rb"caff\0\x01\0\0",
    "au": rb"\.snd\0\0",
    "nistsphere": rb"NIST_1A",
    "flac": rb"fLaC[\0\x80]\0\0\x22",
    "tta": rb"TTA1\x01\0",
    "ogg": rb"OggS\0\x02",
    "mov": rb"\0\0\0.ftyp",
    "matroska": rb"\x1aE\xdf\xa3.{1,8}B[\x82\x86]",
    "asf": rb"0&\xb2u\x8ef\xcf\x11",
    "flv": rb"FLV\x01.\0\0\0\x09",
}
_FORMAT = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), one) for name, one in _SIGNATURES.items()), re.S
)
_OTHER_HEADERS = re.compile(rb"ID3[\x02-\x04]|RIFF|OggS|#!AMR|....ftyp", re.S)
# Where the first bytes give the file's size: the field, its byte order, and the bytes that it does not count.
_SIZES: dict[bytes, tuple[slice, Literal["little", "big"], int]] = {
    b"RIFF": (slice(4, 8), "little", 8),
    b"RIFX": (slice(4, 8), "big", 8),
    b"FORM": (slice(4, 8), "big", 8),
    b"RF64": (slice(20, 28), "little", 8),
    b"riff": (slice(16, 24), "little", 0),
}
_HEAD = 28
_REACH = 1 << 18  # Several pages of Ogg, or the tags between two files.
_SLACK = 2_048  # The rest of a last packet or page.
_TAG = re.compile(rb"^(?:ID3|TAG)|ID3[\x02-\x04]\0|APETAGEX|LYRICSBEGIN")
# Recorders that write to a pipe declare about 2 or 4 GB, as they cannot know better.
_UNKNOWN_SIZE = 0x7F00_0000


def is_tag(data: bytes) -> bool:
    return bool(_TAG.match(data))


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
        self.format = found.lastgroup if (found := _FORMAT.match(self.head)) else None
        """Its demuxer, where the first bytes leave no doubt."""
        self._end = self.size
        # Else FFmpeg would look through all the later ones for tags, each time.
        if not first and self.format and (declared := self.declared_size):
            self._end = self.find(self.format, max(declared - 8, _HEAD), declared + 32) or self.size

    @property
    def has_header(self) -> bool:
        return bool(self.format or _OTHER_HEADERS.match(self.head))

    @property
    def declared_size(self) -> int | None:
        """In bytes, where its header knows it."""
        if self.head[:4] not in _SIZES:
            return None
        field, order, more = _SIZES[self.head[:4]]
        size = more + int.from_bytes(self.head[field], order)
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
        if not (signature := _SIGNATURES.get(format.partition(",")[0])):
            return None
        data = self.peek(start, _REACH if end is None else min(max(end - start, 0), _REACH))
        return start + found.start() if data and (found := re.search(signature, data, re.S)) else None

    def unexplained(self, start: int) -> int:
        """How many bytes there are from about `start` on, unless they are tags, further chunks or padding."""
        extra = (self.size or self.tell()) - start
        if self.size is None:  # What has passed through a pipe cannot be looked at, but tags are small.
            return extra if 2 * extra > start else 0
        if extra <= 0 or (self.format == "w64" and self.declared_size == self.size):
            return 0
        heads = self.peek(start, 8), self.peek(start + 1, 8)  # Chunks start at even places.
        if _TAG.search(self.peek(start, _SLACK)) or any(self._is_chunk(head, extra) for head in heads):
            return 0
        filled = any(self.peek(at, _REACH).strip(b"\0") for at in range(start + _SLACK, self.size, _REACH))
        return extra if filled else 0

    def _is_chunk(self, head: bytes, room: int) -> bool:
        name, size = (head[4:], head[:4]) if self.format == "mov" else (head[:4], head[4:])
        named = name != b"OggS" and name.replace(b" ", b"").replace(b"_", b"").isalnum()
        return named and min(int.from_bytes(size, order) for order in ("little", "big")) <= room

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
