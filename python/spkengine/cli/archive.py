"""Where the turns of many recordings go: to the terminal, to one file, or to a file for each."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from typer import echo

from spkengine.cli import exits, notices, output, turns
from spkengine.errors import ArgumentError
from spkengine.files import Output, is_stream

if TYPE_CHECKING:
    from spkengine import Engine, Labelling, Turn
    from spkengine.audio import Reading
    from spkengine.cues import Cue

FILE_FORMATS = ("json", "rttm", "csv", "vtt", "srt", "html")

_FOLDER_JOURNAL = "spkengine-labels.jsonl"
_UNFINISHED = ".unfinished.jsonl"
_NAMING_ADVICE = (
    "To name a voice, give a turn of it: spkengine enroll NAME FILE --start TIME --end TIME. "
    "Its --speaker takes the numbers of one file labelled alone, not these."
)

Inputs = Sequence[Path | None]


def destination(
    given: list[Path], format: str | None, out: Path | None, resume: bool, inputs: Inputs, reading: "Reading"
) -> "Printed":
    """What would be refused after the work is refused here."""
    from spkengine.reports import FORMATS_OF_MANY, format_of

    files = recordings_in(given)
    if out and not is_stream(out) and (os.path.isdir(out) or not out.suffix):  # noqa: PTH112 - it never raises
        return _Folder(files, format or "rttm", resume, out, inputs, reading)
    format = format or (format_of(out, FILE_FORMATS) if out else "table")
    if format not in ("table", *FORMATS_OF_MANY):
        raise ArgumentError(
            f"one {format} file cannot hold several recordings: give --out FOLDER --format {format}"
        )
    return _File(files, format, resume, out, inputs) if out else Printed(files, format, resume)


def recordings_in(given: list[Path]) -> list[Path]:
    """Each once, though it be named both by itself and by its folder."""
    from spkengine.audio import recordings

    files: dict[str, Path] = {}
    for file in cast(Iterator[Path], recordings(given)):
        files.setdefault(os.path.abspath(file), file)  # noqa: PTH100
    return list(files.values())


def page(found: Sequence["Turn"], file: Path, reading: "Reading", cues: Sequence["Cue"] = ()) -> str:
    from spkengine.audio import describe
    from spkengine.page import render_page

    return render_page(found, audio=file, title=describe(file.name), cues=cues, reading=reading)


class Printed:
    """Each recording's turns go to standard output as they come."""

    def __init__(self, files: list[Path], format: str, resume: bool = False) -> None:
        from spkengine.audio import describe

        self._files, self._format, self._resume = files, format, resume
        self._journal: Path | None = None
        self._by_source = {describe(file): file for file in files}
        self._places = dict(zip(files, _places(files), strict=True))
        # Scorers know a recording by its stem, so it has a longer name only where that would be another's too.
        self._stems_differ = len({file.stem.replace(" ", "_") for file in files}) == len(files)
        self._people: list[str] = []
        self.labellings: list[Labelling] = []

    def fill(self, engine: "Engine", label_each: Callable[..., Iterator["Labelling"]]) -> int:
        """Label the recordings, and return the exit code."""
        code = self.take(engine, lambda **more: label_each(out=self._journal, resume=self._resume, **more))
        self._finish()
        return exits.settle(code)

    def take(self, engine: "Engine", each: Callable[..., Iterator["Labelling"]]) -> int:
        self._people = turns.people_for(engine, self._format)
        with output.progress_bar() as progress:
            for labelling in each(audio=self._files, progress=progress):
                with output.above_bars():
                    notices.warn_of(labelling.warnings)
                    if labelling.error:
                        output.report_error(labelling.error)
                    self._add(labelling)
                self.labellings.append(labelling)
        return exits.ERROR if any(one.error for one in self.labellings) else 0

    def _add(self, labelling: "Labelling") -> None:
        if self._format != "table":
            echo(self._render(labelling, header=not self.labellings), nl=False)
        elif not labelling.error:
            turns.show_labelling(labelling)

    def _finish(self) -> None:
        if self._format == "table" and len(read := [one for one in self.labellings if not one.error]) > 1:
            turns.show_talk_time((turn for one in read for turn in one.turns), "In all")
            if any(turn.name is None for one in read for turn in one.turns):
                output.say(_NAMING_ADVICE)

    def _file_of(self, labelling: "Labelling") -> Path:
        return self._by_source[labelling.source or ""]

    def _render(self, labelling: "Labelling", *, header: bool) -> bytes:
        from spkengine.reports import render_labelling

        file = self._file_of(labelling)
        recording = file.stem if self._stems_differ else self._places[file].as_posix()
        return render_labelling(
            labelling, self._format, recording=recording, header=header, people=self._people
        ).encode()

    def _report(self, out: Path) -> None:
        from spkengine.reports import speaker_of

        exits.settle(exits.ERROR if (unread := sum(bool(one.error) for one in self.labellings)) else 0)
        speakers = {speaker_of(turn) for one in self.labellings for turn in one.turns}
        counts = (
            output.counted(len(speakers), "speaker"),
            output.counted(len(self.labellings) - unread, "recording"),
        )
        output.say(f"Wrote {out}: {' in '.join(counts)}" + f", and {unread:,} unreadable" * bool(unread))


