"""A decision in large letters, and its score against the threshold."""

from rich.text import Text

from spkengine.tui import theme
from spkengine.tui.text import Lines, apart, fit, line, muted, placard

VERDICTS = {
    "accept": ("ACCEPTED", "✓", theme.GOOD),
    "reject": ("REJECTED", "✗", theme.BAD),
    "identified": ("IDENTIFIED", "✓", theme.GOOD),
    "unknown": ("UNKNOWN", "✗", theme.BAD),
    "inconclusive": ("INCONCLUSIVE", "?", theme.WARNING),
}
"""Each decision's word, sign and colour."""


def _over(label: Text, mark: int, width: int) -> Text:
    return line(" " * max(min(mark - label.cell_len // 2, width - label.cell_len), 0), label)


def gauge(score: float, threshold: float, colour: str, width: int) -> Lines:
    """The threshold is always in the middle, and the score on its true side however near it is."""
    centre = (width - 1) // 2
    reach = max(2.5 * abs(threshold), 1.15 * abs(score - threshold), 1e-9)
    distance = max(round(abs(score - threshold) / reach * centre), 1)
    mark = centre + (distance if score >= threshold else -distance)
    cells = [("─", theme.LINE)] * width
    for x in range(min(mark, centre), max(mark, centre)):
        cells[x] = ("━", colour)
    cells[centre], cells[min(mark, width - 1)] = ("┃", "bold"), ("●", f"bold {colour}")
    limit = _over(line(f"threshold {threshold:.2f}"), centre - 9, width - 18)
    return [
        fit(_over(line((f"score {score:.2f}", f"bold {colour}")), mark, width), width),
        line(*cells),
        apart(line(muted("◂ unlike "), limit), muted("alike ▸"), width),
    ]


def trouble(message: str, width: int, height: int) -> Lines:
    """In the place of a decision: why there is none."""
    return placard([line(("! No decision", f"bold {theme.WARNING}")), Text(), line(message)], width, height)


def welcome(width: int, height: int) -> Lines:
    """In the place of a decision, while the store is empty."""
    first = line(
        "Press ", ("F2", theme.KEY), " and enrol the first person: a name, and 20 seconds of their speech."
    )
    demo = muted("To try sample voices instead, run: spkengine demo")
    return placard([line(("Nobody is enrolled yet", "bold")), Text(), first, Text(), demo], width, height)
