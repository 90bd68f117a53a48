"""A network that may be used: downloaded if need be, and checked once for each file."""

import hashlib
import os
import threading
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from spkengine.plugin import ModelError
from spkengine_neural import agreement, hub, weights
from spkengine_neural.network import network

_lock = threading.Lock()
_failures: dict[Path, str] = {}
"""Why a download failed. It is not tried again, or each call would wait for a network that is down."""


def published(wanted: hub.HubFile, download: bool) -> Path:
    """The hub's file, in the cache."""
    with _lock:
        if not _is_there(wanted) and (failure := _download(wanted, download)):
            raise ModelError(f"{failure}, or give a copy as the option model_file")
        _check(wanted.path, wanted)
    return wanted.path


def given(path: Path) -> str:
    """The checksum of the user's file. A copy of the hub's gets its calibration, and so its check."""
    digest = weights.checksum(path)
    for known in hub.HUB_FILES.values():
        if digest == known.sha256:
            _check(path, known)
    return digest


def _is_there(wanted: hub.HubFile) -> bool:
    try:
        return _receipt(wanted.path, wanted).exists() or weights.checksum(wanted.path) == wanted.sha256
    except (OSError, ModelError):
        return False


def _download(wanted: hub.HubFile, allowed: bool) -> str | None:
    """If it failed: why, and what to do."""
    if not allowed or hub.is_set("HF_HUB_OFFLINE"):
        setting = "HF_HUB_OFFLINE" if allowed else "SPKENGINE_OFFLINE"
        state = "damaged" if os.access(wanted.path, os.R_OK) else "not"
        return f"the network is {state} in {hub.cache()}: unset {setting}"
    if wanted.path not in _failures:
        from spkengine_neural.download import download  # The HTTP client is slow to import.

        try:
            download(wanted)
        except ModelError as error:
            _failures[wanted.path] = f"{error}; try later"
    return _failures.get(wanted.path)


def _check(path: Path, wanted: hub.HubFile) -> None:
    """See that a file with the right checksum gives the right embeddings, unless a receipt says that it did."""
    receipt = _receipt(path, wanted)
    if os.access(receipt, os.F_OK):
        return
    if (
        wanted == hub.HUB_FILES["campplus"]
        and (cosine := _agreement(path, wanted.sha256)) < agreement.LEAST_COSINE
    ):
        raise ModelError(
            f"{path.name} does not embed the sample voices as the calibrated network does: the cosine is {cosine:.4f}"
        )
    with suppress(OSError):  # With a read-only cache, each process checks for itself.
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


@cache
def _agreement(path: Path, sha256: str) -> float:
    return agreement.agreement(network(path, sha256))


def _receipt(path: Path, wanted: hub.HubFile) -> Path:
    """An empty file, named for all that the checks depend on."""
    status = path.stat()
    # Whole seconds are all that an archive or a container's image keeps of a file's time.
    facts = wanted.sha256, status.st_size, int(status.st_mtime), _standard(agreement.REFERENCE)
    return wanted.folder / f".spkengine-checked-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


@cache
def _standard(reference: Path) -> tuple[str, str]:
    """What the embeddings are held to, and the runtime's version: those differ in how they pool."""
    runtime = next((one.version for one in metadata.distributions(name="onnxruntime")), "")
    return hashlib.sha256(reference.read_bytes()).hexdigest(), runtime
