"""Each trial with its score, as CSV for other tools to measure or plot."""

import csv
import io
import math
from collections.abc import Iterable
from typing import NamedTuple

from spkengine.evaluation.metrics import Trials
from spkengine.evaluation.protocols import Protocol
from spkengine.reports import csv_cell


class Scored(NamedTuple):
    """What one system made of a protocol. `pairs` names the enrolment and the probe of each trial."""

    pairs: Iterable[tuple[str, str]]
    trials: Trials
    calibrated: bool


def score_table(protocol: Protocol, systems: dict[str, Scored]) -> str:
    """A trial with too little speech has no score, and only a calibrated system has decisions."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["backend", "enrolled", "probe", "target", "session", "score", "accepted"])
    for label, (pairs, trials, calibrated) in systems.items():
        # A list's impostor trial may have been scored twice, for both kinds of session. It is written once.
        rows = {pair: row for row, pair in enumerate(pairs)}
        for pair in protocol.listed or rows:
            row = rows[pair]
            score, target = float(trials.scores[row]), bool(trials.target[row])
            has_session = protocol.knows_sessions and (target or not protocol.listed)
            writer.writerow(
                [
                    *map(csv_cell, (label, *pair)),
                    int(target),
                    ("cross" if trials.cross[row] else "same") if has_session else "",
                    f"{score:.6f}" if math.isfinite(score) else "",
                    int(trials.accepted[row]) if calibrated else "",
                ]
            )
    return text.getvalue()
