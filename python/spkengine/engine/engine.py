"""The engine: all that can be done with the people in one store."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self, cast

from spkengine import names
from spkengine.audio import AudioInput, Reading, is_single, recordings
from spkengine.audio.reading import log_warning
from spkengine.cluster import Cluster
from spkengine.config import MODEL_KEYS, Config, PluginChoice, StrPath
from spkengine.diarization.labelling import Labeller
from spkengine.diarization.live import Conversation
from spkengine.diarization.naming import Naming
from spkengine.diarization.recording import SpeakerCount
from spkengine.diarization.rolling import SpeechMeter
from spkengine.engine import advice, batch, comparison, exchange, importing, inspection, profiles, upgrade
from spkengine.engine.batch import Current, Query
from spkengine.engine.cache import Cache
from spkengine.engine.directory import Directory
from spkengine.engine.enrollment import Enroller
from spkengine.engine.profiles import KEEP, Keep
from spkengine.engine.rebuild import rebuild
from spkengine.errors import ArgumentError
from spkengine.files import user_path
from spkengine.frontend.segments import Segment
from spkengine.frontend.spans import Span, checked_spans
from spkengine.jobs import Progress
from spkengine.model.choose import (
    asked_recipe,
    choose_model,
    choose_successor,
    default_backend,
    speaker_model,
)
from spkengine.model.file import Model
from spkengine.model.recipe import Recipe
from spkengine.plugin.contracts import Plugin
from spkengine.plugin.registry import Registry
from spkengine.results import (
    CalibrationReport,
    Clip,
    Enrollment,
    Identification,
    Labelling,
    Speaker,
    Turns,
    Verification,
)
from spkengine.scoring.policy import Policy
from spkengine.store import SpeakerRow, Store, backup, blocks
from spkengine.voiceprint import Voiceprint


class Engine:
    """Enrols, verifies and identifies the people in one store. Make one with `Engine.open`.

    Threads can share an engine, and it survives `fork` and pickling. Any number of engines and processes can use one
    store, and each sees the others' changes on its next call.
    """

    def __init__(self, store: Store, config: Config, registry: Registry) -> None:
        self.config = config
        self._store, self._registry = store, registry
        self._asked = asked_recipe(config, registry, store.recipe, store.model, str(store.path))
        if config.keep_speech not in (None, store.state().keep_speech):
            store.set_keep_speech(bool(config.keep_speech))
        self._cache = Cache(store, registry, self._asked)
        self._enroller = Enroller(store, self._cache, config)
        upgrade.finish_migration(store, config, registry, self._cache)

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
        preset: str | None = None,
        model: StrPath | None = None,
        features: Sequence[PluginChoice] | None = None,
        vad: PluginChoice | None = None,
        gate: bool | None = None,
        denoise: bool | None = None,
        frame_ms: float | None = None,
        shift_ms: float | None = None,
        narrow_hz: tuple[float, float] | None = None,
        false_accept_rate: float | None = None,
        label_false_accept_rate: float | None = None,
        min_probe_seconds: float | None = None,
        min_enrolled_seconds: float | None = None,
        keep_speech: bool | None = None,
    ) -> Self:
        """Open a store. The keywords that are not described here are settings, which overrule `config`.

        Args:
            path: The store's file, or `":memory:"` for a store that is in none and ends with the engine.
            backend: By default the store's own, or the default one for a new store.
            options: The backend's options.
            config: A `Config`, or the path of a TOML file.
            plugins: Plugin classes to use without installing them.
            create: Make the store if it is missing.
        """
        chosen = Config.load(config, **_settings(locals()))
        registry = Registry(plugins)
        store = Store.open(
            path, (lambda: (choose_model(chosen, registry), not chosen.model)) if create else None
        )
        try:
            return cls(store, chosen, registry)
        except BaseException:
            store.close()
            raise

    def close(self) -> None:
        """Let go of the store. A `with` block does so at its end."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Path]]:
        """Another process opens the same store, under whatever model that has by now."""
        if self._store.in_memory:
            raise ArgumentError("a store in memory cannot go to another process: open one in a file")
        asked = self._asked and not self._asked.differences(self.recipe)
        settings = self.config.model_copy(
            update=dict.fromkeys(["keep_speech", *(["model"] if asked else MODEL_KEYS)])
        )
        return partial(self.open, config=settings, plugins=self._registry.classes, create=False), (self.path,)

    def __repr__(self) -> str:
        return f"Engine.open({str(self.path)!r})"

    @property
    def path(self) -> Path:
        """Where the store is. The engine works on whatever file is there now."""
        return self._store.path

    @property
    def backend(self) -> str:
        """The name of the store's backend."""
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
        spans: Iterable[Span] | None = None,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        force: bool = False,
        afresh: bool = False,
    ) -> Enrollment:
        """Add recordings, or folders of them, to a person: all of them or, on an error, none.

        `spans` takes only those turns, or (start, end) pairs in seconds, of one recording. `force` skips the checks
        that it is all that person. `afresh` drops the person's earlier speech.

        Raises:
            NoSpeechError: Nobody speaks in any of them.
            WrongSpeakerError: One is of somebody else or, as `SeveralVoicesError`, has more than one voice.
        """
        times = None if spans is None else checked_spans(spans)
        passed_over: list[str] = []
        clips: Iterable[AudioInput] = recordings(audio, passed_over.append)
        if times:
            clips = list(clips)
            if len(clips) != 1:
                raise ArgumentError(f"spans are times in one recording, and {len(clips)} were given")
        reading = Reading(channel, track, rate, encoding)
        result = self._enroller.enroll(name, clips, reading=reading, force=force, afresh=afresh, spans=times)
        return result.model_copy(update={"warnings": (*passed_over, *result.warnings)})

    def enroll_folders(
        self,
        folder: StrPath,
        *,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        force: bool = False,
        progress: Progress | None = None,
    ) -> list[Enrollment]:
        """Enrol one person for each sub-folder. One who cannot be enrolled has an `error`, and the rest go on."""
        reading = Reading(channel, track, rate, encoding)
        return self._enroller.enroll_folders(folder, reading=reading, force=force, progress=progress)

    def verify(
        self,
        name: str,
        audio: AudioInput,
        *,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> Verification:
        """Decide whether it is `name` who speaks, aiming to let strangers through at `false_accept_rate`.

        Raises:
            UnknownSpeakerError: Nobody of that name is enrolled.
        """
        policy = Policy.of(self.config, false_accept_rate, threshold)
        reading, warnings = Reading(channel, track, rate, encoding), list[str]()
        segments = self._cache.current([name])[0].extractor.read(audio, reading, warnings.append)
        model, gallery = self._cache.current([name])  # They may have been removed while the audio was read.
        claim = comparison.verify(model, policy, gallery, segments)
        return claim.model_copy(update={"warnings": tuple(warnings)})

    def embed(
        self,
        audio: AudioInput | Iterable[AudioInput],
        *,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> Voiceprint:
        """The voiceprint of one or more recordings of a person. Unlike `enroll`, it does not check that they are.

        Raises:
            NoSpeechError: Nobody speaks in any of them.
        """
        reading = Reading(channel, track, rate, encoding)
        return comparison.embed(self._cache.model(), recordings(audio, log_warning), reading)

    def compare(
        self,
        first: Voiceprint | AudioInput,
        second: Voiceprint | AudioInput,
        *,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> Verification:
        """Decide whether two voices are one person's, as `verify` would if the first were enrolled.

        Raises:
            VoiceprintError: A voiceprint is damaged, or was made by another model.
        """
        policy, model = Policy.of(self.config, false_accept_rate, threshold), self._cache.model()
        reading, warnings = Reading(channel, track, rate, encoding), list[str]()
        sides = [
            one if isinstance(one, Voiceprint) else model.extractor.read(one, reading, warnings.append)
            for one in (first, second)
        ]
        claim = comparison.compare(model, policy, self._cache.standing()[0], *sides)
        return claim.model_copy(update={"warnings": tuple(warnings)})

    def voiceprint(self, name: str) -> Voiceprint:
        """That of somebody who is enrolled."""
        with self._store.transaction():
            row = self._store.get(name)
            return exchange.exported(self._cache.model(), row.speech_seconds, self._store.voiceprint(row))

    def voiceprints(self) -> Iterator[tuple[str, Voiceprint]]:
        """Everyone's name and voiceprint in the order of enrolment, as `add_voiceprints` takes them.

        Memory stays bounded, and the store can be changed meanwhile.
        """
        last = 0
        while True:
            with self._store.transaction() as db:
                model, block = self._cache.model(), blocks.after(db, last)
            if block is None:
                return
            last = int(block.ids[-1])
            for name, seconds, arrays in zip(
                block.names, block.speech_seconds.tolist(), block.voiceprints, strict=True
            ):
                yield name, exchange.exported(model, seconds, arrays)

    def add_voiceprints(
        self,
        pairs: Iterable[tuple[str, Voiceprint]],
        *,
        force: bool = False,
        progress: Progress | None = None,
    ) -> int:
        """Enrol any number of people from (name, voiceprint), and count the pairs: all of them or, on an error, none.

        A name that is there already gains a clip. `force` skips the check that it is of the same person.

        Raises:
            VoiceprintError: One is damaged, or was made by another model.
            WrongSpeakerError: One is not of the person who has that name.
        """
        return importing.add_voiceprints(self._enroller, pairs, force, progress)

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
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> Identification:
        """Say who speaks, of everyone or of those in `among`, with the `top` candidates.

        A stranger is given a name at `false_accept_rate`, however many people there are.
        `closed_set` names the best match whatever its score.
        """
        policy = Policy.of(self.config, false_accept_rate, threshold, closed_set)
        reading = Reading(channel, track, rate, encoding)
        return Query(self._current(among), policy, top, reading).answer(audio)

    def identify_each(
        self,
        audio: Iterable[AudioInput],
        *,
        top: int = 5,
        among: Iterable[str] | None = None,
        closed_set: bool = False,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        client: "Cluster | None" = None,
        out: StrPath | None = None,
        resume: bool = False,
    ) -> Iterator[Identification]:
        """`identify` in parallel, giving each result as soon as it and those before it are there.

        An input that cannot be read has an `error`.

        Args:
            client: A Dask client or a scheduler's address, whose workers read the files.
            out: A file to which each result is added as a line of JSON.
            resume: Take the results that `out` already has from there.
        """
        policy = Policy.of(self.config, false_accept_rate, threshold, closed_set)
        clips = list(recordings(audio)) if is_single(audio) else audio
        reading = Reading(channel, track, rate, encoding)
        return Query(self._current(among), policy, top, reading).answer_each(clips, client, out, resume)

    def identify_many(
        self,
        audio: Iterable[AudioInput],
        *,
        top: int = 5,
        among: Iterable[str] | None = None,
        closed_set: bool = False,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        client: "Cluster | None" = None,
        out: StrPath | None = None,
        resume: bool = False,
    ) -> list[Identification]:
        """`identify_each` as a list: one result for each input, in order."""
        results = self.identify_each(
            audio,
            top=top,
            among=among,
            closed_set=closed_set,
            false_accept_rate=false_accept_rate,
            threshold=threshold,
            channel=channel,
            track=track,
            rate=rate,
            encoding=encoding,
            client=client,
            out=out,
            resume=resume,
        )
        return list(results)

    def label(
        self,
        audio: AudioInput,
        *,
        speakers: SpeakerCount = None,
        among: Iterable[str] | None = None,
        closed_set: bool = False,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> Turns:
        """Say who speaks when. A stranger's turn has a `speaker` but no `name`, and silence is in no turn.

        Args:
            speakers: How many people speak, or a range, where that is known.
            progress: It counts seconds of audio, of a total that is 0 where it is not known.
        """
        naming = self._naming(among, closed_set, false_accept_rate, threshold)
        return Labeller(naming, speakers, Reading(channel, track, rate, encoding), link=False).label(
            audio, progress
        )

    def label_each(
        self,
        audio: AudioInput | Iterable[AudioInput],
        *,
        speakers: SpeakerCount = None,
        among: Iterable[str] | None = None,
        closed_set: bool = False,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        out: StrPath | None = None,
        resume: bool = False,
        progress: Progress | None = None,
    ) -> Iterator[Labelling]:
        """`label` for recordings or folders of them, in order. A stranger keeps one label across them.

        One that cannot be read has an `error`. `speakers` counts those of each recording, `progress` counts
        recordings, and `out` and `resume` are as for `identify_each`.
        """
        labeller = Labeller(
            self._naming(among, closed_set, false_accept_rate, threshold),
            speakers,
            Reading(channel, track, rate, encoding),
            link=True,
        )
        return batch.label_each(labeller, list(recordings(audio)), out, resume, progress)

    def find(
        self,
        name: str,
        audio: AudioInput | Iterable[AudioInput],
        *,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Labelling]:
        """The turns of one person, for each of the recordings in which they speak or which has an `error`.

        A voice that is more like somebody else who is enrolled is not theirs.
        """
        person = self.speaker(name)
        if not person.ready:
            raise ArgumentError(f"{person.name} has too little speech enrolled to be found: add some more")
        policy = Policy.of(self.config, false_accept_rate, threshold)
        claim = Naming.of(policy, *self._cache.current([name]))
        labeller = Labeller(
            lambda: replace(claim, gallery=self._cache.current()[1]),
            None,
            Reading(channel, track, rate, encoding),
            link=False,
        )
        return batch.turns_of(
            person.name, batch.label_each(labeller, list(recordings(audio)), None, False, progress)
        )

    def listen(
        self,
        *,
        among: Iterable[str] | None = None,
        closed_set: bool = False,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
    ) -> Conversation:
        """`label` for audio that is still arriving: feed the result chunks of it."""
        return Conversation(self._naming(among, closed_set, false_accept_rate, threshold), channel)

    def _current(self, among: Iterable[str] | None) -> Current:
        chosen = [among] if isinstance(among, str) else None if among is None else list(among)
        if chosen == []:
            raise ArgumentError("among names nobody")
        return partial(self._cache.current, chosen)

    def _naming(
        self, among: Iterable[str] | None, closed_set: bool, rate: float | None, threshold: float | None
    ) -> Callable[[], Naming]:
        if rate is None and threshold is None and not closed_set:
            rate = self.config.label_false_accept_rate
        policy, current = Policy.of(self.config, rate, threshold, closed_set), self._current(among)
        naming = lru_cache(1)(partial(Naming.of, policy))
        return lambda: naming(*current())

    def inspect(
        self,
        audio: AudioInput,
        *,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> inspection.Inspection:
        """The first minute of `audio`, where in it speech is heard, and what is wrong with the recording."""
        return inspection.inspect(
            self._cache.model().extractor, audio, Reading(channel, track, rate, encoding)
        )

    def speech_meter(self) -> SpeechMeter:
        """Something to feed a recording to while it is made, which counts its net speech."""
        return SpeechMeter(self._cache.model().extractor.gate)

    def speakers(self, matching: str = "", *, limit: int | None = None) -> list[Speaker]:
        """Everyone, or those with `matching` in their names, in order of name. `limit` takes the first enrolled."""
        if not isinstance(matching, str) or not (limit is None or (isinstance(limit, int) and limit >= 0)):
            raise ArgumentError("matching is text, and limit a whole number from 0")
        rows = (
            self._store.search(matching, limit) if matching or limit is not None else self._store.speakers()
        )
        return [self._speaker(row) for row in sorted(rows, key=lambda row: names.fold(row.name))]

    def directory(self) -> Directory:
        """Everyone as they are now, as a sequence of `Speaker` that makes each only when it is asked for.

        For a large store it is far quicker and smaller than `speakers`.
        """
        return Directory(self._cache.listing(), self._speaker)

    def count(self) -> int:
        """How many people are enrolled."""
        with self._store.transaction() as db:
            return blocks.count(db)

    def __contains__(self, name: str) -> bool:
        return self._store.find(name) is not None

    def advice(self) -> list[str]:
        """What the store's owner should know, in plain words."""
        return advice.of(self._store)

    def speaker(self, name: str) -> Speaker:
        """One person."""
        return self._speaker(self._store.get(name))

    def _speaker(self, row: SpeakerRow) -> Speaker:
        return Speaker.model_validate(
            row._asdict() | {"ready": row.speech_seconds >= self.config.min_enrolled_seconds}
        )

    def clips(self, name: str) -> list[Clip]:
        """What a person was enrolled from, oldest first."""
        with self._store.transaction():
            rows = self._store.clips(self._store.get(name))
        return [Clip.model_validate(vars(row) | {"recordings": len(row.digests)}) for row in rows]

    def remove_clip(self, name: str, id: int) -> Speaker:
        """Erase one of a person's `clips`, and make their voiceprint from the others."""
        return self._speaker(self._enroller.remove_clip(name, id))

    def set_profile(
        self,
        name: str,
        *,
        age: int | Keep | None = KEEP,
        sex: str | Keep | None = KEEP,
        avatar: StrPath | bytes | Keep | None = KEEP,
    ) -> Speaker:
        """Change what is given, with `None` to clear it. A profile plays no part in any decision."""
        return self._speaker(self._store.set_profile(name, profiles.checked(age, sex, avatar)))

    def avatar(self, name: str) -> bytes | None:
        """A square PNG."""
        return self._store.avatar(name)

    def rename(self, name: str, new_name: str) -> Speaker:
        """Give a person a name that nobody else has."""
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
        preset: str | None = None,
        model: StrPath | None = None,
        features: Sequence[PluginChoice] | None = None,
        vad: PluginChoice | None = None,
        gate: bool | None = None,
        denoise: bool | None = None,
        frame_ms: float | None = None,
        shift_ms: float | None = None,
        narrow_hz: tuple[float, float] | None = None,
    ) -> list[Speaker]:
        """Enrol everyone again from their stored speech, with another backend, front end or model.

        With no arguments it moves to the newest shipped model, unless the store's model is the user's own
        work, which only `shipped` gives up. From `gmm-ubm` that is the default backend's, unless the engine was
        opened with `gmm-ubm` named.
        """
        chosen = Config.load(config, **_settings(locals()))
        with self._store.transaction():
            began, recipe = self._store.state().model_revision, self.recipe
            own = None if shipped or self._store.model_is_shipped() else self._store.model()
        if not (own or chosen.chooses_model or self.config.chooses_backend) and upgrade.is_outdated(recipe):
            chosen = upgrade.keeping_detection(recipe, default_backend(chosen, self._registry))
        successor = choose_successor(chosen, self._registry, recipe, own, shipped)
        shipped = not chosen.model and not (own and own.learnt_the_same(successor))
        return self._move_to(successor, began, shipped, progress)

    def use_model(self, model: Model, *, progress: Progress | None = None) -> list[Speaker]:
        """`rebuild` with a model from `train` or `calibrated_model`."""
        return self._move_to(model, self._store.state().model_revision, False, progress)

    def _move_to(self, model: Model, began: int, shipped: bool, progress: Progress | None) -> list[Speaker]:
        ready = speaker_model(model, self._registry, self._store.noise())
        rebuild(self._store, ready, began, shipped=shipped, progress=progress)
        return self.speakers()

    def calibrate(
        self, folder: StrPath | None = None, *, progress: Progress | None = None
    ) -> CalibrationReport:
        """Fit the thresholds to a folder of speakers, or else to the people enrolled, and say what they support."""
        from spkengine.training.calibrate import report

        began = self._store.state().model_revision
        model = self.calibrated_model(folder, progress=progress)
        self._move_to(model, began, False, progress)
        return report(model)

    def calibrated_model(self, folder: StrPath | None = None, *, progress: Progress | None = None) -> Model:
        """What `calibrate` would put in the store. It holds nothing of any one speaker."""
        from spkengine.training.calibrate import calibrate
        from spkengine.training.corpus import SECONDS_PER_SPEAKER, folder_speakers

        def speech(row: SpeakerRow) -> list[Segment]:
            return list(self._store.speech(row, seconds=SECONDS_PER_SPEAKER).values())

        model = self._cache.model()
        if folder is not None:
            return calibrate(model, folder_speakers(folder, model), progress=progress)
        rows = sorted(self._store.speakers(), key=lambda row: names.fold(row.name))
        return calibrate(model, {row.name: partial(speech, row) for row in rows}, progress=progress)

    def set_noise(
        self,
        audio: AudioInput | None,
        *,
        channel: int | None = None,
        track: int | None = None,
        rate: int | None = None,
        encoding: str | None = None,
    ) -> None:
        """Keep a recording of the room for the `ltsd` VAD and for noise reduction, or forget it."""
        self._store.set_noise(
            None
            if audio is None
            else inspection.room_noise(self._registry.gate(), audio, Reading(channel, track, rate, encoding))
        )

    @property
    def has_noise(self) -> bool:
        """Whether `set_noise` has kept a recording."""
        return self._store.setting("noise") is not None

    def backup(self, path: StrPath) -> None:
        """Copy the store, as it is at one moment, to a new file that its owner alone can read."""
        backup.back_up(self._store, user_path(path))

    def restore(self, path: StrPath, *, replace: bool = True) -> None:
        """Replace all that the store holds with a backup, which is checked whole first.

        Other engines on the store follow at once. Without `replace`, it is refused if anybody is enrolled.
        """
        backup.restore(self._store, user_path(path), replace=replace)

    @property
    def input_device(self) -> str | None:
        """The microphone that was chosen for this store; none for the system's default."""
        return cast(str | None, self._store.setting("input_device"))

    @input_device.setter
    def input_device(self, device: str | None) -> None:
        self._store.set_setting("input_device", device)

    @property
    def strictness(self) -> float | None:
        """The false-accept rate that was last chosen in the app for this store. No call decides by it unasked."""
        return cast(float | None, self._store.setting("strictness"))

    @strictness.setter
    def strictness(self, rate: float | None) -> None:
        Policy.of(self.config, rate)  # This refuses what is no rate.
        self._store.set_setting("strictness", rate)


def _settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a call's arguments that are settings."""
    return {key: value for key, value in arguments.items() if key in Config.model_fields or key == "preset"}
