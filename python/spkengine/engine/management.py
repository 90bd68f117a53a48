"""Looking after a store: its people, its model and its copies."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from spkengine.audio import AudioInput
from spkengine.config import Config, StrPath
from spkengine.engine import profiles
from spkengine.engine.noise import room_noise
from spkengine.engine.opened import Opened
from spkengine.engine.profiles import KEEP, Keep
from spkengine.engine.rebuild import rebuild
from spkengine.files import user_path
from spkengine.jobs import Progress
from spkengine.model.choose import choose_model
from spkengine.model.file import Model
from spkengine.model.recognizer import Recognizer
from spkengine.results import CalibrationReport, Speaker
from spkengine.store import SpeakerRow, backup

if TYPE_CHECKING:
    from spkengine.training.corpus import Speakers


class Management(Opened):
    """The part of `Engine` that recognises nobody."""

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
        shipped: bool = False,
        progress: Progress | None = None,
        **settings: Any,
    ) -> list[Speaker]:
        """Enrol everyone again from their stored speech, with another backend, front end or model.

        With no arguments it moves to the newest shipped model, unless the store's model is the user's own
        work, which only `shipped` gives up.
        """
        chosen = Config.load(config, backend=backend, options=options, **settings)
        own = [] if shipped or self._store.model_is_shipped() else [self._store.model()]
        model = choose_model(chosen, self._registry, self.recipe, own)
        shipped = not chosen.model and not any(other.learnt_the_same(model) for other in own)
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
        backup.back_up(self._store, user_path(path))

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
