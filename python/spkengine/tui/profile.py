"""A person's profile, as it is typed and as it is shown."""

from spkengine.engine import profiles
from spkengine.results import RECOMMENDED_SECONDS, Speaker
from spkengine.tui import theme
from spkengine.tui.text import Lines, bar, beside, fit, line, middle, muted
from spkengine.tui.words import count


def age_from(typed: str) -> int | None:
    typed = typed.strip()
    return profiles.checked_age(int(typed) if typed.isdecimal() and len(typed) < 9 else typed or None)


def card(face: Lines, person: Speaker | str, width: int) -> Lines:
    """Beside `face`, who they are and how much speech they have. A bare name is somebody not yet enrolled."""
    room = max(width - 2 * len(face) - 2, 1)
    if isinstance(person, str):
        name, seconds, facts, colour = person, 0.0, ["New"], theme.MUTED
    else:
        name, seconds = person.name, person.speech_seconds
        facts = [f"Age {person.age}"] * (person.age is not None) + [person.sex or ""] * bool(person.sex)
        facts += [f"since {person.enrolled_at.astimezone():%Y-%m-%d}"]
        colour = theme.GOOD if person.ready else theme.WARNING
    amount = (
        f"{seconds:,.1f} of {RECOMMENDED_SECONDS:.0f} s"
        if seconds < RECOMMENDED_SECONDS
        else f"{seconds:,.0f} s"
    )
    clips = "" if isinstance(person, str) else f" in {count(person.clips, 'clip')}"
    about = [
        line((name, f"bold {theme.colour_of(name)}")),
        muted(" · ".join(facts)),
        *[line()] * (len(face) > 4),
        bar(seconds / RECOMMENDED_SECONDS, min(room, 40), colour),
        line(f"{amount} of speech", muted(clips)),
    ]
    return beside(face, middle([fit(one, room) for one in about], len(face)))
