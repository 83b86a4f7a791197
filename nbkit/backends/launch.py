"""Turns a launcher's name and options into ipyparallel's settings, and runs the watchdog that applies them."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
from contextlib import suppress
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from nbkit.backends.resources import usable_cores
from nbkit.errors import ClusterError, MissingPackageError, unknown
from nbkit.home import workspace_folder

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


class Launch:
    """A running watchdog. `connection` appears once the controller is up, and `error` once all is over."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.connection: dict[str, Any] | None = None
        self.error: str | None = None
        self.replaces_engines: bool = settings["is_local"]
        self.threads: int = settings["threads"]
        cluster, scratch = dict(settings["cluster"]), None
        if not {"profile", "profile_dir"} & set(cluster):
            # Batch systems write their jobs' output here from other hosts, so it must not be in /tmp.
            parent = None if settings["is_local"] else workspace_folder()
            scratch = cluster["profile_dir"] = tempfile.mkdtemp(prefix="nbkit-cluster-", dir=parent)
            cluster["cluster_file"] = ""  # Its last update would bring the folder back after its removal.
        # Engines must find this very nbkit, also when it is run from a checkout that is not installed.
        checkout = Path(__file__).parents[2]
        source = str(checkout) if (checkout / "pyproject.toml").exists() else ""
        python_path = os.pathsep.join(filter(None, [source, os.environ.get("PYTHONPATH")]))
        # PYTHONSAFEPATH keeps a user's own random.py from breaking ipyparallel's start.
        variables = {"IPP_ENABLE_CURVE": "1", "PYTHONSAFEPATH": "1", "PYTHONPATH": python_path}
        self._environment = dict(os.environ)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nbkit.backends.watchdog"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **variables},
            bufsize=0,
            start_new_session=True,
        )
        self._tell(pickle.dumps({**settings, "cluster": cluster, "scratch": scratch, "owner": os.getpid()}))
        self._reader = threading.Thread(target=self._read, name="nbkit-launch", daemon=True)
        self._reader.start()

    def engine_came_up(self) -> None:
        """Let the watchdog know that engines can start, so that it replaces those that die."""
        self._tell(b".")

    def process_of(self, pid: int) -> psutil.Process | None:
        """An engine's process, if it is on this host and the watchdog would replace it."""
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if self.replaces_engines and self._process.pid in {each.pid for each in process.parents()}:
                return process
        return None

    def environment_changes(self) -> dict[str, str | None]:
        """The variables that this process has set or removed since the engines inherited its environment."""
        now = dict(os.environ)
        return {name: now.get(name) for name, _ in now.items() ^ self._environment.items()}

    def end(self) -> None:
        """End every process of the cluster, and wait until they are gone."""
        assert self._process.stdin
        self._process.stdin.close()
        if self.connection is not None:
            self._process.terminate()  # A forked child of this process may be holding the pipe open.
        self._reader.join(30)

    def _tell(self, message: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.write(message)

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines, self._log as log:
            for line in lines:
                message = json.loads(line)
                self.connection = message.get("connection", self.connection)
                self.error = message.get("error")
            self._process.wait()
            log.seek(0)
            output = log.read()[-2000:].decode(errors="replace")
            self.error = self.error or f"The cluster was stopped. {output}".strip()
