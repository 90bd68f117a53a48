"""Saving a result under a name whose extension chooses the format."""

from collections.abc import Callable, Sequence
from pathlib import Path

from spkengine import reports
from spkengine.errors import ArgumentError
from spkengine.files import Output, is_stream, user_path
from spkengine.tui.dialogs.form import Form
from spkengine.tui.session import Session
from spkengine.tui.widgets.fields import Field
from spkengine.tui.work import Job, ignore


def save_form(
    session: Session,
    name: str,
    formats: Sequence[str],
    render: Callable[[str], str],
    inputs: Sequence[str | Path | None],
    saved: Callable[[], object] = ignore,
) -> Form[Path]:
    """`render` gives the text in a format. A file is replaced only when its name is given twice running."""
    warned_of: Path | None = None

    def write(typed: dict[str, str], _: Job) -> Path:
        nonlocal warned_of
        path = user_path(typed["File"]).absolute()
        text, file = render(reports.format_of(path, formats)), Output(path, inputs=inputs)
        if path.exists() and not is_stream(path) and path != warned_of:
            warned_of = path
            raise ArgumentError(f"there is a file {path} already. Press Enter again to replace it")
        file.write(text.encode())
        return path

    def done(path: Path) -> None:
        saved()
        session.notices.say(f"Saved {path}")

    note = f"End the name with {', '.join(f'.{one}' for one in formats[:-1])} or .{formats[-1]} to choose the format."
    return Form(session, "Save", note, {"File": Field(name)}, write, done)
