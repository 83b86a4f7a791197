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


def _whole(clusters, launcher):
    if launcher not in clusters:
        clusters[launcher] = nk.Cluster(2, launcher=launcher)
    cluster = clusters[launcher].start()
    wait_until(lambda: len(cluster.engines()) == 2, seconds=90)
    return cluster


@pytest.fixture
def local_cluster(_clusters):
    return _whole(_clusters, "local")


@pytest.fixture
def mpi_cluster(_clusters):
    require_mpi()
    return _whole(_clusters, "mpi")


@pytest.fixture(params=["local", "mpi"])
def any_cluster(request):
    return request.getfixturevalue(f"{request.param}_cluster")


@pytest.fixture(params=["serial", "local", "mpi"])
def backend(request):
    """Each kind of ``cluster=``."""
    return "serial" if request.param == "serial" else request.getfixturevalue(f"{request.param}_cluster")
