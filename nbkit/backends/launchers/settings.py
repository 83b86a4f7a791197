"""Turns a launcher's name and options into ipyparallel's settings."""

import os
import shutil
import sysconfig
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any

from nbkit.backends.resources import usable_cores
from nbkit.errors import ClusterError, MissingPackageError, unknown

_CONTROLLER_ARGUMENTS = [
    "--nodb",  # The task database would keep every payload.
    "--ping=100",  # An engine counts as up only after a heartbeat...
    "--HeartMonitor.max_heartmonitor_misses=300",  # ...but as dead only after 30 s without one.
    "--IPController.broadcast_scheduler_depth=0",
]
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


def launch_settings(n: int, launcher: str, options: dict[str, Any]) -> dict[str, Any]:
    """Check a launcher and its options, and build the watchdog's settings. Nothing is started."""
    launchers = {entry.name: entry for entry in entry_points(group="ipyparallel.engine_launchers")}
    if launcher not in launchers:
        raise unknown("launcher", launcher, sorted(launchers))
    is_local = launcher in ("local", "mpi")
    cluster: dict[str, Any] = {"engines": launcher, "send_engines_connection_env": not is_local}
    own: dict[str, Any] = {}
    if options:
        from ipyparallel import Cluster

        own_names = launchers[launcher].load().class_trait_names(config=True)
        cluster_names = [*Cluster.class_trait_names(config=True), "profile", "profile_dir", "cluster_id"]
        for name, value in options.items():
            if name not in own_names and name not in cluster_names:
                raise unknown(f"option of the {launcher} launcher", name, sorted(own_names + cluster_names))
            (own if name in own_names else cluster)[name] = value
    if launcher == "mpi":
        own["mpi_cmd"] = _mpi_command(own.get("mpi_cmd", ["mpiexec"]))
        # Ranks on other hosts may not see the connection file.
        cluster["send_engines_connection_env"] = "controller_ip" in cluster
    if is_local:
        own["engine_args"] = ["--IPEngine.wait_for_url_file=120", "--timeout=60", *own.get("engine_args", [])]
    own["environment"] = {**dict.fromkeys(_THREAD_LIMITS, "1"), **own.get("environment", {})}
    cluster["controller_args"] = _CONTROLLER_ARGUMENTS + cluster.get("controller_args", [])
    return {
        "n": n,
        # A set of its own for each local engine lets one be replaced alone.
        "engine_sets": [1] * n if launcher == "local" else [n],
        "is_local": is_local,
        "threads": max(usable_cores() // n, 1) if launcher == "local" else 1,
        "cluster": cluster,
        "config": {launchers[launcher].attr: own},
    }


def _mpi_command(command: list[str]) -> list[str]:
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    program = shutil.which(command[0], path=path)
    if program is None:
        raise ClusterError(
            f"The MPI launcher needs {command[0]}, which is not on PATH. Install an MPI, such as Debian's "
            "openmpi-bin or conda-forge's mpich, or load your site's MPI module."
        )
    if find_spec("mpi4py") is None:
        raise MissingPackageError("The MPI launcher needs mpi4py: pip install mpi4py")
    return [program, *command[1:]]
