"""The words for a decision, and its scores against the threshold."""

from rich.text import Text

from spkengine.results import Identification
from spkengine.tui import theme
from spkengine.tui.text import Lines, apart, bar, fit, hint, line, muted, placard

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


def ranking(result: Identification, width: int, most: int) -> Lines:
    """The candidates' scores as bars, cut by the threshold."""
    candidates = result.candidates[:most]
    if not candidates:
        return []
    scores = [0, result.threshold or 0, *(one.score for one in candidates)]
    low, high = min(scores), max(scores)
    names = min(max(line(one.name).cell_len for one in candidates), width // 3)
    cells = max(width - names - 11, 2)

    def place(score: float) -> float:
        return 0.04 + 0.92 * (score - low) / (high - low or 1)

    lines = []
    for rank, one in enumerate(candidates, 1):
        named = one.name == result.name
        track = bar(place(one.score), cells, theme.GOOD if named else theme.MUTED)
        if result.threshold is not None:
            mark = round(place(result.threshold) * cells)
            track = line(track[:mark], ("┃", "bold"), track[mark:])
        name = fit(line((one.name, "bold" if named else "")), names)
        lines.append(apart(line(muted(f"{rank} "), name, " ", track), line(f"{one.score:.2f}"), width))
    return lines


def trouble(message: str, width: int, height: int) -> Lines:
    """In the place of a decision: why there is none."""
    return placard([line(("! No decision", f"bold {theme.WARNING}")), Text(), line(message)], width, height)


def welcome(width: int, height: int) -> Lines:
    """In the place of a decision, while the store is empty."""
    first = hint("Press `F2` and enrol the first person: a name, and 20 seconds of their speech.")
    demo = muted("To try sample voices instead, run: spkengine demo")
    return placard([line(("Nobody is enrolled yet", "bold")), Text(), first, Text(), demo], width, height)
