"""The options that several commands share, and what they amount to."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from spkengine.errors import ConfigError
from spkengine.files import Output, user_path

if TYPE_CHECKING:
    from spkengine import Config, Engine

_MODEL = "Backend and front end"
_SHELL_EXPANDS = sys.platform != "win32"

Store = Annotated[
    Path | None,
    Option(
        "--store",
        envvar="SPKENGINE_STORE",
        help="The store; by default, one in your data folder.",
        readable=False,
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object per line.")]
Channel = Annotated[int | None, Option("--channel", help="Listen to this channel alone, counted from 0.")]
Track = Annotated[
    int | None,
    Option("--track", help="Listen to this sound track, counted from 0.", show_default="a player's choice"),
]
RawRate = Annotated[
    int | None, Option("--rate", metavar="HZ", help="The audio is raw mono samples at this rate.")
]
_ENCODING = "Of raw samples: s16le, mulaw, alaw, f32le, g722 and others."
RawEncoding = Annotated[
    str | None, Option("--encoding", "--raw-encoding", help=_ENCODING, show_default="s16le")
]
RawEncodingAlone = Annotated[str | None, Option("--raw-encoding", help=_ENCODING, show_default="s16le")]
Rate = Annotated[
    float | None,
    Option("--false-accept-rate", help="The chance that a stranger gets through.", show_default="0.01"),
]
LabelRate = Annotated[
    float | None,
    Option("--false-accept-rate", help="The chance that a stranger is given a name.", show_default="0.05"),
]
Speakers = Annotated[
    str | None,
    Option("--speakers", metavar="N[-M]", help="How many people speak in a recording, such as 3 or 2-4."),
]
Threshold = Annotated[float | None, Option("--threshold", help="Decide by this score, not by a rate.")]
Among = Annotated[list[str] | None, Option("--among", metavar="NAME", help="Consider only these; repeat it.")]
ClosedSet = Annotated[bool, Option("--closed-set", help="Name the best match, whatever its score.")]
Replace = Annotated[bool, Option("--replace", help="Let --out take the place of an older model.")]
ConfigFile = Annotated[
    Path | None, Option("--config", envvar="SPKENGINE_CONFIG", help="A TOML file of settings.")
]
Backend = Annotated[
    str | None,
    Option(
        "--backend",
        "--preset",
        help="A backend (see `spkengine plugins`), or the preset classic. "
        "A new store takes the best that is installed and can be had, or else compact.",
        rich_help_panel=_MODEL,
    ),
]
BackendOptions = Annotated[
    list[str] | None,
    Option(
        "--option",
        "-o",
        metavar="KEY=VALUE",
        help="An option of the backend; name that too, unless it is the store's.",
        rich_help_panel=_MODEL,
    ),
]
Features = Annotated[
    list[str] | None,
    Option(
        "--feature",
        metavar="NAME[,KEY=VALUE]",
        help="For a backend such as gmm or gmm-ubm; compact has its own. Repeat it to stack features.",
        rich_help_panel=_MODEL,
    ),
]
Vad = Annotated[
    str | None,
    Option("--vad", metavar="NAME[,KEY=VALUE]", help="The voice activity detector.", rich_help_panel=_MODEL),
]
Denoise = Annotated[
    bool | None, Option("--denoise/--no-denoise", help="Reduce steady noise first.", rich_help_panel=_MODEL)
]
ModelFile = Annotated[
    Path | None, Option("--model", help="A model file from `train` or `calibrate`.", rich_help_panel=_MODEL)
]


def expanded(files: list[Path]) -> list[Path]:
    """With `*.wav` as the files that it matches, where the shell leaves that to each program."""
    if _SHELL_EXPANDS:
        return files
    from glob import glob

    # Brackets are common in names, and no pattern to Windows.
    matches = (sorted(glob(str(file).replace("[", "[[]"))) or [str(file)] for file in files)  # noqa: PTH207
    return [Path(match) for some in matches for match in some]


def model_file(out: Path, replace: bool, *inputs: Path | None) -> Output:
    """For its owner alone, as from `Model.save`."""
    return Output(out, inputs=inputs, replace=replace, private=True)


def store_path(store: Path | None) -> Path:
    if store:
        return store
    from platformdirs import user_data_path

    return user_data_path("spkengine", appauthor=False) / "voices.db"


def open_engine(
    store: Path | None, config: "Config | Path | None" = None, *, create: bool = False
) -> "Engine":
    from spkengine import Engine

    return Engine.open(store_path(store), config=config, create=create)


@contextmanager
def open_to_recognise(
    store: Path | None, config: "Config | Path | None", *, create: bool = False
) -> Iterator["Engine"]:
    """For commands that decide or enrol, whose users should know if the store could do better."""
    from spkengine.cli import notices

    with open_engine(store, config, create=create) as engine:
        notices.mention_outdated(engine)
        yield engine


def open_to_label(
    context: Context, store: Path | None, config: "Config | Path | None"
) -> AbstractContextManager["Engine"]:
    """The store, if there is one. Only one that is named on the command line has to be there."""
    from spkengine.cli import notices

    source = context.get_parameter_source("store")
    if has_store(store) or (source and source.name == "COMMANDLINE"):
        return open_to_recognise(store, config)
    if store:
        notices.warn(f"there is no store at {store} (SPKENGINE_STORE) yet, so nobody is named")
    return open_without_store(config)


def has_store(store: Path | None) -> bool:
    """A link to a drive that is not there counts, so that opening it says so."""
    return os.path.lexists(user_path(store_path(store)))


def open_without_store(config: "Config | Path | None") -> "Engine":
    """No backend but the built-in one has a part in telling strangers apart, so none is worth a download."""
    from spkengine import Config, Engine
    from spkengine.config import BUILT_IN_BACKEND, MODEL_KEYS
    from spkengine.store.database import MEMORY

    unset = dict.fromkeys(set(MODEL_KEYS) - {"vad", "gate", "denoise"})
    return Engine.open(MEMORY, backend=BUILT_IN_BACKEND, config=Config.load(config).model_copy(update=unset))


def load_config(
    file: Path | None,
    backend: str | None,
    options: list[str] | None,
    features: list[str] | None,
    vad: str | None,
    more: dict[str, Any] | None = None,
    **settings: Any,
) -> "Config":
    from spkengine import Config

    return Config.load(
        file,
        backend=backend,
        options=(_assignments(options or []) | (more or {})) or None,
        features=[choice(feature) for feature in features] if features else None,
        vad=choice(vad) if vad else None,
        **settings,
    )


def choice(text: str) -> dict[str, Any]:
    name, *options = text.split(",")
    return {"name": name.strip(), "options": _assignments(options)}


def _assignments(texts: list[str]) -> dict[str, Any]:
    """Values stay text, which the plugin's config converts, except for JSON lists, objects and null."""
    values = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise ConfigError(f"an option is written KEY=VALUE, not {text!r}")
        try:
            values[key] = json.loads(value) if value == "null" or value.startswith(("[", "{")) else value
        except ValueError as error:
            raise ConfigError(f"the value of {key} is not valid JSON: {error}") from None
    return values
