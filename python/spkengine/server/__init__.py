"""The HTTP service: a thin layer over one engine. It needs the extra `server`."""

from spkengine.server.access import Tokens
from spkengine.server.app import create_app
from spkengine.server.service import Limits

__all__ = ["Limits", "Tokens", "create_app"]
