"""An engine on another host: its own network namespace, and no sight of the workspace or the working folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import nbkit as nk
from nbkit.backends.mapping import map_items
from tests.tuning.support import SUBSAMPLED_GRID, classes

# The range that RFC 2544 sets aside for tests. Both ends exist only inside this machine.
HERE, THERE = (f"198.18.{os.getpid() % 250}.{host}" for host in (1, 2))


@pytest.fixture
def second_host():
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("needs root and iproute2 to make a network namespace")
    name = f"nk{os.getpid()}"
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        for command in (
            f"link add {name}a type veth peer name {name}b netns {name}",
            f"address add {HERE}/30 dev {name}a",
            f"link set {name}a up",
            f"-n {name} address add {THERE}/30 dev {name}b",
            f"-n {name} link set {name}b up",
            f"-n {name} link set lo up",
        ):
            subprocess.run(["ip", *command.split()], check=True)
        yield name
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


def test_a_search_runs_on_an_engine_that_shares_no_files(second_host, tmp_path):
    expected = nk.search(classes(), "y", SUBSAMPLED_GRID, cv=3, cluster="serial").to_frame()
    hide = 'mount -t tmpfs none "$0" && cd / && exec "$@"'
    engine = ["ip", "netns", "exec", second_host, "sh", "-c", hide, str(tmp_path), sys.executable]
    options = {"controller_ip": HERE, "controller_location": HERE, "send_engines_connection_env": True}
    with nk.Cluster(1, engine_cmd=[*engine, "-m", "ipyparallel.engine"], **options) as cluster:
        [seen] = map_items(
            lambda folder: (list(folder.iterdir()), Path("/proc/self/ns/net").readlink()), [tmp_path], cluster
        )
        result = nk.search(classes(), "y", SUBSAMPLED_GRID, cv=3, cluster=cluster, resume=False)
    assert (tmp_path / ".nbkit").is_dir()
    assert seen[0] == []
    assert seen[1] != Path("/proc/self/ns/net").readlink()
    pd.testing.assert_frame_equal(result.to_frame(), expected, check_exact=True)
