"""SRT and WebVTT, edited line by line: the libraries for them rewrite or drop what they do not model."""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

from spkengine.cues import SRT_LABEL, Cue, clock, labelled, seconds_of, voice_tag
from spkengine.errors import TranscriptError
from spkengine.transcripts.attribution import Speakers

_NEWLINE = re.compile(r"\r*\n|\r")
_TIME = r"(?:\d{1,6}:)?\d\d?:\d\d?(?:[.,]\d+)?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})(\s.*|)")
_MEANT_AS_TIMING = re.compile(r"\s*-?\d+:\d.*-->|\s*\d+:\d\d:\d\d[.,]\d+\s*\W*>")

_SRT_PLACE = re.compile(r"(?:\{\\[^{}]*\})*")  # As in {\an8}, which players look for at the very start.
_SRT_MARKUP = re.compile(r"\{\\[^{}]*\}|</?(?:[bius]|font)\b[^<>]*>", re.IGNORECASE)

_TAG = re.compile(r"<[^<>]*>")
_VOICE = re.compile(r"<v((?:\.[^\s<>]*)?)(?:\s([^<>]*))?>")
_WORD_TIME = re.compile(rf"<({_TIME})>")
_SPAN_EDGE = re.compile(r"<(/?)(?:[cibu]|ruby|lang)\b")


@dataclass(frozen=True)
class _Block:
    """A cue, and where it is: the line of its times, and the lines of its text."""

    start: float
    end: float
    settings: str
    text: str
    timing: int
    lines: range


class _Subtitles(ABC):
    format: ClassVar[str]

    def __init__(self, text: str) -> None:
        self._newline = found[0] if (found := _NEWLINE.search(text)) else "\n"
        self._lines = _NEWLINE.split(text)
        timings = dict(self._timings())
        self._blocks = []
        for timing, following in pairwise([*timings, len(self._lines)]):
            (start, end, settings), lines = timings[timing], self._text_lines(timing + 1, following)
            text = "\n".join(self._lines[lines.start : lines.stop])
            self._blocks.append(_Block(start, end, settings, text, timing, lines))
        self.times = [(block.start, block.end) for block in self._blocks]

    def _timings(self) -> Iterator[tuple[int, tuple[float, float, str]]]:
        for index, line in enumerate(self._lines):
            if found := _TIMING.fullmatch(line):
                yield index, (seconds_of(found[1]), seconds_of(found[2]), found[3])
            elif _MEANT_AS_TIMING.match(line):
                example = f"{clock(1, self.format)} --> {clock(2.5, self.format)}"
                raise TranscriptError(f"line {index + 1:,} has {line[:60]!r}, not times such as {example}")

    def labelled(self, speakers: Speakers) -> str:
        lines, done = list[str](), 0
        for block in self._blocks:
            if not block.text.strip():
                continue
            cues = self._labelled(block, speakers)
            if len(cues) == 1:
                lines += [*self._lines[done : block.lines.start], cues[0].text]
            else:
                # Only the first keeps the id, as ids must differ.
                texts = [
                    f"{clock(start, self.format)} --> {clock(end, self.format)}{block.settings}\n{text}"
                    for start, end, _, text in cues
                ]
                lines += [*self._lines[done : block.timing], "\n\n".join(texts)]
            done = block.lines.stop
        return "\n".join([*lines, *self._lines[done:]]).replace("\n", self._newline)

    def cues(self, speakers: Speakers) -> list[Cue]:
        cues = (cue for block in self._blocks for cue in self._labelled(block, speakers))
        return [cue._replace(text=self._plain(cue.text).strip()) for cue in cues]

    @abstractmethod
    def _text_lines(self, first: int, stop: int) -> range:
        """Which of the lines between one cue's times and the next's are its text."""

    @abstractmethod
    def _labelled(self, block: _Block, speakers: Speakers) -> list[Cue]:
        """The cues that take its place, with their text as it is to stand in the file."""

    @abstractmethod
    def _plain(self, text: str) -> str: ...


class Srt(_Subtitles):
    format = "srt"

    def _text_lines(self, first: int, stop: int) -> range:
        filled = [index for index in range(first, stop) if self._lines[index].strip()]
        if filled and stop < len(self._lines) and self._lines[filled[-1]].strip().isdecimal():
            filled.pop()  # The next cue's number.
        return range(filled[0], filled[-1] + 1) if filled else range(first, first)

    def _labelled(self, block: _Block, speakers: Speakers) -> list[Cue]:
        (place, text), speaker = _place_and_words(block.text), speakers.during(block.start, block.end)
        return [Cue(block.start, block.end, speaker, place + labelled(text, speaker))]

    def _plain(self, text: str) -> str:
        return _SRT_MARKUP.sub("", _place_and_words(text)[1])


class WebVtt(_Subtitles):
    format = "vtt"

    def _text_lines(self, first: int, stop: int) -> range:
        # YouTube opens a cue with a line of one space.
        ends = (
            index
            for index in range(first, stop)
            if not (self._lines[index] if index == first else self._lines[index].strip())
        )
        return range(first, next(ends, stop))

    def _labelled(self, block: _Block, speakers: Speakers) -> list[Cue]:
        text, (starts, parts) = _unlabelled(block.text), _timed_parts(block)
        runs = speakers.runs(list(pairwise([*starts, block.end])))
        if len(runs) > 1:
            edges, classes = [*starts, block.end], voice[1] if (voice := _VOICE.search(text)) else ""
            return [
                Cue(
                    edges[first],
                    edges[stop],
                    speaker,
                    voice_tag(speaker, classes) + _joined(parts[first:stop]),
                )
                for speaker, first, stop in runs
            ]
        speaker = runs[0].speaker
        voices = {name for _, name in _VOICE.findall(text)}
        if not voices:
            text = voice_tag(speaker) + text
        elif len(voices) == 1:  # A cue of several says more than its times can.
            text = _VOICE.sub(lambda voice: voice_tag(speaker, voice[1]), text)
        return [Cue(block.start, block.end, speaker, text)]

    def _plain(self, text: str) -> str:
        return html.unescape(_TAG.sub("", text))


def _unlabelled(text: str) -> str:
    return text[found.end() :] if (found := SRT_LABEL.match(text)) else text


def _place_and_words(text: str) -> tuple[str, str]:
    place = found[0] if (found := _SRT_PLACE.match(text)) else ""
    return place, _unlabelled(text[len(place) :])


def _timed_parts(block: _Block) -> tuple[list[float], list[str]]:
    """A cue's text without its voices, cut at each word time that has words before it and is in no styled span."""
    text = _VOICE.sub("", _unlabelled(block.text)).replace("</v>", "")
    starts, cuts = [block.start], [0]
    for found in _WORD_TIME.finditer(text):
        before, time = text[cuts[-1] : found.start()], seconds_of(found[1])
        open_spans = sum(-1 if closes else 1 for closes in _SPAN_EDGE.findall(before))
        if (
            starts[-1] < time < block.end
            and not open_spans
            and _has_words(before)
            and _has_words(text[found.end() :])
        ):
            starts.append(time)
            cuts.append(found.start())
    return starts, [text[first:stop] for first, stop in pairwise([*cuts, len(text)])]


def _has_words(text: str) -> bool:
    return bool(_TAG.sub("", text).strip())


def _joined(parts: list[str]) -> str:
    """Without the time that it opens with, which is now its cue's start."""
    text = "".join(parts)
    return text[found.end() if (found := _WORD_TIME.match(text)) else 0 :].strip()
