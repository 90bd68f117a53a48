"""Trial lists in the styles of VoxCeleb and Kaldi, as people type them or save them from a spreadsheet."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from spkengine.errors import TrialsError
from spkengine.evaluation.rows import lines, rows, seconds

_LABELS = dict.fromkeys(("1", "1.0", "target", "tgt", "true", "yes", "same"), True) | dict.fromkeys(
    ("0", "0.0", "nontarget", "non-target", "imp", "impostor", "false", "no", "different"), False
)
_FORMS = "`1 a.wav b.wav` (0 for different people) or `a b target` (or nontarget)"


class Stretch(NamedTuple):
    """An utterance that a Kaldi `segments` file cuts from a recording, in seconds."""

    file: Path
    start: float
    end: float


Utterance = Path | Stretch


@dataclass(frozen=True)
class Trial:
    enrolled: tuple[Utterance, ...]
    probe: Utterance
    target: bool
    names: tuple[str, str] = field(default=("", ""), compare=False)
    """What the list calls the enrolment and the probe."""


def file_of(utterance: Utterance) -> Path:
    return utterance.file if isinstance(utterance, Stretch) else utterance


def files_behind(trials: Iterable[Trial], root: Path) -> set[Path]:
    """The recordings of `trials`, and the tables in `root` that may have led to them."""
    recordings = {file_of(one) for trial in trials for one in (*trial.enrolled, trial.probe)}
    return recordings | {root / name for name in ("wav.scp", "spk2utt", "segments")}


def list_in(corpus: Path) -> Path | None:
    """The trial list that `corpus` is, or that it holds as a Kaldi folder does. A folder of speakers has none."""
    if not corpus.is_dir():
        return corpus
    return corpus / "trials" if all((corpus / name).is_file() for name in ("wav.scp", "trials")) else None


def read_trials(path: Path, root: Path | None = None) -> list[Trial]:
    """Recordings are paths below `root`, by default the list's folder, or ids from Kaldi's files there."""
    index, probe_first = _Index(root or path.parent), False
    trials: list[Trial] = []
    table = [(number, list(filter(None, cells))) for number, cells in rows(path, 3)]
    # With ids such as 0 and 1 both ends of a row can read as labels, so all rows together decide.
    labelled = [
        [len(fields) >= 3 and fields[end].lower() in _LABELS for _, fields in table] for end in (0, 2)
    ]
    end = 0 if sum(labelled[0]) > sum(labelled[1]) else 2
    for (number, fields), is_trial in zip(table, labelled[end // 2], strict=True):
        where = f"{path}, line {number}"
        if (
            not trials
            and not any(map(index.knows, fields))
            and (not is_trial or "same" in map(str.lower, fields))
        ):
            # A title or a header, in which a column may be called "same".
            probe_first = len(fields) >= 3 and fields[end == 0].lower().startswith(("test", "probe"))
            continue
        if is_trial:
            target = _LABELS[fields.pop(end).lower()]
            fields = fields[1::-1] if probe_first else fields
            enrolled, probe = index.enrolment(fields[0], where), index.utterance(fields[1], where)
            trials.append(Trial(enrolled, probe, target, (fields[0], fields[1])))
        else:
            raise TrialsError(f"{where}: {' '.join(fields)!r} is not a trial, which is written {_FORMS}")
    if not trials:
        raise TrialsError(f"{path} has no trials, which are written {_FORMS}")
    return trials


@dataclass
class _Index:
    root: Path

    def enrolment(self, name: str, where: str) -> tuple[Utterance, ...]:
        return tuple(self.utterance(one, where) for one in self._speakers.get(name, name).split("\n"))

    def utterance(self, name: str, where: str) -> Utterance:
        if name not in self._segments:
            return self.recording(name, where)
        place = f"{self.root / 'segments'}, utterance {name}"
        if len(fields := self._segments[name].split()) != 3:
            raise TrialsError(f"{place}: a segment is written `utterance recording START END`")
        start = seconds(fields[1], place)
        end = math.inf if re.fullmatch(r"-1(\.0*)?", fields[2]) else seconds(fields[2], place)
        if end <= start:
            raise TrialsError(f"{place}: it must end after it starts, or at -1 for the recording's end")
        return Stretch(self.recording(fields[0], place), start, end)

    def knows(self, name: str) -> bool:
        return name in self._segments or self.find(name) is not None

    def recording(self, name: str, where: str) -> Path:
        if self._recordings.get(name, "").endswith("|"):
            raise TrialsError(f"{where}: wav.scp gives {name} as a command, which is never run: give a file")
        if path := self.find(name):
            return path
        raise TrialsError(f"{where}: there is no recording {name!r} in {self.root} (see --root)")

    def find(self, name: str) -> Path | None:
        name = self._recordings.get(name, name).replace("\\", "/")
        spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        paths = (folder / spelling for folder in (self.root, Path()) for spelling in spellings)
        return next(filter(os.path.isfile, paths), None)

    @cached_property
    def _recordings(self) -> dict[str, str]:
        return self._table("wav.scp")

    @cached_property
    def _segments(self) -> dict[str, str]:
        return self._table("segments")

    @cached_property
    def _speakers(self) -> dict[str, str]:
        return {name: re.sub(r"\s+", "\n", ids) for name, ids in self._table("spk2utt").items()}

    def _table(self, name: str) -> dict[str, str]:
        table = lines(self.root / name) if (self.root / name).is_file() else ()
        return {row[0]: row[1] for _, line in table if len(row := line.split(None, 1)) == 2}
