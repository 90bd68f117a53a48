"""The commands that list, change or copy a store's people."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spkengine.cli import exits, notices, output
from spkengine.cli import options as o
from spkengine.files import user_path

_MOST_ON_A_TERMINAL = 1_000

Name = Annotated[str, Argument(help="Somebody who is enrolled.")]


def speakers(
    text: Annotated[str, Argument(help="List only those whose names hold this.", show_default=False)] = "",
    limit: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help=f"List only the first so many enrolled. On a terminal, {_MOST_ON_A_TERMINAL:,} by default.",
        ),
    ] = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """List who is enrolled, and say what the store's owner should know."""
    most = limit or (_MOST_ON_A_TERMINAL if sys.stdout.isatty() and not as_json else None)
    with o.open_engine(store) as engine:
        people = engine.speakers(text, limit=most) if text or most else engine.directory().by_name()
        count, advice = engine.count(), engine.advice()
    if as_json:
        for person in people:
            output.say_json(person)
    elif people:
        output.show_columns(
            ["Name", "Speech", "Clips", "Ready", "Enrolled"],
            (
                [
                    one.name,
                    f"{one.speech_seconds:.1f} s",
                    one.clips,
                    "yes" if one.ready else "no",
                    one.enrolled_at.date(),
                ]
                for one in people
            ),
        )
        if not limit and len(people) == most and count > len(people):
            output.say(
                f"Only the first {most:,} are listed, of {_people(count)} in all: give part of a name, or --limit"
            )
    elif count:
        output.say(f"Nobody has {text!r} in their name.")
    else:
        output.say("Nobody is enrolled. Start with: spkengine enroll NAME FILE...")
    for note in advice:
        (notices.warn if as_json else output.warn)(note)


def clips(name: Name, store: o.Store = None, as_json: o.Json = False) -> None:
    """List what a person was enrolled from. `remove NAME --clip ID` takes one back."""
    with o.open_engine(store) as engine:
        found = engine.clips(name)
    if as_json:
        for clip in found:
            output.say_json(clip)
        return
    output.show_columns(
        ["ID", "Speech", "Added", "Kept", "From"],
        [
            [
                one.id,
                f"{one.speech_seconds:.1f} s",
                f"{one.added_at.astimezone():%Y-%m-%d %H:%M}",
                "yes" if one.speech_kept else "no",
                one.source or (f"({one.recordings:,} recordings)" if one.recordings > 1 else "-"),
            ]
            for one in found
        ],
    )


def rename(
    name: Name,
    new_name: Annotated[str, Argument(help="One that nobody else has.")],
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Change a person's name."""
    with o.open_engine(store) as engine, exits.committing():
        person = engine.rename(name, new_name)
    if as_json:
        output.say_json(person)
    else:
        output.say(f"Renamed {name} to {person.name}")


def remove(
    name: Name,
    clip: Annotated[
        int | None, Option(metavar="ID", help="Take back only this clip (see `spkengine clips`).")
    ] = None,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Erase a person's name, speech and voiceprints, or only one of their clips."""
    with o.open_engine(store) as engine, exits.committing():
        person = engine.remove(name) if clip is None else engine.remove_clip(name, clip)
    if as_json:
        output.say_json(person)
    elif clip is None:
        output.say(f"Removed {person.name}")
    else:
        left = f"{person.speech_seconds:.1f} s of speech is left"
        output.say(
            f"Removed clip {clip} of {person.name}: {left}{', too little to decide by' * (not person.ready)}"
        )


def rebuild(
    shipped: Annotated[
        bool, Option("--shipped", help="Give up your own model or calibration for the shipped one.")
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
    """Enrol everyone again from their stored speech, with another backend or model.

    With no options it takes the newest shipped model, and moves a store from gmm-ubm to the default backend.
    """
    chosen = o.load_config(config, backend, option, feature, vad, denoise=denoise, model=model)
    with o.open_engine(store) as engine, output.progress_bar() as progress:
        with exits.committing():
            people = engine.rebuild(config=chosen, shipped=shipped, progress=progress)
        backend = engine.backend
    if as_json:
        for person in people:
            output.say_json(person)
    else:
        output.say(f"Rebuilt {_people(len(people))} with {backend}")


def backup(
    file: Annotated[Path, Argument(help="A new file.")], store: o.Store = None, as_json: o.Json = False
) -> None:
    """Copy the store, even while it is in use. The copy is as private as the store."""
    from spkengine.store import Store, backup

    with closing(Store.open(o.store_path(store))) as source, exits.committing():
        count = backup.back_up(source, user_path(file))
    with output.beside(file):
        _report_copy(file, count, "Backed up", as_json)


def restore(
    file: Annotated[Path, Argument(help="A backup.")],
    replace: Annotated[bool, Option("--replace", help="Drop the people who are in the store now.")] = False,
    store: o.Store = None,
    as_json: o.Json = False,
) -> None:
    """Make the store what a backup is, even while it is in use."""
    from spkengine.store import Store, backup

    with closing(Store(o.store_path(store))) as target, exits.committing():
        count = backup.restore(target, user_path(file), replace=replace)
    _report_copy(target.path, count, "Restored", as_json)


def _report_copy(path: Path, count: int, done: str, as_json: bool) -> None:
    if as_json:
        output.say_fields(file=path, speakers=count)
    else:
        output.say(f"{done} {_people(count)} to {path}")


def _people(count: int) -> str:
    return f"{count:,} {'person' if count == 1 else 'people'}"
