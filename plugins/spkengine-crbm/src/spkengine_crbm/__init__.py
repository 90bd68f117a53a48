"""Continuous restricted Boltzmann machines, as the backend `crbm`."""

from spkengine.plugin import Backend, hookimpl
from spkengine_crbm.backend import Crbm


@hookimpl
def spkengine_backends() -> list[type[Backend]]:
    return [Crbm]
