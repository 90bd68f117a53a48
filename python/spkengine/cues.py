"""Writing subtitles, as SRT and WebVTT."""

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

from spkengine.names import printable

# SRT has no escapes, so what a player would take for markup becomes its full-width twin.
_SRT_MARKUP = re.compile(r"[<>{}\\]|\](?=:)")
_TO_FULL_WIDTH = 0xFEE0

SRT_LABEL = re.compile(r"\[(?:(?!\]:).)+\]:(?: |$)", re.MULTILINE)
"""What `labelled` puts before a cue's text, as WhisperX does. Nobody's words, and no `[music]`, look like it."""


class Cue(NamedTuple):
    """Plain text, who says it, and when, in seconds."""

    start: float
    end: float
    speaker: str
    text: str


def render_cues(cues: Iterable[Cue], format: str, *, header: bool = True, first: int = 1) -> str:
    """As `srt`, numbered from `first`, or else as WebVTT. A cue with no text shows its speaker."""
    blocks = []
    for number, (start, end, speaker, text) in enumerate(cues, first):
        shown = "\n".join(_escaped(line, format) for line in text.splitlines() if line.strip())
        name, times = _escaped(speaker, format), f"{clock(start, format)} --> {clock(end, format)}"
        if format == "srt":
            blocks.append(f"{number}\n{times}\n{labelled(shown, speaker) if shown else name}\n\n")
        else:
            blocks.append(f"\n{times}\n{voice_tag(speaker)}{shown or name}\n")
    return "WEBVTT\n" * (header and format != "srt") + "".join(blocks)


def labelled(text: str, speaker: str) -> str:
    """The text of an SRT cue, after its speaker."""
    return f"[{_escaped(speaker, 'srt')}]: {text}"


def voice_tag(speaker: str, classes: str = "") -> str:
    return f"<v{classes} {_escaped(speaker, 'vtt')}>"


def clock(seconds: float, format: str) -> str:
    minutes, milliseconds = divmod(round(seconds * 1_000), 60_000)
    text = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1_000:06.3f}"
    return text.replace(".", ",") if format == "srt" else text


def seconds_of(time: str) -> float:
    """The reverse of `clock`, with or without hours and minutes."""
    parts = reversed(time.replace(",", ".").split(":"))
    return sum(float(part) * 60.0**power for power, part in enumerate(parts))


def _escaped(text: str, format: str) -> str:
    if format == "srt":
        return _SRT_MARKUP.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), printable(text))
    return html.escape(printable(text), quote=False)
