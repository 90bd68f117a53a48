"""Large letters, five pixels high, drawn with half blocks."""

from itertools import zip_longest

from spkengine.tui.text import Lines, line

# Each glyph is its rows from the top.
_GLYPHS = {
    "A": ".#. #.# ### #.# #.#", "B": "##. #.# ##. #.# ##.", "C": ".## #.. #.. #.. .##",
    "D": "##. #.# #.# #.# ##.", "E": "### #.. ##. #.. ###", "F": "### #.. ##. #.. #..",
    "G": ".## #.. #.# #.# .##", "H": "#.# #.# ### #.# #.#", "I": "# # # # #",
    "J": "..# ..# ..# #.# ###", "K": "#.# #.# ##. #.# #.#", "L": "#.. #.. #.. #.. ###",
    "M": "#...# ##.## #.#.# #...# #...#", "N": "#..# ##.# #.## #..# #..#", "O": "### #.# #.# #.# ###",
    "P": "##. #.# ##. #.. #..", "Q": ".#. #.# #.# ##. .##", "R": "##. #.# ##. #.# #.#",
    "S": ".## #.. .#. ..# ##.", "T": "### .#. .#. .#. .#.", "U": "#.# #.# #.# #.# ###",
    "V": "#.# #.# #.# #.# .#.", "W": "#...# #...# #.#.# ##.## #...#", "X": "#.# #.# .#. #.# #.#",
    "Y": "#.# #.# .#. .#. .#.", "Z": "### ..# .#. #.. ###", "?": "##. ..# .#. ... .#.",
}  # fmt: skip
_HALVES = {"..": " ", "#.": "▀", ".#": "▄", "##": "█"}


def pixels(word: str, scale: int = 1) -> list[str]:
    """Rows of `#` and `.`; none if a letter has no glyph."""
    if not all(letter in _GLYPHS for letter in word):
        return []
    rows = (".".join(row) for row in zip(*(_GLYPHS[letter].split() for letter in word), strict=True))
    return ["".join(pixel * scale for pixel in row) for row in rows for _ in range(scale)]


def half_blocks(rows: list[str]) -> list[str]:
    """Two rows of pixels to a line."""
    pairs = zip_longest(rows[::2], rows[1::2], fillvalue="")
    return ["".join(_HALVES[a + b] for a, b in zip_longest(*pair, fillvalue=".")) for pair in pairs]


def headline(word: str, colour: str, width: int, height: int) -> Lines:
    """`word` as large as fits, or nothing."""
    for scale in (2, 1):
        lines = half_blocks([""] * (scale % 2) + pixels(word, scale))
        if len(lines) <= height and len(lines[0]) <= width:
            return [line((one, colour)) for one in lines]
    return []
