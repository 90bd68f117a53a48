"""Identifying one recording or many, by the same steps here and on a cluster."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Self

from spkengine.audio import AudioInput, describe
from spkengine.cluster import Cluster, workers
from spkengine.config import Config, StrPath
from spkengine.engine import decisions
from spkengine.engine.roster import Roster
from spkengine.errors import ArgumentError, AudioError
from spkengine.jobs import parallel
from spkengine.pipeline.pieces import band_of
from spkengine.results import Identification

if TYPE_CHECKING:
    from spkengine.engine.snapshot import Snapshot


@dataclass(frozen=True)
class Question:
    """All that `identify` is asked, apart from the audio."""

    policy: decisions.Policy
    top: int
    among: Sequence[str] | None
    channel: int | None

    @classmethod
    def of(
        cls,
        config: Config,
        top: int = 5,
        among: Sequence[str] | None = None,
        closed_set: bool = False,
        false_accept_rate: float | None = None,
        threshold: float | None = None,
        channel: int | None = None,
    ) -> Self:
        if not isinstance(top, Integral) or top < 1:
            raise ArgumentError(f"top must be a whole number from 1, not {top!r}")
        return cls(decisions.Policy.of(config, false_accept_rate, threshold, closed_set), top, among, channel)

    def answer(self, roster: "Roster | Snapshot", audio: AudioInput) -> Identification:
        pieces = roster.recognizer().probe(audio, self.channel)
        lineup = roster.lineup(band_of(pieces), self.among)
        return decisions.identify(lineup, pieces, self.policy, self.top, _file_name(audio))


def identify_each(
    question: Question,
    roster: "Roster | Snapshot",
    audio: Iterable[AudioInput],
    client: "Cluster | None",
    out: StrPath | None,
    resume: bool,
) -> Iterator[Identification]:
    with ExitStack() as stack:
        # A file that is read in another process would be left where it was in this one.
        files = isinstance(audio, Sequence) and any(hasattr(clip, "read") for clip in audio)
        run = stack.enter_context(workers(client, parallel if files else roster.recognizer().mapper))

        def answers(clips: Iterable[AudioInput]) -> Iterator[Identification]:
            sent = clips if client is None else map(_sendable, clips)
            results = run(partial(_answer, question, roster, None if client is None else Path.cwd()), sent)
            stack.callback(results.close)
            return results

        if out is None:
            yield from answers(audio)
        else:
            from spkengine.engine.journal import Journal

            yield from stack.enter_context(Journal(Path(out), resume)).complete(audio, answers)


def _answer(
    question: Question, roster: "Roster | Snapshot", folder: Path | None, clip: AudioInput
) -> Identification:
    """`folder` is the caller's working folder, which a worker does not share."""
    found = folder / clip if folder and isinstance(clip, str | os.PathLike) else clip
    try:
        return question.answer(roster, found).model_copy(update={"source": _file_name(clip)})
    except AudioError as error:
        failure = str(error).replace(describe(found), describe(clip), 1)
        return Identification(decision="inconclusive", reason=failure, error=failure, source=_file_name(clip))


def _sendable(clip: AudioInput) -> AudioInput:
    if hasattr(clip, "read"):
        raise ArgumentError("an open file cannot be sent to a cluster: give its path or its bytes")
    return bytes(clip) if isinstance(clip, memoryview) else clip


def _file_name(audio: AudioInput) -> str | None:
    return describe(audio) if isinstance(audio, str | os.PathLike) else None
