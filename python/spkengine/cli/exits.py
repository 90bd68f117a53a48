"""The one way out of a command. 0 and 1 are given only by a command that ran to its end and chose them."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, TextIO

from spkengine.errors import SpkEngineError
from spkengine.names import printable

ERROR = 2
INTERRUPTED = 130
BROKEN_PIPE = 141

_settled: int | None = None


class _Ended(BaseException):
    """Takes a command's code, or what it raised, past Typer, which would turn some errors into 0 or 1."""

    def __init__(self, outcome: int | BaseException) -> None:
        self.outcome = outcome


def guarded(command: Callable[..., int | None]) -> Callable[..., None]:
    """For Typer to call. A command returns its code, or nothing for 0."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            code = command(**arguments) or 0
        except BaseException as error:
            raise _Ended(error) from None
        raise _Ended(code)

    return run


def code_of(app: Callable[[], object], arguments: list[str]) -> int:
    """Run the app, report any failure, and say what to exit with."""
    global _settled
    _settled = None
    outcome: int | BaseException = ERROR
    try:
        app()
    except _Ended as ended:
        outcome = ended.outcome
    except SystemExit as stop:  # No command ran: Typer has shown the help, or a mistake in the arguments.
        outcome = stop.code if isinstance(stop.code, int) and stop.code != 1 else ERROR
        if outcome == 0 and {"verify", "compare"} & set(arguments) and len(arguments) > 2:
            outcome = ERROR  # Or whoever claimed to be `--help` would be let in.
    except BaseException as error:
        outcome = error
    if _settled is not None:
        _on_ctrl_c(signal.SIG_IGN)
    code = outcome if isinstance(outcome, int) else _failed(outcome, "--json" in arguments)
    if (unwritten := flush(sys.stdout, sys.stderr)) and isinstance(outcome, int):
        code = _failed(unwritten, False)
    return code


def settle(code: int = 0) -> int:
    """The work is done, and only the telling is left: neither Ctrl-C nor a reader that goes changes the code."""
    global _settled
    _settled = code
    return code


@contextmanager
def committing(unfinished: str = "stopped before it was done") -> Iterator[None]:
    """For work that changes something. Ctrl-C stops it only where that is still true to say, and then it settles.

    A second Ctrl-C stops it anywhere.
    """
    from spkengine.jobs import Cancelled, cancellable

    stop = threading.Event()

    def interrupt(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt("stopped at once, so it may or may not have been done")
        stop.set()

    _on_ctrl_c(interrupt)
    try:
        with cancellable(stop):
            yield
    except Cancelled:
        raise KeyboardInterrupt(unfinished) from None
    settle()


def _on_ctrl_c(handler: Callable[..., None] | signal.Handlers) -> None:
    """A job that was started with Ctrl-C ignored stays so."""
    if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, handler)


def _failed(error: BaseException, as_json: bool) -> int:
    if isinstance(error, KeyboardInterrupt | BrokenPipeError) and _settled is not None:
        return _settled
    if isinstance(error, BrokenPipeError):
        return BROKEN_PIPE
    with suppress(Exception):  # There may be nowhere left to say it.
        _report(error, as_json)
    return INTERRUPTED if isinstance(error, KeyboardInterrupt) else ERROR


def _report(error: BaseException, as_json: bool) -> None:
    if isinstance(error, SpkEngineError | OSError | KeyboardInterrupt):
        message = str(error)
    else:
        import traceback

        lines = "".join(traceback.format_exception(error)).split("\n")
        sys.stderr.write("\n".join(map(printable, lines)))
        message = f"the command was cut short by {error!r}"
    if message:
        from spkengine.cli.output import report_error

        message = message if _settled is None else f"the work was done, but its report failed: {message}"
        report_error(message)
        if as_json:
            print(json.dumps({"error": message.encode(errors="backslashreplace").decode()}))


def flush(*streams: TextIO | None) -> OSError | None:
    """What cannot be written is dropped, or Python would try again as it exits, and change the code."""
    failure = None
    for stream in filter(None, streams):
        try:
            stream.flush()
        except ValueError:  # It is closed.
            pass
        except OSError as error:
            failure = failure or error
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return failure
