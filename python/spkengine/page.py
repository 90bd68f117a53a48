"""A conversation as one web page that needs no other file: who speaks when, what they say, and the sound."""

import base64
import hashlib
import html
import io
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib.resources import files
from string import Template
from typing import NamedTuple

import av

from spkengine.arrays import SAMPLE_RATE
from spkengine.audio import AS_PLAYED, AudioInput, Reading, blocks
from spkengine.config import StrPath
from spkengine.errors import ArgumentError
from spkengine.files import Output
from spkengine.jobs import checkpoint
from spkengine.names import CONTROL, printable
from spkengine.reports import speaker_of
from spkengine.results import Turn

MOST_HOURS = 8
"""A page holds so much of a recording's sound, at about 9 MB an hour, and the turns of all of it."""

Cue = tuple[float, float, str | None, str]
"""A start, an end, the speaker as `speaker_of` gives them or `None` for nobody, and what is said."""

_BITS_PER_SECOND = 16_000
_PIECE_BYTES = 3 << 20  # The browser decodes a piece at a time, and so needs no string as long as the sound.
_ROWS_PER_GROUP = 50  # The browser lays out only the groups that are in sight.
_COLOURS = 10


class _Sound(NamedTuple):
    webm: bytes = b""
    seconds: float = 0
    whole: bool = True


def render_page(
    turns: Iterable[Turn],
    *,
    audio: AudioInput | None,
    out: StrPath | None = None,
    title: str,
    cues: Sequence[Cue] = (),
    reading: Reading = AS_PLAYED,
) -> str:
    """The page, which is also written to `out` if that is given.

    Args:
        audio: The recording, which is read again and put in the page. Without it there is no player.
        cues: A transcript, which is listed in place of the turns.
        reading: The channel and the track that were labelled.
    """
    output = (
        None if out is None else Output(out, inputs=[audio if isinstance(audio, str | os.PathLike) else None])
    )
    spoken = _in_order((turn.start, turn.end, speaker_of(turn), "") for turn in turns)
    rows = _in_order(cues) or spoken
    spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for start, end, speaker, _ in spoken:
        spans[speaker or ""].append((start, end))
    numbers = {speaker: number for number, speaker in enumerate(spans)}
    sound = _Sound() if audio is None else _encoded(audio, reading)
    seconds = max([sound.seconds, *(end for _, end, _, _ in (*spoken, *rows))])
    style, script = _part("page.css"), _part("page.js")
    page = Template(_part("page.html")).substitute(
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "media-src blob:; img-src data:; base-uri 'none'; form-action 'none'",
        style=style,
        script=script,
        title=_text(title),
        summary=f"{_clock(seconds)} · {_count(len(spans), 'speaker')} · {_count(len(spoken), 'turn')}",
        notice=_notice(sound),
        seconds=f"{seconds:.3f}",
        lanes=_lanes(spans, seconds),
        heading="Transcript" if cues else "Turns",
        rows=_rows(rows, numbers),
        sound=_pieces(sound.webm),
    )
    if output:
        output.write(page.encode())
    return page


def _in_order(cues: Iterable[Cue]) -> list[Cue]:
    ordered = sorted(cues, key=lambda cue: cue[0])
    for start, end, _, _ in ordered:
        if not (math.isfinite(start + end) and start <= end):
            raise ArgumentError(f"a turn or a cue cannot run from {start:g} to {end:g} s")
    return ordered


def _encoded(audio: AudioInput, reading: Reading) -> _Sound:
    """From the blocks that were labelled, so that the player's times are those of the turns."""
    file, length, most, whole = io.BytesIO(), 0, round(MOST_HOURS * 3600 * SAMPLE_RATE), True
    # WebM has an index, by which browsers seek exactly. The codec's least effort is four times as quick.
    with av.open(file, "w", format="webm") as container:
        stream = container.add_stream("libopus", SAMPLE_RATE, {"compression_level": "0"}, layout="mono")
        stream.cctx.bit_rate = _BITS_PER_SECOND
        for block in blocks(audio, reading):
            checkpoint()
            if len(kept := block[: most - length]):
                frame = av.AudioFrame.from_ndarray(kept.clip(-1, 1)[None], format="flt", layout="mono")
                frame.sample_rate, frame.pts = SAMPLE_RATE, length
                container.mux(stream.encode(frame))
                length += len(kept)
            if not (whole := len(kept) == len(block)):
                break
        container.mux(stream.encode())
    return _Sound(file.getvalue(), length / SAMPLE_RATE, whole) if length else _Sound()


def _notice(sound: _Sound) -> str:
    if not sound.webm:
        return "This page holds no sound."
    held = "the recording" if sound.whole else f"the recording up to {_clock(sound.seconds)}"
    return f"This page holds {held}: whoever has the page can hear it."


def _lanes(spans: dict[str, list[tuple[float, float]]], seconds: float) -> str:
    talk = {speaker: sum(end - start for start, end in own) for speaker, own in spans.items()}
    total, lanes = sum(talk.values()) or 1, []
    for number, (speaker, own) in enumerate(spans.items()):
        path = "".join(f"M{start:.2f} 0H{end:.2f}V1H{start:.2f}Z" for start, end in own)
        lanes.append(
            f'<div class="lane c{number % _COLOURS}">'
            f'<button class="who" aria-pressed="false" title="List only this speaker">'
            f"<bdi>{_text(speaker)}</bdi>"
            f'<span class="talk">{_clock(talk[speaker])} · {talk[speaker] / total:.0%}</span></button>'
            f'<div class="track"><svg viewBox="0 0 {seconds or 1:.3f} 1" preserveAspectRatio="none" '
            f'aria-hidden="true"><path d="{path}"/></svg></div></div>'
        )
    return "\n".join(lanes)


def _rows(cues: Sequence[Cue], numbers: dict[str, int]) -> str:
    rows = []
    for start, end, speaker, text in cues:
        number = numbers.get(speaker or "")
        lane = 'class="row"' if number is None else f'class="row c{number % _COLOURS}" data-lane="{number}"'
        # Subtitles break their lines and mark their direction with controls, which are no part of the words.
        said = _text(CONTROL.sub(" ", text).strip())
        rest = f'class="said" dir="auto">{said}' if said else f'class="length">{end - start:.1f} s'
        rows.append(
            f'<div {lane} role="button" tabindex="-1" data-start="{start:.3f}" data-end="{end:.3f}">'
            f'<span class="at">{_clock(start)}</span> <bdi>{_text(speaker or "")}</bdi> <span {rest}</span></div>'
        )
    groups = (rows[first : first + _ROWS_PER_GROUP] for first in range(0, len(rows), _ROWS_PER_GROUP))
    return "\n".join('<div class="group">' + "\n".join(group) + "</div>" for group in groups)


def _pieces(data: bytes) -> str:
    pieces = (data[first : first + _PIECE_BYTES] for first in range(0, len(data), _PIECE_BYTES))
    return "\n".join(
        f'<script type="text/plain" class="sound">{base64.b64encode(piece).decode()}</script>'
        for piece in pieces
    )


def _part(name: str) -> str:
    return (files("spkengine") / "page_parts" / name).read_text("utf-8")


def _digest(source: str) -> str:
    """By this the page's policy lets its own style and script run, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _text(text: str) -> str:
    return html.escape(printable(text))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(max(seconds, 0)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
