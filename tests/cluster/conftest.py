import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def client():
    """A real scheduler with two worker processes, on loopback. A worker that dies is started again."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0}
    with (
        LocalCluster(dashboard_address="127.0.0.1:0", env={"SPKENGINE_THREADS": "1"}, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
