"""Draw the pictures in docs/images from the running demo: python scripts/screenshots.py"""

import asyncio
from functools import cache
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.color import Color
from rich.console import Console
from rich.style import Style
from textual.pilot import Pilot

from spkengine.demo import CLIPS, CONVERSATIONS, sample_engine
from spkengine.tui import Samples, SpkEngineApp, theme

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
SIZE = (100, 28)
SCENES = {
    "verify": ["j", "2"],
    "identify": ["f3", "1", "ctrl+g"],
    "conversation": ["f4", "1", "down", "right", "right"],
}

WIDTH, HEIGHT, MARGIN = 12, 24, 12
# Terminals draw blocks to fill the cell, whatever the font: (top, bottom, opacity).
BLOCKS = {
    "█": (0, 1, 1),
    "▀": (0, 0.5, 1),
    **{block: (1 - eighths / 8, 1, 1) for eighths, block in enumerate("▁▂▃▄▅▆▇", 1)},
    "░": (0, 1, 0.2),
    "▒": (0, 1, 0.4),
    "▓": (0, 1, 0.7),
}
BRAILLE = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@cache
def font(bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(
        f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSansMono{'-Bold' * bold}.ttf", 20
    )


def rgb(colour: Color | None, default: str) -> tuple[int, ...]:
    return tuple((Color.parse(default) if not colour or colour.is_default else colour).get_truecolor())


def draw_cell(pen: ImageDraw.ImageDraw, x: int, y: int, char: str, style: Style) -> None:
    ink, paper = rgb(style.color, theme.TEXT), rgb(style.bgcolor, theme.BACKGROUND)
    if style.reverse:
        ink, paper = paper, ink
    right = x + WIDTH * max(cell_len(char), 1) - 1
    pen.rectangle((x, y, right, y + HEIGHT - 1), paper)
    if char in BLOCKS:
        top, bottom, opacity = BLOCKS[char]
        pen.rectangle((x, y + top * HEIGHT, right, y + bottom * HEIGHT - 1), (*ink, int(255 * opacity)))
    elif 0 <= (dots := ord(char) - 0x2800) < 256:
        for column, row in (place for bit, place in enumerate(BRAILLE) if dots >> bit & 1):
            left, top = x + 1 + column * WIDTH // 2, y + 1 + row * HEIGHT // 4
            pen.rectangle((left, top, left + 3, top + 3), ink)
    else:
        pen.text((x, y), char, ink, font(bool(style.bold)))
    if style.underline:
        pen.line((x, y + HEIGHT - 2, right, y + HEIGHT - 2), ink)


def picture(app: SpkEngineApp) -> Image.Image:
    """The cells as a terminal shows them. Textual's own SVG needs a font from the web, and leaves gaps in blocks."""
    size = (app.size.width * WIDTH + 2 * MARGIN, app.size.height * HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, theme.BACKGROUND)
    pen = ImageDraw.Draw(image, "RGBA")
    update = app.screen._compositor.render_update(full=True, screen_stack=app._background_screens)
    for row, segments in enumerate(Console(width=app.size.width).render_lines(update)):
        x = MARGIN
        for text, style, control in segments:
            for char in "" if control else text:
                draw_cell(pen, x, MARGIN + row * HEIGHT, char, style or Style())
                x += WIDTH * cell_len(char)
    return image


async def press(pilot: Pilot[None], app: SpkEngineApp, keys: list[str]) -> None:
    for key in keys:
        await pilot.press(key)
        while app.jobs:
            await pilot.pause(0.02)
    await pilot.pause()


async def main() -> None:
    with sample_engine() as engine:
        app = SpkEngineApp(engine, Samples(CLIPS, CONVERSATIONS))
        async with app.run_test(size=SIZE) as pilot:
            for name, keys in SCENES.items():
                await press(pilot, app, keys)
                picture(app).quantize(256, Image.Quantize.MAXCOVERAGE).save(
                    IMAGES / f"{name}.png", optimize=True
                )


if __name__ == "__main__":
    asyncio.run(main())
