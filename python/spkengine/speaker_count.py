"""How many people speak, as it is typed on a command line or in a URL."""

import re

from spkengine.errors import ArgumentError

PATTERN = r"^([0-9]{1,9})(?:-([0-9]{1,9}))?$"


def parse_speaker_count(text: str | None) -> int | tuple[int, int] | None:
    """What `label` takes as `speakers`, which checks its size."""
    if text is None:
        return None
    if not (found := re.match(PATTERN, text)):
        raise ArgumentError(f"speakers is a number such as 3, or a range such as 2-4, not {text!r}")
    return (int(found[1]), int(found[2])) if found[2] else int(found[1])
