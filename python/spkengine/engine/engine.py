"""Enrolling and recognising the people in a store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.audio import Audio, AudioInput, blocks, is_single, recordings
from spkengine.audio.folders import people_folders
from spkengine.config import StrPath
from spkengine.conversation.cast import Cast
from spkengine.engine import batch, decisions, inspection
from spkengine.engine.management import Management
from spkengine.errors import ArgumentError
from spkengine.jobs import Progress
from spkengine.pipeline.bands import BANDS, Band
from spkengine.pipeline.pieces import band_of
from spkengine.results import Enrollment, Identification, Turn, Verification

if TYPE_CHECKING:
    from spkengine.cluster import Cluster
    from spkengine.conversation.live import Conversation
    from spkengine.conversation.rolling import SpeechMeter
    from spkengine.engine.enrollment import Enroller
    from spkengine.engine.snapshot import Snapshot


class Engine(Management):
    """Enrols, verifies and identifies the people in one store. Threads may share one engine."""

    @property
    def _enroller(self) -> "Enroller":
        from spkengine.engine.enrollment import Enroller

        return Enroller(self._store, self._roster, self.config)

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
        from spkengine.engine.enrollment import refused

        people, faults = people_folders(folder)
        results = self._enroller.enroll_each(people, channel=channel, force=force, progress=progress)
        return results + [refused(name, fault) for name, fault in faults.items()]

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
        choices = top, _names(among), closed_set, false_accept_rate, threshold, channel
        return batch.Question.of(self.config, *choices).answer(self._roster, audio)

    def identify_each(
        self,
        audio: Iterable[AudioInput],
        *,
        client: "Cluster | None" = None,
        out: StrPath | None = None,
        resume: bool = False,
        **choices: Any,
    ) -> Iterator[Identification]:
        """`identify_many`, giving each result as soon as it and those before it are there.

        Args:
            client: A Dask client or a scheduler's address, whose workers read the files.
            out: A file to which each result is added as a line of JSON.
            resume: Take the results that `out` already has from there.
        """
        if resume and out is None:
            raise ArgumentError("to resume needs the file of results: give --out (out=)")
        question = batch.Question.of(self.config, among=_names(choices.pop("among", None)), **choices)
        roster = self._roster if client is None else self._snapshot(question.among)
        clips = list(recordings(audio)) if is_single(audio) else audio
        return batch.identify_each(question, roster, clips, client, out, resume)

    def _snapshot(self, among: Iterable[str] | None) -> "Snapshot":
        from spkengine.engine.snapshot import Snapshot

        return Snapshot.of(self._store, self._roster, self._registry, among)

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


def _counted(audio: AudioInput, channel: int | None, progress: Progress | None) -> Iterator[Samples]:
    heard, total = 0, round(audio.seconds) if isinstance(audio, Audio) else 0
    for block in blocks(audio, channel=channel):
        heard += len(block)
        if progress:
            progress("Labelling", heard // SAMPLE_RATE, total)
        yield block


def _names(among: Iterable[str] | None) -> Sequence[str] | None:
    chosen = [among] if isinstance(among, str) else None if among is None else list(among)
    if chosen == []:
        raise ArgumentError("among names nobody")
    return chosen
