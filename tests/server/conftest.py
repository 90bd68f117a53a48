import threading
from contextlib import ExitStack

import httpx
import pytest

from spkengine.server import Limits, Tokens, create_app
from spkengine.server.run import Server


class Served:
    """A real server on loopback, with a client for each kind of token."""

    def __init__(self, app, stack):
        self._server, self._stack = Server(app, "127.0.0.1", 0), stack
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        stack.callback(self.stop)
        self.url = self._server.url
        self.full, self.door, self.other_door = map(self.client, ["full", "door", "other"])
        self.nobody = self.client(None)

    def stop(self):
        self._server.stop()
        self._thread.join(30)
        assert not self._thread.is_alive()

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(base_url=self.url, headers=headers, trust_env=False, verify=False, timeout=30)
        return self._stack.enter_context(client)


@pytest.fixture
def serve(engine):
    with ExitStack() as stack:

        def start(processes=0, origins=(), heard=None, engine=engine, **limits):
            tokens = Tokens("full", ["door", "other"])
            app = create_app(
                engine, tokens, Limits(**limits), processes=processes, origins=origins, heard=heard
            )
            return Served(app, stack)

        yield start


@pytest.fixture
def served(serve):
    return serve()
