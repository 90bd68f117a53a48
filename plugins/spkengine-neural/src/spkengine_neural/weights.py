"""Which weights a file holds, and fetching the published ones."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from spkengine.plugin import ModelError


class HubFile(NamedTuple):
    repository: str
    revision: str
    name: str
    sha256: str


HUB_FILES = {
    "campplus": HubFile(
        "csukuangfj/speaker-embedding-models",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    ),
    "wespeaker": HubFile(
        "Wespeaker/wespeaker-voxceleb-resnet34-LM",
        "f0c48c298fd835726c27956a5d617bad7115627e",
        "voxceleb_resnet34_LM.onnx",
        "7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068",
    ),
}

# Another export of the CAM++ checkpoint, in float16. The shipped calibration was measured with it.
_SAME_WEIGHTS = {
    "dba86bcafe939fa5c948d42d7a15eb68cbbc0761f683359a96e5d19a99a1b802": HUB_FILES["campplus"].sha256
}


def weights_of(path: Path) -> str:
    """A checksum that is the same for the known exports of one checkpoint."""
    digest = checksum(path)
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


def download(wanted: HubFile) -> Path:
    """The file in the Hugging Face cache. The hub is asked only if it is not there yet."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(wanted.repository, wanted.name, revision=wanted.revision, token=False))
    except Exception as error:  # Its HTTP client's errors differ from version to version.
        raise ModelError(
            f"cannot download {wanted.name} from huggingface.co/{wanted.repository} ({type(error).__name__}). "
            "It is needed only once: go online, or fetch it elsewhere and give it as the option model_file"
        ) from error
    if checksum(path) != wanted.sha256:
        raise ModelError(f"{path.resolve()} does not have the pinned checksum: delete it, and try again")
    return path
