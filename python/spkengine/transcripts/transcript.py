"""A transcript's file, in whichever format it is."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path

from spkengine.audio import describe
from spkengine.config import StrPath
from spkengine.cues import Cue, render_cues
from spkengine.errors import ArgumentError, TranscriptError
from spkengine.results import Turn
from spkengine.transcripts.attribution import Speakers
from spkengine.transcripts.subtitles import Srt, WebVtt
from spkengine.transcripts.whisper import WhisperJson

_log = logging.getLogger("spkengine")


def label_transcript(
    path: StrPath, turns: Iterable[Turn], *, format: str | None = None, encoding: str | None = None
) -> str:
    """The text of a transcript, with the speakers of `turns` on it and all else kept.

    A cue gets the speaker who overlaps it most, or else the nearest, in place of any that it had. One whose words
    have times is split where the speaker changes.

    Args:
        path: SRT, WebVTT, or the JSON of Whisper, faster-whisper, WhisperX or the `transformers` pipeline.
        turns: What `label` gave for the same recording.
        format: `srt` or `vtt`, for new subtitles of only the times, speakers and text.
        encoding: Such as `cp1252`, for a file that is not Unicode.

    Raises:
        TranscriptError: The file cannot be read as any of those.
    """
    return Transcript(path, encoding=encoding).labelled(turns, format)


class Transcript:
    """`label_transcript` in two steps, so that a bad file is refused before the recording is heard.

    It takes a path, or a file's bytes.
    """

    def __init__(self, path: StrPath | bytes, *, encoding: str | None = None) -> None:
        self._source = "<bytes>" if isinstance(path, bytes) else describe(path)
        try:
            self._document = _parsed(_read(path, encoding))
        except TranscriptError as error:
            raise TranscriptError(f"cannot read the transcript {self._source}: {error}") from None

    def output_format(self, wanted: str | None = None) -> str:
        """`wanted`, if the transcript can be written so, and by default its own."""
        own = self._document.format
        if wanted not in (formats := dict.fromkeys([own, "srt", "vtt"])) and wanted is not None:
            raise ArgumentError(f"{self._source} can be written as {' or '.join(formats)}, not as {wanted}")
        return wanted or own

    def labelled(self, turns: Iterable[Turn], format: str | None = None) -> str:
        if (format := self.output_format(format)) != self._document.format:
            return render_cues(self.cues(turns), format)
        return self._document.labelled(self._speakers(turns))

    def cues(self, turns: Iterable[Turn]) -> list[Cue]:
        """What is said, as plain text."""
        return [cue for cue in self._document.cues(self._speakers(turns)) if cue.text]

    def _speakers(self, turns: Iterable[Turn]) -> Speakers:
        speakers, times = Speakers(turns), self._document.times
        if 2 * (unheard := sum(not speakers.overlapping(*span) for span in times)) > len(times):
            _log.warning(
                "no speech was heard during %d of the %d cues of %s: is it this recording's transcript?",
                *(unheard, len(times), self._source),
            )
        return speakers


def _read(path: StrPath | bytes, encoding: str | None) -> str:
    try:
        data = path if isinstance(path, bytes) else Path(path).read_bytes()
        # JSON's rule tells the forms of Unicode apart in any text that opens with a byte-order mark or in ASCII.
        return data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff")
    except OSError as error:
        raise TranscriptError(error.strerror) from None
    except LookupError:
        raise TranscriptError(f"there is no text encoding {encoding!r}") from None
    except UnicodeError:
        raise TranscriptError(
            f"it is not {encoding or 'Unicode'} text: if it is text, give its --encoding (encoding=), such as cp1252"
        ) from None


def _parsed(text: str) -> Srt | WebVtt | WhisperJson:
    """By the contents, since transcripts are often saved as `.txt`."""
    opening = text.lstrip()
    if opening.startswith(("{", "[")):
        return WhisperJson(text)
    if opening.startswith("WEBVTT"):
        return WebVtt(text)
    if not (subtitles := Srt(text)).times:
        raise TranscriptError("it has no cues with times, as SRT, WebVTT and Whisper's JSON do")
    return subtitles
