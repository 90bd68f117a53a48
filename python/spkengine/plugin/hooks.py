"""The hooks by which a package offers plugins. They only register: no audio passes through pluggy."""

from collections.abc import Iterable

import pluggy

from spkengine.plugin.contracts import Backend, Feature, Vad

GROUP = "spkengine"
"""The entry-point group, whose entries name a module with any of the hooks below."""

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def spkengine_vads() -> Iterable[type[Vad]] | None:
    """The package's voice activity detectors."""


@hookspec
def spkengine_features() -> Iterable[type[Feature]] | None:
    """The package's features."""


@hookspec
def spkengine_backends() -> Iterable[type[Backend]] | None:
    """The package's backends."""
