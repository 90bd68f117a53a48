import threading
from contextlib import ExitStack

import httpx
import pytest

from spkengine.server import Limits, Tokens, create_app
from spkengine.server.run import Server


class Served:
    """A real server on loopback, with a client for each kind of token."""

    def __init__(self, url, stack):
        self.url = url
        self.full, self.door, self.other_door, self.nobody = (
            stack.enter_context(
                httpx.Client(base_url=url, headers=headers, trust_env=False, verify=False, timeout=30)
            )
            for headers in [
                *({"Authorization": f"Bearer {token}"} for token in ("full", "door", "other")),
                {},
            ]
        )


@pytest.fixture
def serve(engine):
    with ExitStack() as stack:

        def start(processes=0, **limits):
            app = create_app(engine, Tokens("full", ["door", "other"]), Limits(**limits), processes=processes)
            server = Server(app, "127.0.0.1", 0)
            thread = threading.Thread(target=server.run, daemon=True)
            thread.start()
            stack.callback(thread.join, 30)
            stack.callback(server.stop)
            return Served(server.url, stack)

        yield start


@pytest.fixture
def served(serve):
    return serve()
