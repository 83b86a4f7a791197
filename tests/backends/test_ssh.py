"""A real sshd on each of two test hosts, which share no files with each other or with the tests."""

import socket
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import nbkit as nk
from nbkit.backends.mapping import map_items
from nbkit.errors import ClusterError
from tests.backends.hosts import network, require, start_sshd
from tests.backends.remote import PATIENT, assert_searches_as_here, cluster_files
from tests.support import descendants, require_mpi, wait_until
from tests.tuning.support import Probe, numbers


class HangingOnBeta(Probe):
    def fit(self, X, y):
        while socket.gethostname() == "beta":
            time.sleep(1)
        return super().fit(X, y)


def start_search(cluster):
    grid = {"offset": [0.0, 1.0, 2.0, 3.0]}
    return nk.start_search(numbers(), "y", grid, learner=HangingOnBeta(), cv=2, cluster=cluster, resume=False)


@pytest.fixture(scope="module")
def _daemons(tmp_path_factory):
    require("sshd", "ssh", "ssh-keygen")
    with network(1, ["alpha", "beta"]) as (here, hosts):
        arguments = start_sshd(hosts, tmp_path_factory.mktemp("ssh"))
        options = {"ssh_args": arguments, "controller_ip": here, "engine_args": PATIENT}
        yield SimpleNamespace(here=here, hosts=hosts, arguments=arguments, options=options)


@pytest.fixture
def ssh(_daemons):
    """After each test, no process of a cluster is left here or on a host."""
    before = descendants()
    yield _daemons
    wait_until(lambda: all(each.name() == "sshd" for each in descendants() - before))


def test_two_hosts_give_the_table_that_this_process_does_also_if_one_is_cut_off(ssh, tmp_path):
    files = [host.files() for host in ssh.hosts]
    with nk.Cluster(launcher="ssh", engines={"alpha": 1, "root@beta:22": 1}, **ssh.options) as cluster:
        assert sorted(cluster.engines().host) == ["alpha", "beta"]
        assert map_items(Path.exists, [tmp_path, tmp_path], cluster) == [False, False]
        key = cluster.connection().launch.connection["curve_serverkey"]
        assert not any(key in line for host in ssh.hosts for line in host.commands())
        assert_searches_as_here(cluster)

        run = start_search(cluster)
        wait_until(lambda: run.progress.share and cluster.engines().set_index("host").activity.beta != "idle")
        ssh.hosts[1].run("ip link set eth0 down")
        try:
            with pytest.warns(nk.NbkitWarning):
                result = run.result()
            assert list(cluster.engines().host) == ["alpha"]
            # It cannot be told to stop, so it has to do so by itself.
            wait_until(lambda: not any("python" in line for line in ssh.hosts[1].commands()))
        finally:
            ssh.hosts[1].run("ip link set eth0 up")
    pd.testing.assert_frame_equal(result.to_frame(), start_search("serial").result().to_frame())
    [log] = cluster_files()
    notes = " ".join(result.notes)
    assert "SSH connection to root@beta:22 has failed" in notes
    assert str(log.absolute()) in notes
    assert [host.files() for host in ssh.hosts] == files


def test_each_host_that_cannot_run_engines_is_named_with_its_cause(ssh):
    engines = {
        "stranger@alpha": 1,
        "beta": {"remote_python": "~/no such/python"},
        "alpha": {"engine_cmd": ["false"]},
    }
    with pytest.raises(ClusterError) as raised:
        map_items(abs, [1], nk.Cluster(launcher="ssh", engines=engines, **ssh.options))
    message = str(raised.value)
    assert "SSH connection to stranger@alpha has failed (stranger@" in message
    assert "Permission denied" in message
    assert "Python did not run on beta" in message
    assert "/root/no such/python" in message
    assert "The engines on alpha have exited" in message


def test_mpi_spans_the_two_hosts(ssh):
    require_mpi()

    def rank():
        import os

        from mpi4py import MPI

        return MPI.COMM_WORLD.allgather(socket.gethostname()), os.environ["OMP_NUM_THREADS"]

    rank.__module__ = "__main__"
    agent = " ".join(["ssh", *ssh.arguments])
    subnet = f"{ssh.here.rpartition('.')[0]}.16/28"
    arguments = ["--host", ",".join(host.address for host in ssh.hosts), "--mca", "plm_rsh_agent", agent]
    arguments += ["--mca", "plm_rsh_no_tree_spawn", "1", "--mca", "oob_tcp_if_include", subnet]
    with nk.Cluster(2, launcher="mpi", mpi_args=arguments, controller_ip=ssh.here) as cluster:
        cluster.client[:].execute("import socket", block=True)
        assert cluster.client[:].apply_sync(rank) == [(["alpha", "beta"], "1")] * 2
        assert_searches_as_here(cluster)
    assert cluster_files() == []
