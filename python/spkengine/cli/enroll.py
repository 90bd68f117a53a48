"""The command that adds speech to a person."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from spkengine.cli import excerpts, exits, notices, output
from spkengine.cli import options as o
from spkengine.errors import ArgumentError
from spkengine.speaker_count import parse_speaker_count


def enroll(
    name: Annotated[str | None, Argument(help="Who speaks.")] = None,
    files: Annotated[
        list[Path] | None, Argument(help="Recordings, or folders of them.", readable=False)
    ] = None,
    folders: Annotated[
        Path | None, Option(metavar="DIR", help="Enrol one person for each sub-folder.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Add it even if it sounds like somebody else, or like several people.")
    ] = False,
    afresh: Annotated[bool, Option("--afresh", help="Drop the person's earlier speech.")] = False,
    keep_speech: Annotated[
        bool | None, Option(help="Keep the speech, which `rebuild` needs. The store remembers this.")
    ] = None,
    speaker: excerpts.Speaker = None,
    speakers: excerpts.Speakers = None,
    start: excerpts.Start = None,
    end: excerpts.End = None,
    channel: o.Channel = None,
    track: o.Track = None,
    rate: o.RawRate = None,
    encoding: o.RawEncoding = None,
    store: o.Store = None,
    config: o.ConfigFile = None,
    backend: o.Backend = None,
    option: o.BackendOptions = None,
    feature: o.Features = None,
    vad: o.Vad = None,
    denoise: o.Denoise = None,
    model: o.ModelFile = None,
    as_json: o.Json = False,
) -> int:
    """Add recordings, or one voice in a recording, to a person. 20 s of speech is recommended."""
    if (name or afresh) if folders else not files:
        raise ArgumentError(
            "give a name and recordings (spkengine enroll NAME FILE...), or only --folders DIR"
        )
    chosen = o.load_config(
        config, backend, option, feature, vad, denoise=denoise, model=model, keep_speech=keep_speech
    )
    paths, own = o.expanded(files or []), []
    reading: dict[str, Any] = {"channel": channel, "track": track, "rate": rate, "encoding": encoding}
    excerpts.check(paths, speaker, speakers, start, end)
    spans = excerpts.stretch(start, end)
    if speaker is not None:
        # As `label` does it, and so before any store is made: the labels are the same, and a wrong one leaves nothing.
        with o.open_engine(store, chosen) if o.has_store(store) else o.open_without_store(chosen) as engine:
            label = partial(engine.label, paths[0], speakers=parse_speaker_count(speakers), **reading)
            own = excerpts.turns_of(speaker, paths[0], label)
        spans = [(turn.start, turn.end) for turn in own]
    with o.open_to_recognise(store, chosen, create=True) as engine:
        if folders:
            partly = "stopped: those who were enrolled until now are kept, and the same command goes on"
            with output.progress_bar() as progress, exits.committing(partly):
                results = engine.enroll_folders(folders, force=force, progress=progress, **reading)
        else:
            with exits.committing():
                results = [
                    engine.enroll(name or "", paths, spans=spans, force=force, afresh=afresh, **reading)
                ]
        code = exits.settle(exits.ERROR if any(result.error for result in results) else 0)
    for result in results:
        if result.error:
            output.report_error(f"{result.name}: {result.error}")
        if as_json:
            output.say_json(result)
        elif not result.error:
            output.show_enrollment(result)
        notices.warn_of(result.warnings)
    if own and not as_json:
        excerpts.show_taken(own)
    return code
