"""What can go wrong with a cluster."""

from spkengine.errors import SpkEngineError


class ClusterError(SpkEngineError):
    """A cluster cannot be reached, was lost, or has workers that cannot do the job."""
