"""The calls over HTTP. Their docstrings are the OpenAPI document's descriptions."""

from spkengine.server.routes import labels, live, people, recognition, tokens, voiceprints

ROUTERS = [module.router for module in (recognition, labels, live, people, voiceprints, tokens)]
