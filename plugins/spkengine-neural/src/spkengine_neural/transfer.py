"""One HTTP download, which gives up soon when nothing comes and never while something does.

The hub's own client does not serve: its timeouts are global to the process, and it retries for minutes.
"""

import socket
import ssl
import threading
from collections.abc import Generator
from queue import Empty, SimpleQueue
from typing import NamedTuple

import httpx2

from spkengine.plugin import parallel

PATIENCE = 5.0
"""Seconds in which something must come."""

_MOST_BYTES = 100_000_000  # Over three times either network. It ends an answer that would not.


class TransferError(Exception):
    """The cause, in a few words."""


class Piece(NamedTuple):
    content: bytes
    total: int | None
    """The size of the whole file, if the server gives it."""


_Events = SimpleQueue[Piece | httpx2.Response | Exception | None]


def pieces(url: str) -> Generator[Piece, None, None]:
    """The file as it comes. The first piece is empty: it says that the server has agreed."""
    events, stop = _Events(), threading.Event()
    try:
        client = httpx2.Client(
            headers={"Accept-Encoding": "identity"},
            timeout=PATIENCE,
            follow_redirects=True,
            max_redirects=5,
            event_hooks={"response": [events.put]},  # A redirect is a sign of life.
        )
    except Exception as error:
        raise TransferError(
            f"the settings of proxy or certificates cannot be used: {_cause(error)}"
        ) from error
    # A socket's timeout does not cover the look-up of a name, and starts again for each address. So the
    # waiting is timed from outside, and a thread that is stuck is left behind.
    threading.Thread(target=_receive, args=(client, url, events, stop), daemon=True).start()
    try:
        while event := _next(events):
            if isinstance(event, Exception):
                raise TransferError(_cause(event)) from event
            if isinstance(event, Piece):
                yield event
    finally:
        stop.set()


def _next(events: _Events) -> Piece | httpx2.Response | Exception | None:
    try:
        # With one item `parallel` stays on this thread, and stops a job that has been cancelled.
        (event,) = parallel(lambda queue: queue.get(timeout=PATIENCE), [events])
    except Empty:
        return TimeoutError()
    return event


def _receive(client: httpx2.Client, url: str, events: _Events, stop: threading.Event) -> None:
    try:
        with client, client.stream("GET", url) as response:
            if response.status_code != httpx2.codes.OK:
                raise TransferError(f"HTTP {response.status_code}")
            if response.headers.get("Content-Type", "").lower().startswith("text/html"):
                raise TransferError("a web page came in its place, perhaps a proxy's")
            total = int(response.headers.get("Content-Length", 0)) or None
            events.put(Piece(b"", total))
            for content in response.iter_raw():
                if stop.is_set():
                    return
                if max(total or 0, response.num_bytes_downloaded) > _MOST_BYTES:
                    raise TransferError("what came is too large")
                events.put(Piece(content, total))
        events.put(None)
    except Exception as error:
        events.put(error)


def _cause(error: BaseException) -> str:
    match error:
        case TransferError():
            return str(error)
        case TimeoutError() | httpx2.TimeoutException():
            return f"nothing came for {PATIENCE:g} s"
        case socket.gaierror():
            return "the name cannot be looked up"
        case ssl.SSLCertVerificationError():
            return "its certificate is not trusted"
        case ssl.SSLError():
            return "no secure connection can be made"
        case OSError(strerror=str(words)):
            return words.lower()
        case httpx2.RemoteProtocolError():
            return "the answer was cut off or garbled"
        case httpx2.ProxyError():
            return "the proxy refused"
        case httpx2.TooManyRedirects():
            return "too many redirects"
    # The text of any other may be long, or hold a proxy's password.
    inner = error.__cause__ or error.__context__
    return _cause(inner) if inner else type(error).__name__
