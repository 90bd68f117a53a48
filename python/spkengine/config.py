"""What a user can choose: the backend, its front end and how strictly to decide."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from spkengine.errors import ConfigError
from spkengine.files import user_path

BUILT_IN_BACKEND = "compact"
"""What a new store takes unless another backend offers itself."""

GATE = "gate"

PRESETS: dict[str, dict[str, Any]] = {
    "classic": {
        "backend": "gmm",
        "options": {"components": 32},
        "features": [{"name": "mfcc", "cepstra": 15}, {"name": "lpc", "order": 23}],
        "frame_ms": 32,
        "shift_ms": 16,
    }
}
"""Sets of choices. Each can be named as `preset`, or wherever a backend can."""

StrPath = str | PathLike[str]


class Options(BaseModel):
    """The base of every config: frozen, and a misspelt key is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, protected_namespaces=()
    )


OptionsT = TypeVar("OptionsT", bound=BaseModel)


def validate(kind: type[OptionsT], values: Mapping[str, Any], subject: str) -> OptionsT:
    """Build `kind` from `values`, or raise a `ConfigError` that names each wrong key of `subject`."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
                faults.append(
                    f"{key!r} is not an option (there are: {', '.join(kind.model_fields) or 'none'})"
                )
            else:
                faults.append(f"{key}: {fault['msg']}" if key else fault["msg"])
        raise ConfigError(f"{subject}: {'; '.join(faults)}") from None


class Choice(Options):
    """A plugin by name, with its options. Written `"mfcc"` or `{"name": "mfcc", "cepstra": 20}`."""

    name: str
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"name": value}
        if isinstance(value, Mapping) and "options" not in value and "name" in value:
            return {"name": value["name"], "options": {k: v for k, v in value.items() if k != "name"}}
        return value

    @classmethod
    def of(cls, name: str, /, **options: Any) -> Self:
        return cls(name=name, options=options)


PluginChoice = str | Mapping[str, Any] | Choice
"""A `Choice` in any of its forms."""


class FrontEnd(Options):
    """How audio becomes frames. The features are stacked side by side, on one framing."""

    features: tuple[Choice, ...] = Field((Choice.of("mfcc"),), min_length=1)
    vad: Choice = Choice.of(GATE)
    gate: bool = Field(True, description="Keep only what the speech gate passes, whichever the VAD")
    denoise: bool = Field(False, description="Reduce steady noise before the features are taken")
    frame_ms: float = Field(32, ge=5, le=200)
    shift_ms: float = Field(16, ge=2, le=200)
    narrow_hz: tuple[Annotated[float, Field(ge=0, le=1_000)], Annotated[float, Field(ge=2_000, le=4_000)]] = (
        Field((200, 3_600), description="The frequencies that features use when either side is narrowband")
    )


MODEL_KEYS = ("backend", "options", "model", *FrontEnd.model_fields)
"""The settings on which voiceprints depend."""


class Config(Options):
    """Everything that `Engine.open` and a TOML file can set.

    `None` means the store's own choice or, for a new store, the backend's.
    """

    backend: str | None = Field(None, min_length=1)
    options: dict[str, Any] | None = Field(None, description="Checked by the backend's own config")
    model: Path | None = Field(None, description="A file made by `train` or `calibrate`")

    features: tuple[Choice, ...] | None = None
    vad: Choice | None = None
    gate: bool | None = None
    denoise: bool | None = None
    frame_ms: float | None = None
    shift_ms: float | None = None
    narrow_hz: tuple[float, float] | None = None

    false_accept_rate: float = Field(0.01, gt=0, lt=1)
    label_false_accept_rate: float = Field(
        0.05, gt=0, lt=1, description="For `label` and `listen`, which grant no access"
    )
    min_probe_seconds: float = Field(0.6, ge=0.2)
    min_enrolled_seconds: float = Field(5, ge=0.2)
    keep_speech: bool | None = Field(
        None, description="Keep enrolment speech in the store; it remembers this"
    )

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        values = {key: value for key, value in values.items() if value is not None}
        if isinstance(values.get("backend"), str) and values["backend"] in PRESETS:
            values["preset"] = values.pop("backend")
        if "preset" not in values:
            return values
        if (name := str(values.pop("preset"))) not in PRESETS:
            raise ValueError(f"there is no preset {name!r} (there are: {', '.join(PRESETS)})")
        return _overlaid(PRESETS[name], values)

    @classmethod
    def load(cls, source: "Config | StrPath | None" = None, /, **settings: Any) -> Self:
        """Read `source`, a config or the path of a TOML file, and lay those `settings` over it that are set."""
        values, subject = {}, "settings"
        if isinstance(source, Config):
            values = {key: getattr(source, key) for key in source.model_fields_set}
        elif source is not None:
            values, subject = _read_toml(Path(source)), str(source)
        settings = {key: value for key, value in settings.items() if value is not None}
        return validate(cls, _overlaid(values, settings), subject)

    @property
    def chooses_model(self) -> bool:
        """Whether anything is set on which voiceprints depend."""
        return any(getattr(self, key) is not None for key in MODEL_KEYS)

    @property
    def chooses_backend(self) -> bool:
        """Whether anything is set that suits only some backends."""
        return any(
            getattr(self, key) is not None for key in MODEL_KEYS if key not in ("vad", "gate", "denoise")
        )

    def front_end(self, base: FrontEnd) -> FrontEnd:
        """`base` with the changes that this config asks for."""
        changes = {key: value for key in FrontEnd.model_fields if (value := getattr(self, key)) is not None}
        return validate(FrontEnd, dict(base) | changes, "front end") if changes else base


def _overlaid(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Options are merged key by key, unless they were written for a backend that is being replaced."""
    merged, before = {**values, **changes}, values.get("options")
    if values.get("backend") not in (None, merged.get("backend")):
        merged["options"] = changes.get("options")
    elif isinstance(before, Mapping) and isinstance(changes.get("options"), Mapping):
        merged["options"] = {**before, **changes["options"]}
    return merged


def _read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    if isinstance(values.get("model"), str):
        values["model"] = path.parent / user_path(values["model"])
    return values
