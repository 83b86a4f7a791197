"""Real engines, shared by the tests that do them no lasting harm."""

import pytest

import nbkit as nk
from tests.support import require_mpi, wait_until


@pytest.fixture(scope="session")
def _clusters():
    clusters = {}
    yield clusters
    for cluster in clusters.values():
        cluster.stop()


def _lend(clusters, launcher):
    if launcher not in clusters:
        clusters[launcher] = nk.Cluster(2, launcher=launcher)
    cluster = clusters[launcher].start()
    yield cluster
    # The next test must meet neither a dead engine nor the start of its replacement.
    wait_until(lambda: _answering(cluster) == 2, seconds=90)


def _answering(cluster):
    connection = cluster.connection()
    return sum(connection.call(engine, int).exception(60) is None for engine in connection.engines)


@pytest.fixture
def local_cluster(_clusters):
    yield from _lend(_clusters, "local")


@pytest.fixture
def mpi_cluster(_clusters):
    require_mpi()
    yield from _lend(_clusters, "mpi")


@pytest.fixture(params=["local", "mpi"])
def any_cluster(request):
    return request.getfixturevalue(f"{request.param}_cluster")


@pytest.fixture(params=["serial", "local", "mpi"])
def backend(request):
    """Each kind of ``cluster=``."""
    return "serial" if request.param == "serial" else request.getfixturevalue(f"{request.param}_cluster")
