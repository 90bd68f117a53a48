"""Users' paths, and writing a file that holds voices: whole or not at all, and for its owner alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` for the home folder. Unlike `Path.expanduser`, it leaves a name such as `~draft.db` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def private_draft(path: Path) -> Iterator[Path]:
    """An empty file that takes the place of `path` if the block ends well."""
    import tempfile

    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".spkengine-")
    os.close(descriptor)
    draft = Path(name)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
