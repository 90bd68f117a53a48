"""Many recordings at once: identifying them, by the same steps here and on a cluster, and labelling them."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path

from spkengine.audio import AudioInput, Reading, describe, log_warning
from spkengine.cluster import Cluster, workers
from spkengine.config import StrPath
from spkengine.diarization.labelling import Labeller
from spkengine.errors import ArgumentError, AudioError
from spkengine.jobs import Progress
from spkengine.model.speaker_model import SpeakerModel
from spkengine.results import Identification, Labelling
from spkengine.scoring.gallery import Gallery
from spkengine.scoring.policy import Policy

Current = Callable[[], tuple[SpeakerModel, Gallery]]
"""Gives the model and the people to choose from, as they are now."""


@dataclass(frozen=True)
class Query:
    """All that `identify` is asked, apart from the audio."""

    current: Current
    policy: Policy
    top: int
    reading: Reading

    def __post_init__(self) -> None:
        if not isinstance(self.top, Integral) or self.top < 1:
            raise ArgumentError(f"top must be a whole number from 1, not {self.top!r}")

    def answer(self, audio: AudioInput) -> Identification:
        warnings: list[str] = []
        segments = self.current()[0].extractor.read(audio, self.reading, warnings.append)
        model, gallery = self.current()  # Somebody may have been removed while the audio was read.
        who = self.policy.identify(gallery, model.probe(segments), self.top, _file_name(audio))
        return who.model_copy(update={"warnings": tuple(warnings)}) if warnings else who

    def answer_each(
        self, audio: Iterable[AudioInput], client: "Cluster | None", out: StrPath | None, resume: bool
    ) -> Iterator[Identification]:
        _check_resuming(out, resume)
        model, gallery = self.current()
        if client is None:
            work = partial(_answer, self, None)
        else:
            frozen = Query(lambda: (model, gallery), self.policy, self.top, self.reading)
            work = partial(_answer, frozen, Path.cwd())

        def results() -> Iterator[Identification]:
            with ExitStack() as stack:
                run = stack.enter_context(workers(client))

                def answers(clips: Iterable[AudioInput]) -> Iterator[Identification]:
                    found = run(work, clips if client is None else map(_sendable, clips))
                    stack.callback(found.close)
                    return found

                if out is None:
                    yield from answers(audio)
                else:
                    from spkengine.engine.journal import Journal

                    yield from stack.enter_context(Journal(Path(out), resume, Identification)).complete(
                        audio, answers
                    )

        return results()


def label_each(
    labeller: Labeller,
    audio: Sequence[AudioInput],
    out: StrPath | None,
    resume: bool,
    progress: Progress | None,
) -> Iterator[Labelling]:
    _check_resuming(out, resume)

    def answers(clips: Iterable[AudioInput]) -> Iterator[Labelling]:
        for clip in clips:
            try:
                turns = labeller.label(clip)
                yield Labelling(turns=tuple(turns), source=_file_name(clip), warnings=turns.warnings)
            except AudioError as error:
                yield Labelling(turns=(), source=_file_name(clip), error=str(error))

    def recall(clip: str, earlier: Labelling) -> None:
        with suppress(AudioError):  # Its strangers keep their numbers, and cannot be found again.
            labeller.recall(clip, earlier.turns)

    with ExitStack() as stack:
        if out is None:
            results = answers(audio)
        else:
            from spkengine.engine.journal import Journal

            results = stack.enter_context(Journal(Path(out), resume, Labelling)).complete(
                audio, answers, recall
            )
        if progress:
            progress("Labelling", 0, len(audio))
        for done, result in enumerate(results, 1):
            if progress:
                progress("Labelling", done, len(audio))
            yield result


def turns_of(name: str, labellings: Iterable[Labelling]) -> Iterator[Labelling]:
    """Only that person's turns, and only the recordings that have any, or an error."""
    for one in labellings:
        if (own := tuple(turn for turn in one.turns if turn.name == name)) or one.error:
            yield one.model_copy(update={"turns": own})
        else:
            for warning in one.warnings:  # They may speak in what was passed over.
                log_warning(warning)


def _answer(query: Query, folder: Path | None, clip: AudioInput) -> Identification:
    """`folder` is the caller's working folder, which a worker does not share."""
    found = folder / clip if folder and isinstance(clip, str | os.PathLike) else clip

    def as_given(message: str) -> str:
        return message.replace(describe(found), describe(clip), 1)

    try:
        who = query.answer(found)
        return who.model_copy(
            update={"source": _file_name(clip), "warnings": tuple(map(as_given, who.warnings))}
        )
    except AudioError as error:
        failure = as_given(str(error))
        return Identification(decision="inconclusive", reason=failure, error=failure, source=_file_name(clip))


def _check_resuming(out: StrPath | None, resume: bool) -> None:
    if resume and out is None:
        raise ArgumentError("to resume needs the file of results: give --out (out=)")


def _sendable(clip: AudioInput) -> AudioInput:
    if hasattr(clip, "read"):
        raise ArgumentError("an open file cannot be sent to a cluster: give its path or its bytes")
    return bytes(clip) if isinstance(clip, memoryview) else clip


def _file_name(audio: AudioInput) -> str | None:
    return describe(audio) if isinstance(audio, str | os.PathLike) else None
