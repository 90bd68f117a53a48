"""How well an engine labels conversations. It stands above both, since `evaluation` knows of no engine."""

import os
from collections.abc import Iterable
from pathlib import Path

from spkengine import storeless
from spkengine.config import StrPath
from spkengine.engine import Engine
from spkengine.evaluation.conversations import measure_conversations
from spkengine.evaluation.der import DiarizationEvaluation
from spkengine.files import user_path
from spkengine.jobs import Progress
from spkengine.results import Turn


def evaluate_diarization(
    recordings: StrPath | Iterable[StrPath],
    reference: StrPath,
    *,
    uem: StrPath | None = None,
    collar: float = 0.25,
    skip_overlap: bool = False,
    known_count: bool = False,
    engine: Engine | None = None,
    progress: Progress | None = None,
) -> DiarizationEvaluation:
    """Measure who spoke when against a reference. It needs the extra `metrics`.

    Args:
        recordings: Files or folders to label, each by itself; or `.rttm` files with any system's turns.
        reference: An RTTM file, or a folder of them. It calls a recording by its file's name.
        uem: A UEM file, or a folder of them: the recordings and stretches to score.
        collar: The seconds that are not scored on each side of every start and end in the reference.
            pyannote's `collar` is twice this.
        skip_overlap: Leave out where the reference has several people speak at once.
        known_count: Tell `label` how many people the reference has in each recording.
        engine: The one that labels; by default, `spkengine.label`.
    """

    def label(file: Path, people: int) -> list[Turn]:
        return (engine.label if engine is not None else storeless.label)(
            file, speakers=people if known_count and people else None
        )

    sources = [recordings] if isinstance(recordings, str | os.PathLike) else recordings
    return measure_conversations(
        [user_path(source) for source in sources],
        user_path(reference),
        user_path(uem) if uem else None,
        label,
        collar=collar,
        skip_overlap=skip_overlap,
        progress=progress,
    )
