import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import nbkit as nk
from nbkit.backends import sessions
from nbkit.backends.mapping import map_items
from nbkit.backends.protocol import Joined
from nbkit.errors import ClusterError
from tests.support import alive, controller_of, descendants, require_mpi, wait_until


def test_engines_are_listed_with_their_host_and_process(any_cluster):
    engines = any_cluster.engines()
    assert set(engines.host) == {socket.gethostname()}
    assert (
        dict(zip(engines.id, engines.pid, strict=True))
        == any_cluster.client[:].apply_async(os.getpid).get_dict()
    )
    assert str(engines.pid[0]) in any_cluster._repr_html_().replace(",", "")


def test_mpi_engines_are_the_ranks_of_one_world(mpi_cluster):
    def rank_and_size():
        from mpi4py import MPI

        return MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size

    rank_and_size.__module__ = "__main__"
    assert sorted(mpi_cluster.client[:].apply_sync(rank_and_size)) == [(0, 2), (1, 2)]


def test_a_local_cluster_is_encrypted_and_listens_on_loopback_only(local_cluster):
    processes = descendants(controller_of(local_cluster).ppid())
    own = [each for each in psutil.net_connections() if each.pid in {process.pid for process in processes}]
    listening = {each.laddr.ip for each in own if each.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}
    assert local_cluster.client.curve_serverkey


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"launcher": "slrum"}, "Did you mean 'slurm'"),
        ({"n": 0}, "1 or more"),
        ({"n": 100_000}, "too many"),
        ({"launcher": "slurm", "timelimt": "1:00"}, "Did you mean 'timelimit'"),
        ({"launcher": "mpi", "mpi_cmd": ["no-such-mpiexec"]}, "needs no-such-mpiexec"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(arguments, message):
    before = descendants()
    with pytest.raises(nk.NbkitError, match=message):
        nk.Cluster(**arguments).start()
    assert descendants() <= before


def test_engines_that_cannot_start_give_their_last_words_and_leave_nothing():
    before = descendants()
    with pytest.raises(ClusterError, match="(?s)exited as they started.*no licence"):
        nk.Cluster(1, engine_cmd=[sys.executable, "-c", "raise SystemExit('no licence')"]).start()
    assert descendants() <= before


def test_stopping_a_cluster_that_is_still_starting_leaves_nothing():
    before, cluster = descendants(), nk.Cluster(1)
    cluster.connection()
    started = wait_until(lambda: len(new := descendants() - before) > 2 and new)
    cluster.stop()
    assert alive(started) == []
    assert descendants() <= before


def test_engines_with_other_libraries_are_named(tmp_path):
    (tmp_path / "nbkit.py").write_text("raise ImportError")
    (tmp_path / "xgboost.py").write_text("__version__ = '0.90'")
    with pytest.raises(ClusterError, match=r"Engine 0 on .* has no nbkit, xgboost 0\.90 \(here: 3"):
        nk.Cluster(1, environment={"PYTHONPATH": str(tmp_path)}).start()


def test_a_joined_cluster_is_never_stopped(local_cluster):
    Path("client.json").write_text(json.dumps(local_cluster.connection().launch.connection))
    with nk.Cluster.connect("client.json") as joined:
        assert map_items(abs, [-1], joined) == [1]
    assert map_items(abs, [-2], local_cluster.client) == [2]
    assert len(local_cluster.engines()) == 2
    with pytest.raises(ClusterError, match="connect again"):
        map_items(abs, [-1], joined)


def test_a_dead_controller_is_an_error_for_its_owner_and_for_a_guest():
    before = descendants()
    with nk.Cluster(1) as owner, nk.Cluster.connect(owner.connection().launch.connection) as guest:
        hub = controller_of(owner).pid
        with pytest.raises(ClusterError, match="controller"):
            map_items(lambda _: (os.kill(hub, signal.SIGKILL), time.sleep(60)), [0], guest)
        assert not owner.is_running
    assert descendants() <= before


@pytest.mark.parametrize("launcher", ["local", "mpi"])
def test_a_killed_kernel_leaves_no_process(launcher):
    if launcher == "mpi":
        require_mpi()
    code = f"import nbkit as nk; c = nk.Cluster(2, launcher={launcher!r}).start(); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as kernel:
        kernel.stdout.readline()
        processes = descendants(kernel.pid)
        kernel.kill()
    assert len(processes) > 6
    wait_until(lambda: not alive(processes), seconds=15)


@pytest.mark.skipif(sessions.usable_cores() == 1, reason="needs two cores")
def test_shared_engines_start_for_large_work_only_and_are_reused():
    nk.stop_shared_engines()
    before = descendants()
    with closing(sessions.open_session(None, {"small": abs}, seconds=0.1)) as session:
        assert [event.engine.pid for event in session.poll(1) if isinstance(event, Joined)] == [os.getpid()]
    assert descendants() <= before
    first = map_items(lambda _: os.getppid(), [0])
    assert map_items(lambda _: os.getppid(), [0]) == first != [os.getppid()]
    nk.stop_shared_engines()
    assert descendants() <= before
