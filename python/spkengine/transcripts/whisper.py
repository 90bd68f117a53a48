"""The JSON of Whisper, faster-whisper, WhisperX and the `transformers` pipeline."""

import json
import re
from collections.abc import Iterator
from itertools import count, pairwise
from typing import Any

from spkengine.cues import Cue
from spkengine.errors import TranscriptError
from spkengine.transcripts.attribution import Speakers, Times

Entry = dict[str, Any]
"""A segment or a word."""

_SEGMENT_LISTS = ("segments", "chunks")
_WORD_LISTS = ("word_segments", "words")  # All the words once more, from WhisperX and from OpenAI's service.
_UNDIVIDED = ("tokens", "chars")  # These stay with a split segment's first part, so that none is there twice.
_INDENT = re.compile(r"\s*.\r?\n([ \t]*)")
_MOST_SECONDS = 1e9


class WhisperJson:
    format = "json"

    def __init__(self, text: str) -> None:
        self._text = text
        try:
            self._document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise TranscriptError(f"it is not valid JSON: {error}") from None
        self.times: list[Times] = []
        for number, segment in enumerate(_segments(self._document), 1):
            if not (times := _times(segment)) or not isinstance(segment.get("text"), str):
                raise TranscriptError(f"segment {number:,} needs a text, and a start and an end in seconds")
            self.times.append(times)

    def labelled(self, speakers: Speakers) -> str:
        indent = found[1] if (found := _INDENT.match(self._text)) else None
        text = json.dumps(self._labelled(speakers), ensure_ascii=False, indent=indent)
        # Half of a surrogate pair can be written only as the escape that it came as.
        return text.encode(errors="backslashreplace").decode() + "\n"

    def cues(self, speakers: Speakers) -> list[Cue]:
        return [
            Cue(*times, segment["speaker"], segment["text"].strip())
            for segment in _segments(self._labelled(speakers))
            if (times := _times(segment))
        ]

    def _labelled(self, speakers: Speakers) -> Any:
        document = json.loads(self._text)
        segments = _segments(document)
        ids = count(1 + max((one["id"] for one in segments if isinstance(one.get("id"), int)), default=0))
        segments[:] = [
            part
            for segment, times in zip(segments, self.times, strict=True)
            for part in _parts(segment, times, speakers, ids)
        ]
        for key in _WORD_LISTS if isinstance(document, dict) else ():
            _label_words(document.get(key), speakers)
        return document


def _segments(document: object) -> list[Entry]:
    for found in map(document.get, _SEGMENT_LISTS) if isinstance(document, dict) else [document]:
        if isinstance(found, list):
            return found
    raise TranscriptError('it has no list of "segments", as the JSON of Whisper and its kin does')


def _times(entry: object) -> Times | None:
    match entry:
        case {"start": int() | float() as start, "end": int() | float() as end}:
            pass
        case {"timestamp": [int() | float() as start, int() | float() | None as last]}:
            end = (
                start if last is None else last
            )  # The pipeline gives no end where the audio stops in a word.
        case _:
            return None
    return (start, end) if abs(start) < _MOST_SECONDS and abs(end) < _MOST_SECONDS else None


def _label_words(words: object, speakers: Speakers) -> list[list[Entry]]:
    """Give each word its speaker, and return them in runs of one speaker."""
    if not isinstance(words, list) or not all(isinstance(word, dict) for word in words):
        return []
    runs = speakers.runs([_times(word) for word in words])
    for speaker, first, stop in runs:
        for word in words[first:stop]:
            word["speaker"] = speaker
    return [words[first:stop] for _, first, stop in runs]


def _parts(segment: Entry, times: Times, speakers: Speakers, ids: Iterator[int]) -> list[Entry]:
    runs = _label_words(segment.get("words"), speakers)
    if len(runs) < 2 or "start" not in segment or not (texts := _divided(segment["text"], runs)):
        return [segment | {"speaker": runs[0][0]["speaker"] if len(runs) == 1 else speakers.during(*times)}]
    parts: list[Entry] = []
    for words, text in zip(runs, texts, strict=True):
        starts, ends = zip(*filter(None, map(_times, words)), strict=True)
        part = segment | {"end": max(ends), "text": text, "words": words, "speaker": words[0]["speaker"]}
        if parts:
            part |= {"start": min(starts)} | {key: [] for key in _UNDIVIDED if segment.get(key)}
            if isinstance(segment.get("id"), int):
                part["id"] = next(ids)
        parts.append(part)
    parts[-1]["end"] = max(parts[-1]["end"], segment["end"])
    return parts


def _divided(text: str, runs: list[list[Entry]]) -> list[str]:
    """`text` cut between the runs, spaces and all. It is not cut if it was edited, and no longer has their words."""
    cuts, place = [], 0
    for words in runs:
        for index, word in enumerate(words):
            spelt = word.get("word", word.get("text"))
            if not isinstance(spelt, str) or (found := text.find(spelt.strip(), place)) < 0:
                return []
            if index == 0:
                cuts.append(len(text[:found].rstrip()))
            place = found + len(spelt.strip())
    return [text[first:stop] for first, stop in pairwise([0, *cuts[1:], len(text)])]
