"""A person's picture, or else their initials in their colour."""

import io
import re
import unicodedata
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from rich.cells import cell_len

from spkengine.tui import theme
from spkengine.tui.text import Lines, fit, line
from spkengine.tui.widgets import letters, picture

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_KEPT = 64
_INVERSE = str.maketrans("#.", ".#")


def initials(name: str | None) -> str:
    words = re.findall(r"[^\W_]+", name or "")
    firsts = [words[0][0], words[-1][0]] if len(words) > 1 else list("".join(words)[:2])
    plain = (unicodedata.normalize("NFD", first)[0] for first in firsts)
    return "".join(a if a.isascii() else b for a, b in zip(plain, firsts, strict=True)).upper()[:2] or "?"


def _glyphs(text: str, side: int) -> list[str]:
    """As much of `text` as fits in a square of pixels, as large as leaves a margin."""
    for word, scale in product((text, text[0]), (3, 2, 1)):
        glyphs = letters.pixels(word, scale)
        if glyphs and len(glyphs) <= side - 4 and len(glyphs[0]) <= side - 2 * scale:
            return glyphs
    return []


def monogram(name: str | None, colour: str, rows: int) -> Lines:
    """A tile with the initials cut out of it. Letters that have no large form are written on it."""
    text, side = initials(name), 2 * rows
    glyphs = _glyphs(text, side)
    glyph_width = len(glyphs[0]) if glyphs else cell_len(text)
    # The tile loses a pixel where that lets the letters sit in its very middle.
    width, height = side - glyph_width % 2, side - len(glyphs) % 2
    margin = ["." * width] * ((height - len(glyphs)) // 2)
    holes = [*margin, *(row.center(width, ".") for row in glyphs), *margin]
    tile = [row.translate(_INVERSE) for row in holes]
    tile[0] = tile[-1] = f".{tile[0][2:]}."
    lines = [line((one, colour)) for one in letters.half_blocks([""] * (side - height) + tile)]
    if not glyphs:
        lines[rows // 2] = line((text.center(len(text) + width - glyph_width), f"bold reverse {colour}"))
    return [fit(one, side) for one in lines]


def decoded(png: bytes | None) -> "Image | None":
    if png is None:
        return None
    from PIL import Image

    image = Image.open(io.BytesIO(png)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, theme.BACKGROUND), image).convert("RGB")


def portrait(image: "Image", rows: int, *, plain: bool) -> Lines:
    small = image.resize((2 * rows, 2 * rows))
    return (
        picture.shaded(np.asarray(small.convert("L")) / 255) if plain else picture.coloured(np.asarray(small))
    )


class Avatars:
    """Draws people. `fetch(name, keep)` gets a picture in the background, and initials stand in till then."""

    def __init__(
        self, fetch: "Callable[[str, Callable[[Image | None], object]], object]", *, plain: bool
    ) -> None:
        self._fetch, self._plain = fetch, plain
        self._images: dict[str, Image | None] = {}

    def forget(self) -> None:
        self._images = {}

    def draw(self, name: str | None, rows: int, colour: str | None = None) -> Lines:
        """`rows` lines of twice as many cells. `None` is somebody unknown."""
        rows = max(rows, 3)
        if name is not None and (image := self._image(name)):
            return portrait(image, rows, plain=self._plain)
        return monogram(name, colour or theme.colour_of(name), rows)

    def _image(self, name: str) -> "Image | None":
        if name not in self._images:
            if len(self._images) >= _MOST_KEPT:
                self.forget()
            self._images[name] = None
            self._fetch(name, partial(self._images.__setitem__, name))
        return self._images[name]
