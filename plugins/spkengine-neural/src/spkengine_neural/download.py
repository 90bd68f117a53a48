"""Putting a published network into the cache, whole or not at all."""

import errno
import hashlib
import os
import shutil
import tempfile
import uuid
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from spkengine.plugin import ModelError
from spkengine_neural import hub, progress, transfer


def download(wanted: hub.HubFile) -> None:
    try:
        _write(wanted.path, _content(wanted, _room(hub.cache())))
    except transfer.TransferError as error:
        raise ModelError(f"cannot download the network from {_host(wanted.url)}: {error}") from error
    except OSError as error:
        raise ModelError(f"cannot write the network to {hub.cache()}: {error.strerror}") from error


def _room(folder: Path) -> int:
    """The bytes that can be written there. It is asked first, so that no download is made in vain."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder):
        return shutil.disk_usage(folder).free


def _content(wanted: hub.HubFile, room: int) -> bytearray:
    """It gathers in memory, so a process that is killed on the way leaves nothing behind."""
    content = bytearray()
    with closing(transfer.pieces(wanted.url)) as pieces, closing(progress.shown(pieces)) as shown:
        for piece in shown:
            content += piece.content
            if (piece.total or len(content)) > room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if hashlib.sha256(content).hexdigest() != wanted.sha256:
        raise transfer.TransferError("what came does not have the pinned checksum")
    return content


def _write(path: Path, content: bytearray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{uuid.uuid4().hex}.part")  # Another process may be doing the same.
    try:
        with part.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _host(url: str) -> str:
    """Without any password that `HF_ENDPOINT` holds."""
    try:
        return urlsplit(url).hostname or "HF_ENDPOINT"
    except ValueError:
        return "HF_ENDPOINT"
