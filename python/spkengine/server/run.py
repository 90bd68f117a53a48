"""Serving the application with uvicorn."""

import logging
import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from spkengine.errors import ConfigError
from spkengine.server.connections import Connection
from spkengine.server.streams import MESSAGE_BYTES

SHUTDOWN_SECONDS = 60


class Server:
    """It listens from the moment that it is made, so a client that is told `url` can connect at once."""

    def __init__(
        self,
        app: FastAPI,
        host: str,
        port: int,
        *,
        tls_cert: Path | None = None,
        tls_key: Path | None = None,
        access_log: bool = False,
    ) -> None:
        if tls_key and not tls_cert:
            raise ConfigError("a TLS key needs its certificate: give --tls-cert too")
        config = uvicorn.Config(
            app,
            http=Connection,
            ssl_certfile=tls_cert,
            ssl_keyfile=tls_key,
            log_config=None,
            log_level=logging.INFO if access_log else logging.WARNING,
            access_log=access_log,
            server_header=False,
            ws_max_size=MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # A pong waits behind the audio. It is silence that ends a dead stream.
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        try:
            config.load()
        except OSError as error:
            raise ConfigError(f"cannot use the TLS certificate {tls_cert} and its key: {error}") from None
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self._socket = socket.create_server(address, family=family, backlog=config.backlog)
        except (OSError, UnicodeError) as error:
            raise ConfigError(f"cannot listen on {host} port {port}: {error}") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._server = uvicorn.Server(config)

        bound, port = self._socket.getsockname()[:2]
        self.url = f"{'https' if tls_cert else 'http'}://{f'[{bound}]' if ':' in bound else bound}:{port}"
        self.exposed = not tls_cert and not ip_address(bound).is_loopback
        """Whether tokens and voices would cross a network unencrypted."""

    def run(self) -> None:
        """Serve until Ctrl-C, SIGTERM or `stop`, and finish the requests in hand."""
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
