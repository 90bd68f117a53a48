"""The backend `neural`, and the front end that speaker networks are trained on."""

from spkengine.plugin import Backend, Feature, hookimpl
from spkengine_neural.backend import KaldiFbank, Neural


@hookimpl
def spkengine_backends() -> list[type[Backend]]:
    return [Neural]


@hookimpl
def spkengine_features() -> list[type[Feature]]:
    return [KaldiFbank]
