"""What a run can be told, and its defaults."""

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spkengine.builtin.compact import WEIGHTS
from spkengine.files import user_path

SIZES = {
    "cpu": {"steps": 300, "batch": 32, "bank": 4_096},
    "cuda": {"steps": 2_000, "batch": 128, "bank": 16_384},
}
FULL_RATE = 2.5e-3
TUNING_RATE = 1e-4
"""At the full rate, small batches of a few speakers make the network worse on all others."""


@dataclass(frozen=True)
class Settings:
    speakers: Path
    out: Path
    replace: bool
    noise: Path | None
    impulses: Path | None
    start: Path | None
    device: str
    steps: int
    batch: int
    bank: int
    seconds: float
    rate: float
    decay: float
    margin: float
    seed: int


def parse(arguments: Sequence[str] | None, has_gpu: bool) -> Settings:
    parser = _parser()
    given = parser.parse_args(arguments)
    if vars(given).pop("from_scratch"):
        given.start = None
    given.device = given.device or ("cuda" if has_gpu else "cpu")
    if given.device == "cuda" and not has_gpu:
        parser.error("torch finds no CUDA device: use --device cpu")
    for name, default in (SIZES[given.device] | {"rate": TUNING_RATE if given.start else FULL_RATE}).items():
        if getattr(given, name) is None:
            setattr(given, name, default)
    if given.batch % 16:
        parser.error("--batch must be a multiple of 16")
    return Settings(**vars(given))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m recipes.compact",
        description="Train the network of the backend compact, by default from its shipped weights.",
    )
    add = parser.add_argument
    add("speakers", type=_folder, help="a sub-folder of recordings for each speaker")
    add("out", type=user_path, help="the weights to write, for the option model_file")
    add("--replace", action="store_true", help="let them take the place of older weights")
    add("--noise", type=_folder, metavar="DIR", help="noises to mix in, beside babble and hiss")
    add("--impulses", type=_folder, metavar="DIR", help="impulse responses, beside made-up rooms")
    start = parser.add_mutually_exclusive_group().add_argument
    start("--start", type=user_path, default=WEIGHTS, metavar="FILE", help="other weights to go on from")
    start("--from-scratch", action="store_true", help="start from random weights")
    add("--device", choices=list(SIZES), help="cuda, if there is one")
    for name, least, meaning in (
        ("steps", 1, "how many batches to learn from"),
        ("batch", 16, "clips in a step, a multiple of 16"),
        ("bank", 64, "clips made beforehand, of 90 kB each"),
    ):
        defaults = f"({SIZES['cpu'][name]} on a CPU, {SIZES['cuda'][name]} on a GPU)"
        add(f"--{name}", type=_number(int, least), help=f"{meaning} {defaults}")
    # Places in a speaker's speech are drawn in float32, which counts exactly to 1,048 s.
    add("--seconds", type=_number(float, 1, 1000), default=300, help="the most speech of one speaker (300)")
    add(
        "--rate",
        type=_number(float, 0, 1),
        help=f"the peak learning rate ({TUNING_RATE}; from scratch {FULL_RATE})",
    )
    add("--decay", type=_number(float, 0), default=0.4, help="the weight decay (0.4)")
    add("--margin", type=_number(float, 0, 1), default=0.22, help="the softmax's margin (0.22)")
    add("--seed", type=_number(int, 0, 2**32 - 1), default=0, help="of every random choice (0)")
    return parser


def _folder(text: str) -> Path:
    if not (path := user_path(text)).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return path


def _number(kind: Callable[[str], float], least: float, most: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise argparse.ArgumentTypeError(f"it must be {bounds}")
        return value

    return number
