"""Temporary folders for voices, which go however their process ends.

A watcher removes one as soon as its process dies. What outlives the watcher too, as in a power failure, is
cleared by the next process that makes one in the same place.
"""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

_PREFIX, _LOCK, _FILES = ".spkengine-", "lock", "files"
# `read` returns when the last process that holds the pipe has gone.
_WATCHER = 'trap "" HUP INT TERM; read _; command -p rm -rf -- "$1/files" && command -p rm -rf -- "$1"'
# On Windows a file would keep a private folder's permissions when it is moved out.
_MODE = 0o777 if sys.platform == "win32" else 0o700


@contextmanager
def scratch_folder(parent: str | os.PathLike[str] | None = None) -> Iterator[Path]:
    """An empty folder for its owner alone, in `parent` or the system's temporary folder. It raises `OSError`."""
    place = Path(tempfile.gettempdir() if parent is None else parent).absolute()
    _clear_abandoned(place)
    root = place / f"{_PREFIX}{os.urandom(8).hex()}"
    with ExitStack() as stack:
        with suppress(OSError):  # Such as where there is no shell.
            _watch(root, stack)
        root.mkdir(_MODE)
        stack.callback(shutil.rmtree, root, ignore_errors=True)
        _take(stack.enter_context((root / _LOCK).open("wb")))
        # It is there only while the lock is held, so one with a free lock is a dead process's.
        (root / _FILES).mkdir()
        stack.callback(shutil.rmtree, root / _FILES, ignore_errors=True)
        yield root / _FILES


def _watch(root: Path, stack: ExitStack) -> None:
    if sys.platform != "win32":
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, "spkengine-watcher", root],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Out of reach of what is sent to the terminal's or the job's processes.
        )
        stack.enter_context(watcher)
        stack.callback(watcher.kill)


def _clear_abandoned(place: Path) -> None:
    for root in place.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if not (_is_own_folder(root) and (root / _FILES).exists()):
                continue
            with (root / _LOCK).open("rb+") as lock:
                if not _take(lock):
                    continue
                shutil.rmtree(root / _FILES)
            shutil.rmtree(root)


def _is_own_folder(path: Path) -> bool:
    found = path.lstat()
    return stat.S_ISDIR(found.st_mode) and (sys.platform == "win32" or found.st_uid == os.geteuid())


def _take(lock: IO[bytes]) -> bool:
    """Where a file system has no locks, none is taken, and so nothing is thought abandoned."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
