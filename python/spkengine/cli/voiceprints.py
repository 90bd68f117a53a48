"""The commands that make and compare voiceprints with no store, and move them into and out of one."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from spkengine.cli import exits, notices, output
from spkengine.cli import options as o
from spkengine.cli.recognize import EXIT_CODES
from spkengine.errors import ArgumentError, AudioError, NoSpeechError

if TYPE_CHECKING:
    from spkengine import Config, Engine, Voiceprint
    from spkengine.audio import AudioInput

ModelStore = Annotated[
    Path | None, Option("--store", help="Use this store's model and calibration.", readable=False)
]
Out = Annotated[
    Path | None,
    Option(
        "--out",
        help="Write to this file: lines of JSON or, if it is named .npy or .npz, only the vectors, a row for each.",
    ),
]


def compare(
    first: Annotated[Path, Argument(help="A recording, or a voiceprint from `embed`.", readable=False)],
    second: Annotated[
        Path, Argument(help="Likewise: the voice that claims to be the first.", readable=False)
    ],
    false_accept_rate: o.Rate = None,
    threshold: o.Threshold = None,
    channel: o.Channel = None,
    track: o.Track = None,
    rate: o.RawRate = None,
    encoding: o.RawEncoding = None,
    store: ModelStore = None,
    config: o.ConfigFile = None,
    backend: o.Backend = None,
    option: o.BackendOptions = None,
    feature: o.Features = None,
    vad: o.Vad = None,
    denoise: o.Denoise = None,
    model: o.ModelFile = None,
    as_json: o.Json = False,
) -> int:
    """Say whether two voices are one person's. It needs no store.

    Exits with 0 accept, 1 reject, 2 error, 3 inconclusive.
    """
    from spkengine.cli.voiceprint_files import voice_in

    voices = voice_in(first), voice_in(second)
    chosen = o.load_config(config, backend, option, feature, vad, denoise=denoise, model=model)
    with _open(store, chosen) as engine:
        claim = engine.compare(
            *voices,
            false_accept_rate=false_accept_rate,
            threshold=threshold,
            channel=channel,
            track=track,
            rate=rate,
            encoding=encoding,
        )
    code = exits.settle(EXIT_CODES[claim.decision])
    notices.warn_of(claim.warnings)
    if as_json:
        output.say_json(claim)
    else:
        output.show_decision(claim.model_copy(update={"name": ""}))
    return code


def embed(
    files: Annotated[list[Path], Argument(help="Recordings, or folders of them.", readable=False)],
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="They are all this person: make one voiceprint of them."),
    ] = None,
    out: Out = None,
    channel: o.Channel = None,
    track: o.Track = None,
    rate: o.RawRate = None,
    encoding: o.RawEncoding = None,
    store: ModelStore = None,
    config: o.ConfigFile = None,
    backend: o.Backend = None,
    option: o.BackendOptions = None,
    feature: o.Features = None,
    vad: o.Vad = None,
    denoise: o.Denoise = None,
    model: o.ModelFile = None,
    as_json: o.Json = False,
) -> int:
    """Print each recording's voiceprint as a line of JSON. It needs no store.

    A bad file is reported, the rest go on, and the exit code is 2.
    """
    from spkengine import names
    from spkengine.audio import describe, recordings
    from spkengine.cli.voiceprint_files import Entry, writer
    from spkengine.jobs import parallel

    name = None if name is None else names.clean(name)
    paths = list(recordings(files := o.expanded(files)))
    write, errors = writer(out, [*files, config, model]), 0
    chosen = o.load_config(config, backend, option, feature, vad, denoise=denoise, model=model)
    groups = [paths] if name else [[path] for path in paths]

    def entries(engine: "Engine") -> Iterator[Entry]:
        nonlocal errors

        def made(group: list["AudioInput"]) -> Entry:
            source = describe(group[0]) if len(group) == 1 else None
            try:
                found = engine.embed(group, channel=channel, track=track, rate=rate, encoding=encoding)
            except (AudioError, NoSpeechError) as error:
                if len(groups) == 1:
                    raise
                return Entry(None, name, source, str(error))
            return Entry(found, name, source)

        with closing(parallel(made, groups)) as results:
            for entry in results:
                if entry.error:
                    errors += 1
                    output.report_error(entry.error)
                yield entry

    with _open(store, chosen) as engine:
        write(entries(engine))
    code = exits.settle(exits.ERROR if errors else 0)
    _report(out, len(groups) - errors, as_json)
    return code


def voiceprints(
    names: Annotated[list[str] | None, Argument(help="Whose; by default, everyone's.")] = None,
    out: Out = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Print the voiceprints of people who are enrolled, as `embed` does."""
    from spkengine.cli.voiceprint_files import Entry, writer

    write = writer(out, [])
    with o.open_engine(store) as engine:
        named = [(engine.speaker(name).name, engine.voiceprint(name)) for name in names or []]
        write(Entry(voiceprint, name) for name, voiceprint in named or engine.voiceprints())
        count = len(named) or engine.count()
    _report(out, count, as_json)


def add_voiceprints(
    files: Annotated[
        list[Path], Argument(help="From `embed` or `voiceprints`; - for standard input.", readable=False)
    ],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="They are all this person, whatever they say.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Add to a person even what sounds like somebody else.")
    ] = False,
    store: o.Store = None,
    config: o.ConfigFile = None,
    backend: o.Backend = None,
    option: o.BackendOptions = None,
    feature: o.Features = None,
    vad: o.Vad = None,
    denoise: o.Denoise = None,
    model: o.ModelFile = None,
    as_json: o.Json = False,
) -> None:
    """Enrol people from their voiceprints: all of them or, on an error, none.

    A new store takes the backend that made the first.
    """
    from spkengine.cli.voiceprint_files import read

    def named(file: Path) -> Iterator[tuple[str, "Voiceprint"]]:
        for own, voiceprint in read(file):
            if (whose := own if name is None else name) is None:
                raise ArgumentError(f"a voiceprint in {file} has no name: give --name, here or to `embed`")
            yield whose, voiceprint

    pairs = chain.from_iterable(map(named, o.expanded(files)))
    if not (first := next(pairs, None)):
        raise ArgumentError(f"there is no voiceprint in {', '.join(map(str, files))}")
    chosen = o.load_config(config, backend, option, feature, vad, denoise=denoise, model=model)
    if not (o.has_store(store) or chosen.backend or chosen.model):
        chosen = chosen.model_copy(update={"backend": first[1].backend})
    with o.open_engine(store, chosen, create=True) as engine:
        with exits.committing():
            added = engine.add_voiceprints(chain([first], pairs), force=force)
        enrolled = engine.count()
    if as_json:
        output.say_fields(added=added, speakers=enrolled)
    else:
        output.say(f"Added {output.counted(added, 'voiceprint')}: {enrolled:,} enrolled")


def _open(store: Path | None, config: "Config") -> "Engine":
    from spkengine import Engine
    from spkengine.store.database import MEMORY

    return o.open_engine(store, config) if store else Engine.open(MEMORY, config=config)


def _report(out: Path | None, count: int, as_json: bool) -> None:
    if out:
        with output.beside(out):
            if as_json:
                output.say_fields(file=out, voiceprints=count)
            else:
                output.say(f"Wrote {out}: {output.counted(count, 'voiceprint')}")
