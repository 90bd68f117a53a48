"""What is said when speech is enrolled or refused, on Enrol and on Conversation alike."""

import re
from collections.abc import Callable

from spkengine.errors import SeveralVoicesError, WrongSpeakerError
from spkengine.results import RECOMMENDED_SECONDS, Enrollment
from spkengine.tui import theme
from spkengine.tui.pages.page import Page
from spkengine.tui.text import Lines, hint, line, warning
from spkengine.tui.widgets.menu import Item
from spkengine.tui.words import sentence

REMEDY = re.compile(r"[:.] [Nn]othing was enrolled\. .*")
"""How the engine ends a refusal that can be forced. It names flags and keywords, which the app does not have."""


def offer_force(page: Page, name: str, error: WrongSpeakerError, force: Callable[[], object]) -> str:
    """Ask whether to add it all the same, and return what to say meanwhile."""
    if isinstance(error, SeveralVoicesError):
        title, heard, anyway = "More than one voice?", "had more than one voice", "It is all one person"
        risk = f"If it is added, each of them could pass as {name}. Record {name} alone."
    else:
        title, heard, anyway = "Somebody else?", f"did not sound like {name}", "It is the same person"
        risk = (
            f"Added by mistake, it would let that person pass as {name}. "
            "But a very different microphone or line can make a true clip sound so."
        )
    cause = sentence(REMEDY.sub("", str(error)))
    page.confirm(title, [cause, risk], "Leave it out", Item(f"{anyway}: add it", force))
    return f"That {heard}, so nothing was added."


def outcome(result: Enrollment) -> Lines:
    added = f"✓ Added {result.added_seconds:.1f} s of speech to {result.name}."
    more = f"{max(RECOMMENDED_SECONDS - result.speech_seconds, 1):.0f} s more"
    if result.fraction == 1:
        advice = "That is enough. `F1` verifies them."
    else:
        advice = (
            f"It works now, and better with {more}." if result.ready else f"Too little so far: add {more}."
        )
    notes = [line((added, f"bold {theme.GOOD}"))] * bool(result.added_seconds)
    return [*notes, hint(advice), *(warning(sentence(one)) for one in result.warnings)]
