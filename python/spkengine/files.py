"""Users' paths, and the one way to write their files: whole or not at all, durably, and over nothing precious."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from spkengine.errors import ArgumentError, SpkEngineError

_SQLITE = b"SQLite format 3\0"
_MOST_LINKS = 40


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` for the home folder. Unlike `Path.expanduser`, it leaves a name such as `~draft.db` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


class Output:
    """A file to write. Make it before the work: it refuses at once a path that it would refuse after.

    Args:
        inputs: The files and folders that the work reads.
        replace: Whether it may take the place of a model or an input; `None` where the user has no way to
            ask for that. It never takes the place of a store.
        private: Whether it is for its owner alone.
        error: What to raise.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        inputs: Iterable[str | os.PathLike[str] | None] = (),
        replace: bool | None = None,
        private: bool = False,
        error: type[SpkEngineError] = ArgumentError,
    ) -> None:
        self.path = Path(path)
        self._inputs = [user_path(one) for one in inputs if one]
        self._replace, self._private, self._error = replace, private, error
        with self.explained():
            _check(self.path, self._inputs, replace)

    def write(self, data: bytes) -> None:
        with self.explained():
            _check(self.path, self._inputs, self._replace)
            if is_stream(self.path):
                with _open_stream(self.path) as stream:
                    stream.write(data)
            else:
                with _draft(self.path, self._inputs, self._replace, self._private) as draft:
                    draft.write_bytes(data)

    @contextmanager
    def appending(self) -> Iterator[IO[bytes]]:
        """For a file that is of use while it grows. Unless it is a stream, it can be read too."""
        with self.explained():
            streamed = is_stream(self.path)
            file = _open_stream(self.path) if streamed else self.path.open("a+b")
        try:
            yield file
        finally:
            with self.explained(), file:
                if not streamed:
                    file.flush()
                    _sync(file.fileno())
                    sync_folder(_real(self.path).parent)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._error(f"cannot write {self.path}: {error.strerror or error}") from None


@contextmanager
def private_draft(path: Path) -> Iterator[Path]:
    """For writers that need a real path: an empty file that becomes `path` if the block ends well.

    It is an `Output` with `private` and `replace`, but raises `OSError`.
    """
    _check(path, [], True)
    with _draft(path, [], True, True) as draft:
        yield draft


def is_stream(path: Path) -> bool:
    """Whether `path` is written to, not replaced: a pipe, a device, or an open file such as `/dev/stdout`."""
    with suppress(OSError):  # Writing will say what is wrong with the path.
        return descriptor_of(path) is not None or path.is_fifo() or path.is_char_device()
    return False


def descriptor_of(path: Path) -> int | None:
    """Which of this process's open files `path` names, as `/dev/stdout` names 1."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and _real(path.parent) == _real(Path("/dev/fd")):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def sync_folder(folder: Path) -> None:
    """Make a file's arrival in `folder`, or its removal, outlast a power failure."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # Windows opens no folder, and nor does anybody who may only write to it.
        return
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # Its fsync leaves the data in the drive's cache.
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot.
            raise


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _open_stream(path: Path) -> IO[bytes]:
    descriptor = descriptor_of(path)
    # To open `/dev/stdout` anew would empty a file that the shell is adding to.
    return path.open("wb") if descriptor is None else os.fdopen(descriptor, "wb", closefd=False)


@contextmanager
def _draft(path: Path, inputs: list[Path], replace: bool | None, private: bool) -> Iterator[Path]:
    import shutil

    from spkengine.scratch import scratch_folder

    target = None if is_stream(path) else _real(path)
    with scratch_folder(target and target.parent) as folder:
        (draft := folder / "draft").touch(0o600 if private else 0o666)
        yield draft
        with draft.open("rb+") as file:
            if target is None:
                with _open_stream(path) as stream:
                    shutil.copyfileobj(file, stream)
                return
            _take_over_rights(draft, target, private)
            _sync(file.fileno())
        try:
            os.link(draft, target)  # Unlike a rename, it fails if a file has come there meanwhile.
        except OSError:
            _check(path, inputs, replace)
            draft.replace(target)
    sync_folder(target.parent)


def _take_over_rights(draft: Path, target: Path, private: bool) -> None:
    with suppress(OSError):  # There may be no older file, or no right to give one away.
        older = target.stat()
        if not private and sys.platform != "win32":
            draft.chmod(older.st_mode & 0o777)
            os.chown(draft, older.st_uid if os.geteuid() == 0 else -1, older.st_gid)


def _check(path: Path, inputs: list[Path], replace: bool | None) -> None:
    if refusal := _refusal(path, inputs, replace):
        raise OSError(errno.EPERM, refusal)


def _refusal(path: Path, inputs: list[Path], replace: bool | None) -> str | None:
    target, streamed = _real(path), is_stream(path)
    if not streamed:
        if not target.parent.is_dir() or (os.path.lexists(target) and not target.is_file()):
            return "it must name a file in a folder that exists"
        with suppress(FileNotFoundError):
            target.stat()  # It raises for a name that is too long.
        if not all(os.access(one, os.W_OK) for one in (target.parent, target) if one.exists()):
            return "it or its folder is read-only"
    elif (descriptor := descriptor_of(path)) is not None:
        os.fstat(descriptor)  # It raises for one that is not open.
    if target.name.endswith("-journal") and _kind(Path(str(target).removesuffix("-journal"))) == "a store":
        return "that is the name of a store's journal"
    kind = _kind(target)
    if kind == "a store":
        return "it is a store or another database, which no output replaces"
    if not kind and target.is_file() and not streamed and _is_among(path, inputs):
        kind = "an input"
    if kind and not replace:
        return f"it is {kind}: give another name" + (
            "" if replace is None else ", or --replace (replace=True)"
        )
    return None


def _is_among(path: Path, inputs: list[Path]) -> bool:
    places = [path, *Path(os.path.abspath(path)).parents, *_real(path).parents]  # noqa: PTH100
    return any(place.samefile(one) for one in inputs if one.exists() for place in places if place.exists())


def _kind(path: Path) -> str | None:
    """By its contents, since a name tells nothing."""
    if not path.is_file() or (size := path.stat().st_size) < len(_SQLITE):
        return None
    if _is_database(path):
        return "a store"
    with path.open("rb") as file:
        opening = file.read(len(_SQLITE))
    if opening == _SQLITE:
        return "a store"
    # A safetensors file opens with the length of its JSON header.
    return "a model" if opening[8:9] == b"{" and int.from_bytes(opening[:8], "little") < size else None


def _is_database(path: Path) -> bool:
    """Only SQLite may open one: closing a file in any other way drops all of this process's locks on it."""
    import sqlite3
    from urllib.parse import quote

    uri = f"file:{quote(os.fsencode(path), safe='')}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
    return True
