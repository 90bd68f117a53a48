"""Where a big job runs: on this machine, or on a Dask cluster, which needs the extra `cluster`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

from spkengine.extras import needing
from spkengine.jobs import Mapper, parallel

if TYPE_CHECKING:
    from distributed import Client

Cluster: TypeAlias = "Client | str"
"""A Dask client, or the address of a scheduler."""


@contextmanager
def workers(client: "Cluster | None") -> Iterator[Mapper]:
    """What maps work over `client`'s workers, or over threads where there is none."""
    if client is None:
        yield parallel
        return
    with needing("cluster"):
        from spkengine.cluster.remote import Remote, connected
    with connected(client) as connection:
        yield Remote(connection)