class _File(Printed):
    """JSON lines are their own journal. Any other format is written at the end, and has one beside it until then."""

    def __init__(self, files: list[Path], format: str, resume: bool, out: Path, inputs: Inputs) -> None:
        super().__init__(files, format, resume)
        self._target = Output(out, inputs=[*files, *inputs])
        if format == "json" or (resume and is_stream(out)):  # A journal refuses to resume from a stream.
            self._journal = out
        elif not is_stream(out):
            self._journal = out.with_name(out.name + _UNFINISHED)

    def _add(self, labelling: "Labelling") -> None:
        pass

    def _finish(self) -> None:
        if self._format != "json":
            parts = (self._render(one, header=not index) for index, one in enumerate(self.labellings))
            with exits.committing():
                self._target.write(b"".join(parts))
                if self._journal:
                    with suppress(OSError):
                        self._journal.unlink()
        self._report(self._target.path)


class _Folder(Printed):
    """The files are laid out as the recordings are. The journal stays, so that more can be added later.

    No file is replaced: the user's own subtitles are named after the recordings just as these are.
    """

    def __init__(
        self, files: list[Path], format: str, resume: bool, out: Path, inputs: Inputs, reading: "Reading"
    ) -> None:
        super().__init__(files, format, resume)
        self._reading, self._kept = reading, 0
        self._folder, self._inputs, self._journal = out, inputs, out / _FOLDER_JOURNAL
        self._paths = {file: out / f"{place}.{format}" for file, place in self._places.items()}
        taken = next(filter(os.path.lexists, self._paths.values()), None)
        if taken and not (resume and os.path.lexists(self._journal)):
            advice = "go on with --resume, or " * os.path.lexists(self._journal)
            raise ArgumentError(f"{taken} is there already: {advice}give another folder as --out")

    def fill(self, engine: "Engine", label_each: Callable[..., Iterator["Labelling"]]) -> int:
        _make_folder(self._folder)
        return super().fill(engine, label_each)

    def _add(self, labelling: "Labelling") -> None:
        from spkengine.reports import render_turns

        if labelling.error:
            return
        path = self._paths[file := self._file_of(labelling)]
        if os.path.lexists(path):
            self._kept += 1
            return
        _make_folder(path.parent)
        if self._format == "html":
            data = page(labelling.turns, file, self._reading).encode()
        elif self._format == "rttm":
            data = self._render(labelling, header=True)
        else:
            data = render_turns(labelling.turns, self._format).encode()
        Output(path, inputs=[file, *self._inputs]).write(data)

    def _finish(self) -> None:
        self._report(self._folder)
        if self._kept:
            output.say(f"Left as they were: {output.counted(self._kept, 'file')} that it had already")


def _places(files: list[Path]) -> list[Path]:
    """The way to each from the folder that holds them all, with its extension only where that alone tells two apart."""
    folders = [Path(os.path.abspath(file)).parent.parts for file in files]  # noqa: PTH100
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071 - these are parts, not characters
    ways = [Path(*folder[max(shared, 1) :], file.name) for folder, file in zip(folders, files, strict=True)]
    bearers = Counter(str(way.with_suffix("")).casefold() for way in ways)
    return [way if bearers[str(way.with_suffix("")).casefold()] > 1 else way.with_suffix("") for way in ways]


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ArgumentError(f"cannot make the folder {folder}: {error.strerror}") from None
