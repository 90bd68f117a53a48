"""Where the published networks are, on the Hugging Face hub and in its cache, by the hub's own settings."""

import os
from pathlib import Path
from typing import NamedTuple


class HubFile(NamedTuple):
    repository: str
    revision: str
    name: str
    sha256: str

    @property
    def url(self) -> str:
        endpoint = os.getenv("HF_ENDPOINT") or "https://huggingface.co"
        return f"{endpoint.rstrip('/')}/{self.repository}/resolve/{self.revision}/{self.name}"

    @property
    def folder(self) -> Path:
        """The repository's folder in the cache."""
        return cache() / f"models--{self.repository.replace('/', '--')}"

    @property
    def path(self) -> Path:
        """Where the hub's own client would put it, so that either finds what the other has downloaded."""
        return self.folder / "snapshots" / self.revision / self.name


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


def cache() -> Path:
    home = os.getenv("HF_HOME") or Path(os.getenv("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    folder = os.getenv("HF_HUB_CACHE") or os.getenv("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return Path(os.path.expandvars(folder)).expanduser().absolute()


def is_set(variable: str) -> bool:
    return os.getenv(variable, "").upper() in ("1", "ON", "YES", "TRUE")
