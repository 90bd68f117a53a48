"""Which weights a file holds."""

import hashlib
from functools import lru_cache
from pathlib import Path

from spkengine.plugin import ModelError
from spkengine_neural.hub import HUB_FILES

# Another export of the CAM++ checkpoint, in float16. The shipped calibration was measured with it.
_SAME_WEIGHTS = {
    "dba86bcafe939fa5c948d42d7a15eb68cbbc0761f683359a96e5d19a99a1b802": HUB_FILES["campplus"].sha256
}


def weights_of(path: Path) -> str:
    return checkpoint(checksum(path))


def checkpoint(digest: str) -> str:
    """A checksum that is the same for the known exports of one checkpoint."""
    return _SAME_WEIGHTS.get(digest, digest)


def checksum(path: Path) -> str:
    try:
        status = path.stat()
        return _checksum(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise ModelError(
            f"cannot read the network {path}: {error.strerror}; see the option model_file"
        ) from None


@lru_cache
def _checksum(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
