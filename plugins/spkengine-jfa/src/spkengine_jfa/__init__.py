"""Joint factor analysis, as the backend `jfa`."""

from spkengine.plugin import Backend, hookimpl
from spkengine_jfa.backend import Jfa


@hookimpl
def spkengine_backends() -> list[type[Backend]]:
    return [Jfa]
