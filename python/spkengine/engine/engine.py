"""The public face of a store and its model."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.audio import Audio, AudioInput, blocks, describe, is_single, recordings, speaker_folders
from spkengine.config import Config, StrPath
from spkengine.conversation.cast import Cast
from spkengine.engine import decisions, inspection, profiles
from spkengine.engine.enrollment import Enroller
from spkengine.engine.noise import room_noise
from spkengine.engine.profiles import KEEP, Keep
from spkengine.engine.rebuild import rebuild
from spkengine.engine.roster import Roster
from spkengine.errors import ArgumentError, AudioError, ConfigError, EnrollmentError
from spkengine.jobs import Progress, parallel, tracked
from spkengine.model.choose import choose_model, choose_recipe
from spkengine.model.file import Model
from spkengine.model.recipe import Recipe
from spkengine.model.recognizer import Recognizer
from spkengine.pipeline.bands import BANDS, Band
from spkengine.pipeline.pieces import band_of
from spkengine.plugin.contracts import Plugin
from spkengine.plugin.registry import Registry
from spkengine.results import CalibrationReport, Enrollment, Identification, Speaker, Turn, Verification
from spkengine.store import SpeakerRow, Store, backup

if TYPE_CHECKING:
    from spkengine.conversation.live import Conversation
    from spkengine.conversation.rolling import SpeechMeter
    from spkengine.training.corpus import Speakers


class Engine:
    """Enrols, verifies and identifies the people in one store. Threads may share one engine."""

    def __init__(self, store: Store, config: Config, registry: Registry) -> None:
        """Use `Engine.open`."""
        self.config = config
        self._store = store
        self._registry = registry
        self._roster = Roster(store, registry, self._asked_recipe())
        self._enroller = Enroller(store, self._roster, config)
        if config.keep_speech not in (None, store.state().keep_speech):
            store.set_keep_speech(bool(config.keep_speech))

    @classmethod
    def open(
        cls,
        path: StrPath,
        *,
        backend: str | None = None,
        options: Mapping[str, Any] | None = None,
        config: Config | StrPath | None = None,
        plugins: Iterable[type[Plugin]] = (),
        create: bool = True,
        **settings: Any,
    ) -> Self:
        """Open the store at `path`, making it if it is missing and `create` is set.

        Args:
            backend: By default the store's own, or `gmm-ubm` for a new store.
            options: The backend's options.
            config: A `Config`, or the path of a TOML file.
            plugins: Plugin classes to use without installing them.
            settings: Any other field of `Config`. Arguments overrule `config`.
        """
        chosen, registry = (
            Config.load(config, backend=backend, options=options, **settings),
            Registry(plugins),
        )
        store = Store.open(
            path, (lambda: (choose_model(chosen, registry), not chosen.model)) if create else None
        )
        try:
            return cls(store, chosen, registry)
        except BaseException:
            store.close()
            raise

    def _asked_recipe(self) -> Recipe | None:
        """What the config asks for, if anything, which must be what made the store's voiceprints."""
        if not self.config.chooses_model:
            return None
        made = self._store.recipe()
        asked = choose_recipe(self.config, self._registry, made)
        differences = asked.differences(made)
        if self.config.model and not Model.load(self.config.model).learnt_the_same(self._store.model()):
            differences.append(f"the model is not {self.config.model}")
        if differences:
            raise ConfigError(
                f"in {self.path} {differences[0]}: to move everyone over, "
                "run `spkengine rebuild` (or Engine.rebuild) with these choices"
            )
        return asked

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Path]]:
        """Another process opens the same store."""
        settings = self.config.model_copy(update={"keep_speech": None})
        return partial(self.open, config=settings, plugins=self._registry.classes, create=False), (self.path,)

    def __repr__(self) -> str:
        return f"Engine.open({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self._store.path

    @property
    def backend(self) -> str:
        return self.recipe.backend.name

    @property
    def recipe(self) -> Recipe:
        """The plugins, versions and options that made the store's voiceprints."""
        return self._store.recipe()

    @property
    def revision(self) -> int:
        """A number that changes whenever anybody changes the store's people or its model."""
        return self._store.state().revision

    @property
    def model(self) -> Model:
        """The store's own copy of its model. `engine.model.save(path)` writes it as a file."""
        return self._store.model()

    def enroll(
        self,
        name: str,
        audio: AudioInput | Iterable[AudioInput],
        *,
        channel: int | None = None,
        force: bool = False,
        afresh: bool = False,
    ) -> Enrollment:
        """Add recordings, or folders of them, to a person: all of them or, on an error, none.

        `force` skips the check that they are of that person. `afresh` drops the person's earlier speech.
        """
        return self._enroller.enroll(name, recordings(audio), channel=channel, force=force, afresh=afresh)

    def enroll_folders(
        self,
        folder: StrPath,
        *,
        channel: int | None = None,
        force: bool = False,
        progress: Progress | None = None,
    ) -> list[Enrollment]:
        """Enrol one person for each sub-folder. One who cannot be enrolled has an `error`, and the rest go on."""

        def one(person: tuple[str, list[Path]]) -> Enrollment:
            try:
                return self.enroll(*person, channel=channel, force=force)
            except (ArgumentError, AudioError, EnrollmentError) as error:
                name = describe(person[0])
                return Enrollment(
                    name=name, speech_seconds=0, added_seconds=0, ready=False, clips=0, error=str(error)
                )

        return list(tracked(one, list(speaker_folders(folder).items()), "Enrolling", progress))

    def verify(
        self,
        name: str,
        audio: AudioInput,
        *,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
    ) -> Verification:
        """Decide whether it is `name` who speaks, letting a stranger through at `false_accept_rate`."""
        policy = decisions.Policy.of(self.config, false_accept_rate, threshold)
        with self._store.transaction():
            self._store.get(name)
            recognizer = self._roster.recognizer()
        pieces = recognizer.probe(audio, channel)
        return decisions.verify(self._roster.lineup(band_of(pieces), [name]), pieces, policy)

    def identify(
        self,
        audio: AudioInput,
        *,
        top: int = 5,
        among: Iterable[str] | None = None,
        closed_set: bool = False,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
    ) -> Identification:
        """Say who speaks, of everyone or of those in `among`, with the `top` candidates.

        A stranger is given a name at `false_accept_rate`, however many people there are.
        `closed_set` names the best match whatever its score.
        """
        policy = decisions.Policy.of(self.config, false_accept_rate, threshold, closed_set)
        if not isinstance(top, Integral) or top < 1:
            raise ArgumentError(f"top must be a whole number from 1, not {top!r}")
        pieces = self._roster.recognizer().probe(audio, channel)
        lineup = self._roster.lineup(band_of(pieces), _names(among))
        return decisions.identify(lineup, pieces, policy, top, _file_name(audio))

    def identify_each(self, audio: Iterable[AudioInput], **choices: Any) -> Iterator[Identification]:
        """`identify_many`, giving each result as soon as it and those before it are there."""
        choices["among"] = _names(choices.get("among"))

        def one(clip: AudioInput) -> Identification:
            try:
                return self.identify(clip, **choices)
            except AudioError as error:
                failure = str(error)
                return Identification(
                    decision="inconclusive", reason=failure, error=failure, source=_file_name(clip)
                )

        return parallel(one, recordings(audio) if is_single(audio) else audio)

    def identify_many(self, audio: Iterable[AudioInput], **choices: Any) -> list[Identification]:
        """`identify` in parallel: one result per input, in order. One that cannot be read has an `error`."""
        return list(self.identify_each(audio, **choices))

    def label(
        self,
        audio: AudioInput,
        *,
        channel: int | None = None,
        progress: Progress | None = None,
        **choices: Any,
    ) -> list[Turn]:
        """Say who speaks when. A stranger's turn has no name, and silence is in no turn.

        `choices` are `among`, `closed_set`, `false_accept_rate` and `threshold`, as for `identify`.
        `progress` counts seconds of audio, of a total that is 0 where it is not known.
        """
        from spkengine.conversation.recording import label

        return list(label(_counted(audio, channel, progress), self._casting(**choices)))

    def listen(self, *, channel: int | None = None, **choices: Any) -> "Conversation":
        """`label` for audio that is still arriving: feed the result chunks of it."""
        from spkengine.conversation.live import Conversation

        return Conversation(self._casting(**choices), channel)

    def _casting(
        self,
        among: Iterable[str] | None = None,
        closed_set: bool = False,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
    ) -> Callable[[Band], Cast]:
        if false_accept_rate is None and threshold is None and not closed_set:
            false_accept_rate = self.config.label_false_accept_rate
        policy, chosen = (
            decisions.Policy.of(self.config, false_accept_rate, threshold, closed_set),
            _names(among),
        )
        cast_of = lru_cache(len(BANDS))(policy.cast)
        return lambda band: cast_of(self._roster.lineup(band, chosen))

    def inspect(self, audio: AudioInput, *, channel: int | None = None) -> inspection.Inspection:
        """The first minute of `audio`, where in it speech is heard, and what is wrong with the recording."""
        return inspection.inspect(self._roster.recognizer().listener, audio, channel)

    def speech_meter(self) -> "SpeechMeter":
        """Something to feed a recording to while it is made, which counts its net speech."""
        from spkengine.conversation.rolling import SpeechMeter

        return SpeechMeter(self._roster.recognizer().listener.gate)

    def speakers(self) -> list[Speaker]:
        """Everyone, in order of name."""
        return [self._speaker(row) for row in self._store.speakers()]

    def speaker(self, name: str) -> Speaker:
        return self._speaker(self._store.get(name))

    def set_profile(
        self,
        name: str,
        *,
        age: int | Keep | None = KEEP,
        sex: str | Keep | None = KEEP,
        avatar: StrPath | bytes | Keep | None = KEEP,
    ) -> Speaker:
        """Change what is given, with `None` to clear it. A profile plays no part in any decision."""
        fields: dict[str, Any] = {}
        if age is not KEEP:
            fields["age"] = profiles.checked_age(age)
        if sex is not KEEP:
            fields["sex"] = profiles.checked_sex(sex)
        if avatar is not KEEP:
            fields["avatar"] = profiles.avatar_png(avatar)
        return self._speaker(self._store.set_profile(name, fields))

    def avatar(self, name: str) -> bytes | None:
        """A square PNG."""
        return self._store.avatar(name)

    def rename(self, name: str, new_name: str) -> Speaker:
        return self._speaker(self._store.rename(name, new_name))

    def remove(self, name: str) -> Speaker:
        """Erase all that the store holds of a person, and return what it said of them."""
        return self._speaker(self._store.remove(name))

    def rebuild(
        self,
        backend: str | None = None,
        *,
        options: Mapping[str, Any] | None = None,
        config: Config | StrPath | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> list[Speaker]:
        """Enrol everyone again from their stored speech, with another backend, front end or model.

        With no arguments it moves to the newest shipped model, unless the store's model is the user's own.
        """
        chosen = Config.load(config, backend=backend, options=options, **settings)
        own = [] if self._store.model_is_shipped() else [self._store.model()]
        model = choose_model(chosen, self._registry, self.recipe, own)
        shipped = not chosen.model and not any(model.shares_arrays(other) for other in own)
        return self._move_to(model, shipped, progress)

    def use_model(self, model: Model, *, progress: Progress | None = None) -> list[Speaker]:
        """`rebuild` with a model from `train` or `calibrated_model`."""
        return self._move_to(model, False, progress)

    def _move_to(self, model: Model, shipped: bool, progress: Progress | None) -> list[Speaker]:
        recognizer = Recognizer(model, self._registry, self._store.noise())
        return [
            self._speaker(row) for row in rebuild(self._store, recognizer, shipped=shipped, progress=progress)
        ]

    def calibrate(
        self, folder: StrPath | None = None, *, progress: Progress | None = None
    ) -> CalibrationReport:
        """Fit the thresholds to a folder of speakers, or else to the people enrolled, and say what they support."""
        from spkengine.training.fit import report

        model = self.calibrated_model(folder, progress=progress)
        self.use_model(model, progress=progress)
        return report(model)

    def calibrated_model(self, folder: StrPath | None = None, *, progress: Progress | None = None) -> Model:
        """What `calibrate` would put in the store. It holds nothing of any one speaker."""
        from spkengine.training.calibrate import calibrate
        from spkengine.training.corpus import SECONDS_PER_SPEAKER, folder_speakers

        recognizer = self._roster.recognizer()
        if folder is None:
            rows = self._store.speakers()
            speakers: Speakers = {
                row.name: partial(self._store.pieces, row.id, SECONDS_PER_SPEAKER) for row in rows
            }
        else:
            speakers = folder_speakers(folder, recognizer.listener)
        return calibrate(recognizer.model, speakers, self._registry, progress=progress)

    def set_noise(self, audio: AudioInput | None, *, channel: int | None = None) -> None:
        """Keep a recording of the room for the `ltsd` VAD and for noise reduction, or forget it."""
        self._store.set_noise(None if audio is None else room_noise(audio, channel, self._registry))

    def backup(self, path: StrPath) -> None:
        """Copy the store, as it is at one moment, to a new file that its owner alone can read."""
        backup.back_up(self._store, Path(path).expanduser())

    def restore(self, path: StrPath) -> None:
        """Replace all that the store holds with a backup. Other engines on the store follow at once."""
        backup.restore(self._store, Path(path))

    @property
    def input_device(self) -> str | None:
        """The microphone that was chosen for this store; none for the system's default."""
        return cast(str | None, self._store.setting("input_device"))

    @input_device.setter
    def input_device(self, device: str | None) -> None:
        self._store.set_setting("input_device", device)

    @property
    def has_noise(self) -> bool:
        return self._store.setting("noise") is not None

    def _speaker(self, row: SpeakerRow) -> Speaker:
        return Speaker.model_validate(
            row._asdict() | {"ready": row.speech_seconds >= self.config.min_enrolled_seconds}
        )


def _counted(audio: AudioInput, channel: int | None, progress: Progress | None) -> Iterator[Samples]:
    heard, total = 0, round(audio.seconds) if isinstance(audio, Audio) else 0
    for block in blocks(audio, channel=channel):
        heard += len(block)
        if progress:
            progress("Labelling", heard // SAMPLE_RATE, total)
        yield block


def _file_name(audio: AudioInput) -> str | None:
    return describe(audio) if isinstance(audio, str | os.PathLike) else None


def _names(among: Iterable[str] | None) -> Sequence[str] | None:
    chosen = [among] if isinstance(among, str) else None if among is None else list(among)
    if chosen == []:
        raise ArgumentError("among names nobody")
    return chosen
