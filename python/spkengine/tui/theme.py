"""The app's colours. Nothing is said by colour alone."""

import zlib
from collections.abc import Iterable

from textual.theme import Theme

BACKGROUND = "#14161f"
RAISED = "#272c3f"
LINE = "#3d4461"
MUTED = "#8c94b3"
TEXT = "#dde1f0"
ACCENT = "#7aa7ff"
GOOD = "#5fd89b"
BAD = "#ff7085"
WARNING = "#f2c261"
KEY = f"bold {ACCENT}"

PEOPLE = ("#5ccfe6", "#ffa066", "#c49bff", "#a9d96c", "#ff8fc7", "#8fa8ff", "#e8d277", "#5fd7bd")

THEME = Theme(
    name="spkengine",
    primary=ACCENT,
    accent=ACCENT,
    success=GOOD,
    error=BAD,
    warning=WARNING,
    foreground=TEXT,
    background=BACKGROUND,
    surface=BACKGROUND,
    panel=RAISED,
    variables={"border-blurred": LINE, "text-muted": MUTED},
)
NO_COLOR_THEME = "ansi-dark"
"""Textual's theme that leaves the terminal's own colours be."""


def colour_of(name: str | None) -> str:
    """The same for a person on every screen and every day."""
    return MUTED if name is None else PEOPLE[zlib.crc32(name.encode(errors="replace")) % len(PEOPLE)]


def distinct_colours(names: Iterable[str]) -> dict[str, str]:
    """Each person's own colour, or a free one where somebody earlier has that."""
    colours: dict[str, str] = {}
    for name in dict.fromkeys(names):
        free = [one for one in (colour_of(name), *PEOPLE) if one not in colours.values()]
        colours[name] = free[0] if free else colour_of(name)
    return colours
