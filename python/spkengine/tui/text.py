"""Lines of styled text, measured in terminal cells. A user's text is never read as markup."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from spkengine import names
from spkengine.tui import theme

Lines = list[Text]

CONSOLE = Console(width=1_000)


def printable(text: object) -> str:
    return names.printable(str(text).replace("\n", " "))


def line(*parts: str | tuple[str, str] | Text) -> Text:
    """Text, or (text, style), side by side."""
    joined = Text(end="")
    for part in parts:
        if isinstance(part, Text):
            joined.append_text(part)
        else:
            text, style = (part, "") if isinstance(part, str) else part
            joined.append(printable(text), style)
    return joined


def muted(text: str) -> Text:
    return line((text, theme.MUTED))


def warning(text: str) -> Text:
    return line((f"! {text}", theme.WARNING))


def hint(text: str) -> Text:
    """The app's own words, with keys in backticks."""
    return line(*((part, theme.KEY * (index % 2)) for index, part in enumerate(text.split("`"))))


def paragraphs(texts: Iterable[str]) -> Lines:
    """With an empty line between each two."""
    return [one for text in texts for one in (Text(), line(text))][1:]


def fit(text: Text, width: int) -> Text:
    """Padded or cut to exactly `width`."""
    fitted = line(text)
    fitted.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return fitted


def apart(left: Text, right: Text, width: int) -> Text:
    """One at each end of `width`. It is `left` that gives way."""
    return line(fit(left, width - right.cell_len - 1), " ", right) if right else fit(left, width)


def wrap(text: Text, width: int) -> Lines:
    lines = list(text.wrap(CONSOLE, max(width, 2), overflow="fold"))
    for one in lines:
        one.rstrip()
    return lines


def centred(lines: Iterable[Text], width: int) -> Lines:
    return [line(" " * ((width - one.cell_len) // 2), one) for one in lines]


def as_block(lines: Lines, width: int) -> Lines:
    """Centred together, so that they stay flush left."""
    widest = max((one.cell_len for one in lines), default=0)
    return centred((fit(one, widest) for one in lines), width)


def middle(lines: Lines, height: int) -> Lines:
    return [Text()] * ((height - len(lines)) // 2) + lines


def placard(paragraphs: Iterable[Text], width: int, height: int) -> Lines:
    """A few words in the middle of an empty panel."""
    return middle(centred([one for text in paragraphs for one in wrap(text, min(width, 64))], width), height)


def beside(left: Sequence[Text], right: Sequence[Text], gap: int = 2) -> Lines:
    width = max((one.cell_len for one in left), default=0)
    return [line(fit(a, width), " " * gap, b) for a, b in zip_longest(left, right, fillvalue=Text())]


def bar(fraction: float, width: int, colour: str) -> Text:
    filled = round(min(max(fraction, 0), 1) * width)
    return line(("━" * filled, colour), ("┈" * (width - filled), theme.LINE))
