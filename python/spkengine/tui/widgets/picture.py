"""Pixels in a terminal: two to a cell in colour, or one shade to a cell without."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from rich.color import Color
from rich.style import Style
from rich.text import Span, Text

from spkengine.tui.text import Lines

_SHADES = " ░▒▓█"


@lru_cache(maxsize=8_192)
def _style(*channels: int) -> Style:
    return Style(color=Color.from_rgb(*channels[:3]), bgcolor=Color.from_rgb(*channels[3:]))


def coloured(pixels: NDArray[np.uint8]) -> Lines:
    """From (2 * lines, cells, 3) of red, green and blue."""
    cells = np.concatenate([pixels[::2], pixels[1::2]], axis=2).tolist()
    return [
        Text("▀" * len(row), spans=[Span(x, x + 1, _style(*cell)) for x, cell in enumerate(row)])
        for row in cells
    ]


def shaded(levels: NDArray[np.floating]) -> Lines:
    """From (2 * lines, cells) of brightness, from 0 to 1."""
    steps = np.clip((levels[::2] + levels[1::2]) / 2 * len(_SHADES), 0, len(_SHADES) - 1).astype(int)
    return [Text("".join(_SHADES[step] for step in row)) for row in steps.tolist()]
