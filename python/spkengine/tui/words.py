"""Reasons, times and counts, as a person would write them."""

import re


def sentence(reason: str) -> str:
    """One of the engine's reasons, standing alone. It may begin with a name, which keeps its case."""
    known = re.match(r"(the|a|an|no|only|nobody|cannot|there|somebody|recording|this|several|more) ", reason)
    return (reason[0].upper() + reason[1:] if known else reason) + "." * (not reason.endswith((".", "?")))


def clock(seconds: float, *, tenths: bool = False) -> str:
    minutes, rest = divmod(round(seconds * 10), 600)
    whole = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{whole}:{rest // 10:02}" + (f".{rest % 10}" if tenths else "")


def count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def people(number: int) -> str:
    return count(number, "person", "people")
