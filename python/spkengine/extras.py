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
        raise ConfigError(
            f"this needs the extra `{extra}`: pip install 'spkengine[{extra}]' ({error})"
        ) from None
