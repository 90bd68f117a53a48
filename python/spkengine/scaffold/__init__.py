"""A small working plugin package, for its author to start from."""

import re
from pathlib import Path
from string import Template
from typing import Literal

from spkengine.config import PRESETS
from spkengine.errors import ArgumentError
from spkengine.plugin.registry import KINDS, Kind, Registry

_TEMPLATES = Path(__file__).with_name("templates")
_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")


def new_plugin(name: str, start: Kind | Literal["embedding"], parent: Path) -> Path:
    """Write the package `spkengine-<name>` in `parent`, and return its folder. An `embedding` is a backend."""
    kind: Kind = "backend" if start == "embedding" else start
    name = name.removeprefix("spkengine-")
    if not _NAME.fullmatch(name) or len(name) > 60:
        raise ArgumentError(
            f"a plugin's name is like my-backend: small letters, digits and hyphens, not {name!r}"
        )
    if name in PRESETS or any(
        (entry.kind, entry.plugin.name) == (kind, name) for entry in Registry().entries()
    ):
        raise ArgumentError(f"there is already a {kind} named {name!r}: choose another name")
    words = re.split("[-_]", name)
    module, folder = "_".join(["spkengine", *words]), parent / f"spkengine-{name}"
    values = {
        "name": name,
        "kind": kind,
        "module": module,
        "Class": "".join(word.title() for word in words) + KINDS[kind].__name__,
        "choice": f"--{kind} {name}" if kind == "backend" else f"--backend gmm --{kind} {name}",
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}/__init__.py": f"{start}.py",
        f"tests/test_{module}.py": "test.py",
    }
    try:
        folder.mkdir(parents=True)
        for path, template in files.items():
            text = Template((_TEMPLATES / f"{template}.template").read_text("utf-8")).substitute(values)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, "utf-8")
    except OSError as error:
        raise ArgumentError(f"cannot write {folder}: {error.strerror}") from None
    return folder
