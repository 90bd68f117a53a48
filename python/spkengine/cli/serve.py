"""The command that serves a store over HTTP."""

import gc
import os
import signal
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from spkengine.cli import options as o
from spkengine.extras import needing

_SHORTEST_SAFE_TOKEN = 16
_MOST_PROCESSES = 8


def serve(
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    tls_cert: Annotated[Path | None, Option(help="A PEM certificate, to serve HTTPS.")] = None,
    tls_key: Annotated[Path | None, Option(help="Its key, unless that is in the same file.")] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="Let pages from here call it, such as https://example.org. Repeat it."),
    ] = None,
    false_accept_rate: o.Rate = None,
    max_megabytes: Annotated[float | None, Option(help="The largest upload (50).")] = None,
    max_seconds: Annotated[float | None, Option(help="The longest upload (600).")] = None,
    attempts: Annotated[
        int | None, Option(help="Failed claims by one token on one name before it must wait (5).")
    ] = None,
    processes: Annotated[
        int | None,
        Option(min=0, help="For short calls: one a core, up to 8. With 0, threads do them."),
    ] = None,
    heard: Annotated[
        Path | None,
        Option(
            help="Where to remember recordings, to refuse their copies, or :memory:.",
            show_default="STORE.heard",
        ),
    ] = None,
    access_log: Annotated[
        bool, Option("--access-log", help="Log each request, with the name in it.")
    ] = False,
    store: o.Store = None,
    config: o.ConfigFile = None,
) -> None:
    """Serve the store over HTTP. The token is SPKENGINE_TOKEN, or else is made and shown.

    Tokens in SPKENGINE_VERIFY_TOKEN, separated by commas, can only verify, and get no scores.
    """
    # Requests run side by side, and NumPy's own threads would only spin against them. It reads this on import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import logging
    import secrets

    from spkengine import kernels
    from spkengine.config import Config, validate

    with needing("server"):
        from spkengine.server import Limits, Tokens, create_app
        from spkengine.server.run import Server

    given = os.getenv("SPKENGINE_TOKEN", "").strip()
    token = given or secrets.token_urlsafe()
    verify_only = os.getenv("SPKENGINE_VERIFY_TOKEN", "").replace(",", " ").split()
    tokens = Tokens(token, verify_only)
    asked = {"max_megabytes": max_megabytes, "max_seconds": max_seconds, "attempts": attempts}
    limits = validate(Limits, {key: value for key, value in asked.items() if value is not None}, "limits")

    with o.open_to_recognise(
        store, Config.load(config, false_accept_rate=false_accept_rate), create=True
    ) as engine:
        # Only now, or a notice from opening the store would show twice.
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        engine.speech_meter()  # This loads the model, so that a fault in it stops the server now.
        app = create_app(
            engine,
            tokens,
            limits,
            processes=min(kernels.threads(), _MOST_PROCESSES) if processes is None else processes,
            origins=allow_origin or (),
            heard=heard,
        )
        server = Server(app, host, port, tls_cert=tls_cert, tls_key=tls_key, access_log=access_log)
        if server.exposed:
            logging.warning("tokens and voices will cross the network unencrypted: give --tls-cert")
        if min(map(len, [token, *verify_only])) < _SHORTEST_SAFE_TOKEN:
            logging.warning("a token of under %d characters could be guessed", _SHORTEST_SAFE_TOKEN)
        if not given:
            echo(f"Token: {token}")
        echo(f"Serving on {server.url} (the API is described at /docs). Ctrl-C stops.")
        gc.freeze()
        gc.set_threshold(700)  # Python's own: commands put collection off, which suits only short ones.
        # uvicorn finishes the requests in hand and then raises the signal again, which must not kill the process.
        signal.signal(signal.SIGTERM, lambda *_: server.stop())
        server.run()
