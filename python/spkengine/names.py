"""People's names: how they are shown, and when two spellings are one person."""

import os
import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence

from spkengine.errors import ArgumentError, UnknownSpeakerError
from spkengine.limits import MAX_NAME_LENGTH

# Controls, line breaks, lone surrogates, and the overrides that would reorder the text around a name.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_ACCENTS = re.compile("[\u0300-\u036f]")

_MARK = " (enrolled)"
# What strangers are called. The mark is matched too, so that a name which has it already stays apart.
_STRANGER = re.compile(rf"((?i:unknown|\(unknown\))|Speaker \d+)({re.escape(_MARK)})*")


def clean(name: object) -> str:
    """`name` as it is stored and shown: composed, and without outer spaces."""
    if not isinstance(name, str):
        hint = ": give the name first, then the audio" if isinstance(name, bytes | os.PathLike) else ""
        raise ArgumentError(f"a name is text, not {type(name).__name__}{hint}")
    if len(name) > MAX_NAME_LENGTH:
        raise ArgumentError(f"a name has at most {MAX_NAME_LENGTH} characters, not {len(name):,}")
    if CONTROL.search(name):
        raise ArgumentError(f"the name {name!r} has a control character")
    if not fold(name):
        raise ArgumentError("a name cannot be empty")
    return unicodedata.normalize("NFC", name).strip()


def fold(text: str) -> str:
    """What is left of `text` without differences of case, Unicode form, spacing and invisible marks."""
    if not text.isascii():
        if not text.isprintable():
            text = "".join(char for char in text if unicodedata.category(char) != "Cf")
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(text.casefold().split())


def loose(text: str) -> str:
    """`text` without case and accents, for finding what somebody types."""
    return (
        text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    )


def key(name: object) -> str:
    """The same for all spellings of one person's name."""
    return fold(clean(name))


def tag(name: object) -> int:
    """A number by which a store finds a name, and from which the name cannot be read."""
    return zlib.crc32(key(name).encode())


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def shown(name: str | None, stranger: str) -> str:
    """A speaker among others: `stranger` for `None`, and a mark on a person whose name reads as a stranger's."""
    if name is None:
        return stranger
    return name + _MARK if _STRANGER.fullmatch(name) else name


def printable(text: object) -> str:
    """With an escape for all that a terminal would obey, and for the bytes of a file's name that are no text."""
    return CONTROL.sub(_escape, str(text))


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code & 0xFF:02x}" if code < 0x80 or 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


def unknown(name: str, enrolled: Iterable[str]) -> UnknownSpeakerError:
    by_key = {fold(other): other for other in enrolled}
    import difflib

    near = " or ".join(repr(by_key[match]) for match in difflib.get_close_matches(fold(name), by_key))
    return UnknownSpeakerError(
        f"nobody named {name!r} is enrolled" + (f"; did you mean {near}?" if near else "")
    )
