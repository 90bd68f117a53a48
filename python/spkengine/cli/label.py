"""The command that says who speaks when in recordings."""

import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Option, echo

from spkengine.cli import archive, exits, notices, output, turns
from spkengine.cli import options as o
from spkengine.errors import ArgumentError
from spkengine.files import Output
from spkengine.speaker_count import parse_speaker_count

if TYPE_CHECKING:
    from spkengine.transcripts import Transcript


def label(
    context: Context,
    files: Annotated[
        list[Path], Argument(help="Recordings of any length, or folders of them.", readable=False)
    ],
    speakers: o.Speakers = None,
    format: Annotated[
        Literal["table", "json", "rttm", "csv", "vtt", "srt", "html"] | None,
        Option(help="How to write the turns.", show_default="table"),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            help="Write to this file, in the format of its extension. "
            "For many recordings: a .rttm, .csv or .jsonl file, or a folder that gets a file for each."
        ),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on where an earlier run with this --out stopped.")
    ] = False,
    transcript: Annotated[
        Path | None,
        Option(help="Put the speakers on this SRT, WebVTT or Whisper JSON file.", readable=False),
    ] = None,
    encoding: Annotated[
        str | None,
        Option(help="Of a transcript that is not Unicode, such as cp1252; else as --raw-encoding."),
    ] = None,
    among: o.Among = None,
    closed_set: o.ClosedSet = False,
    false_accept_rate: o.LabelRate = None,
    threshold: o.Threshold = None,
    channel: o.Channel = None,
    track: o.Track = None,
    rate: o.RawRate = None,
    raw_encoding: o.RawEncodingAlone = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    as_json: o.Json = False,
) -> int:
    """Say who speaks when. Nobody need be enrolled, and one voice keeps one label across the recordings.

    Of many recordings, a bad one is reported, the rest go on, and the exit code is 2.
    """
    from spkengine import reports
    from spkengine.audio.reading import Reading, is_encoding

    if encoding and not transcript and is_encoding(encoding):
        raw_encoding, encoding = encoding, None
    reading = Reading(channel, track, rate, raw_encoding)
    files, asked = o.expanded(files), "json" if as_json else format
    inputs = [config, o.store_path(store), transcript]
    choices: dict[str, Any] = {
        "speakers": parse_speaker_count(speakers),
        "among": among or None,
        "closed_set": closed_set,
        "false_accept_rate": false_accept_rate,
        "threshold": threshold,
        **asdict(reading),
    }
    opened = partial(o.open_to_label, context, store, config)
    if out and asked == "table":
        raise ArgumentError(f"--out takes one of the formats: {', '.join(archive.FILE_FORMATS)}")
    if encoding and not transcript:
        raise ArgumentError(
            "--encoding is that of a --transcript, and none was given; nor is it one of raw samples"
        )

    if len(files) > 1 or os.path.isdir(files[0]) or resume:  # noqa: PTH112 - it never raises
        if transcript:
            raise ArgumentError("a transcript is of one recording: give one file, and no --resume")
        destination = archive.destination(files, asked, out, resume, inputs, reading)
        with opened() as engine, output.beside(out):
            return destination.fill(engine, partial(engine.label_each, **choices))

    from spkengine.transcripts import Transcript

    (file,), said = files, Transcript(transcript, encoding=encoding) if transcript else None
    chosen = _format(asked, out, said)
    target = out and Output(out, inputs=[file, *inputs])
    with opened() as engine:
        found, people = engine.label(file, **choices), turns.people_for(engine, chosen)
    notices.warn_of(found.warnings)
    if chosen == "table":
        turns.show_table(found)
        if speakers and any(turn.name is None for turn in found):
            output.say(f"To name one of these with `enroll --speaker`, give it --speakers {speakers} too.")
        return 0
    if chosen == "html":
        text = archive.page(found, file, reading, said.cues(found) if said else [])
    elif said:
        text = said.labelled(found, chosen)
    else:
        text = reports.render_turns(found, chosen, source=str(file), people=people)
    if target:
        with exits.committing():
            target.write(text.encode())
    else:
        echo(text.encode(), nl=False)
    return 0


def _format(asked: str | None, out: Path | None, transcript: "Transcript | None") -> str:
    from spkengine.reports import format_of

    if out and not asked and (out.suffix or not transcript):
        asked = format_of(out, archive.FILE_FORMATS)
    return transcript.output_format(asked) if transcript and asked != "html" else asked or "table"
