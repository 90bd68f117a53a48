"""Recordings, or another system's turns, paired with their reference and measured against it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from spkengine.audio import audio_files, describe, recordings
from spkengine.errors import TrialsError
from spkengine.evaluation.der import DiarizationErrors, DiarizationEvaluation, ErrorRate
from spkengine.evaluation.rttm import files_in, read_rttm, read_uem, recording_id
from spkengine.jobs import Progress
from spkengine.names import some_of
from spkengine.results import Turn


def measure_conversations(
    sources: Sequence[Path],
    reference: Path,
    uem: Path | None,
    label: Callable[[Path, int], list[Turn]],
    *,
    collar: float,
    skip_overlap: bool,
    progress: Progress | None,
) -> DiarizationEvaluation:
    """`label` is given a recording and the number of people whom the reference has in it."""
    rate, truth = ErrorRate(collar, skip_overlap=skip_overlap), read_rttm(reference)
    if not truth:
        raise TrialsError(f"{reference} has no SPEAKER lines, so there is nothing to measure against")
    stretches = read_uem(uem) if uem else {}
    known = list(stretches or truth)
    if not any(name in truth for name in known):
        raise TrialsError(f"{uem} is of {some_of(known)}, but {reference} is of {some_of(list(truth))}")

    written = _written_turns(sources)
    files = _by_id((Path(str(file)) for file in recordings(sources)), known) if written is None else {}
    given = written or files
    if given and not any(name in given for name in known):
        raise TrialsError(
            f"no recording has the same name on both sides: {uem or reference} has {some_of(known)}, "
            f"and what is to be measured has {some_of(list(given))}"
        )
    # An RTTM cannot name a recording in which its system heard nobody, so one that it lacks is not excused.
    names = [name for name in known if written is not None or name in files]
    absent = (
        "left out, as there is no such recording" if written is None else "all missed, as it has no turns"
    )
    faults = {
        "left out, as the UEM does not have it": [name for name in truth if name not in known],
        "left out, as the reference does not have it": [
            name for name in given if name not in known and name not in truth
        ],
        absent: [name for name in known if name in truth and name not in given],
    }

    results, stage = [], "Labelling" if written is None else "Scoring"
    for done, name in enumerate(names):
        if progress:
            progress(stage, done, len(names))
        turns = truth.get(name, [])
        people = len({turn.speaker for turn in turns})
        found = label(files[name], people) if written is None else written.get(name, [])
        results.append(rate.measure(name, turns, found, stretches.get(name)))
    if progress:
        progress(stage, len(names), len(names))
    return DiarizationEvaluation(
        recordings=tuple(results),
        total=DiarizationErrors.total(results),
        collar=collar,
        skip_overlap=skip_overlap,
        warnings=tuple(f"{fault}: {some_of(some)}" for fault, some in faults.items() if some),
    )


def _written_turns(sources: Sequence[Path]) -> dict[str, list[Turn]] | None:
    """Those of `sources` if they are RTTM files or folders of them, and `None` if they are recordings."""

    def is_rttm(path: Path) -> bool:
        if path.is_dir():
            return not audio_files(path) and bool(files_in(path, ".rttm"))
        return path.suffix.lower() == ".rttm"

    kinds = set(map(is_rttm, sources))
    if len(kinds) != 1:
        raise TrialsError("give either recordings or RTTM files to measure")
    if not kinds.pop():
        return None
    written: dict[str, list[Turn]] = {}
    for source in sources:
        for name, turns in read_rttm(source).items():
            written.setdefault(name, []).extend(turns)
    return written


def _by_id(files: Iterable[Path], known: Collection[str]) -> dict[str, Path]:
    """Under the name that the reference has for each: `a/b.Mix.wav` may be `a/b.Mix`, `b.Mix.wav`, `b.Mix` or `b`."""
    found: dict[str, Path] = {}
    known = set(known)
    for file in files:
        tails = ("/".join((*file.parent.parts[depth:], file.stem)) for depth in range(len(file.parent.parts)))
        spellings = map(recording_id, (*tails, file.name, file.stem, file.name.partition(".")[0]))
        name = next((one for one in spellings if one in known), recording_id(file.stem))
        if found.setdefault(name, file) != file and name in known:
            raise TrialsError(f"both {describe(found[name])} and {describe(file)} could be {name}: give one")
    return found
