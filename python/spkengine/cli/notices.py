"""What a command says beside its result: warnings on standard error, which never change its outcome."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from spkengine.cli import exits, output

if TYPE_CHECKING:
    from spkengine import Engine

_log = logging.getLogger("spkengine")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "spkengine.server":  # `serve` keeps a log, with times.
            warn(record.getMessage())


def warn(message: str) -> None:
    try:
        output.warn(message, err=True)
    except OSError:
        exits.flush(sys.stderr)


def warn_of(warnings: Iterable[str]) -> None:
    for message in warnings:
        warn(message)


@contextmanager
def shown() -> Iterator[None]:
    """Warn of whatever the engine logs in this block."""
    _log.addHandler(handler := _Warnings(logging.WARNING))
    try:
        yield
    finally:
        _log.removeHandler(handler)


def mention_outdated(engine: "Engine") -> None:
    """Whoever names the backend has chosen it, and is left alone."""
    from spkengine.engine.upgrade import is_outdated

    if not engine.config.chooses_backend and is_outdated(engine.recipe):
        warn(engine.advice()[0])
