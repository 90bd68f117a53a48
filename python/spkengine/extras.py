"""The parts that a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from spkengine.errors import ConfigError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Say what to install, if an import in this block fails."""
    try:
        yield
    except ImportError as error:
        remedy = f"run `pip install '.[{extra}]'` in your clone of spkengine"
        raise ConfigError(f"this needs the extra `{extra}`: {remedy} ({error})") from None
