"""Runs the watchdog of a cluster, and hears its reports."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from nbkit.backends import windows
from nbkit.backends.launchers.news import News
from nbkit.home import workspace_folder


class Launch:
    """A running watchdog. `connection` appears once the controller is up, and `error` once all is over."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.connection: dict[str, Any] | None = None
        self.error: str | None = None
        self.news = News()
        self.replaces_engines: bool = settings["is_local"]
        self.threads: int = settings["threads"]
        cluster, scratch = dict(settings["cluster"]), None
        if not {"profile", "profile_dir"} & set(cluster):
            # A job's engines write here from other hosts, where a folder in /tmp would be left behind.
            is_in_job = cluster["engines"] == "mpi" and "SLURM_JOB_ID" in os.environ
            parent = None if settings["is_local"] and not is_in_job else workspace_folder()
            scratch = cluster["profile_dir"] = tempfile.mkdtemp(prefix="nbkit-cluster-", dir=parent)
            cluster["cluster_file"] = ""  # Its last update would bring the folder back after its removal.
        # Engines must find this very nbkit, also when it is run from a checkout that is not installed.
        checkout = Path(__file__).parents[3]
        source = str(checkout) if (checkout / "pyproject.toml").exists() else ""
        python_path = os.pathsep.join(filter(None, [source, os.environ.get("PYTHONPATH")]))
        # PYTHONSAFEPATH keeps a user's own random.py from breaking ipyparallel's start.
        variables = {"IPP_ENABLE_CURVE": "1", "PYTHONSAFEPATH": "1", "PYTHONPATH": python_path}
        self._environment = dict(os.environ)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nbkit.backends.launchers.watchdog"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **variables},
            bufsize=0,
            start_new_session=True,
            creationflags=windows.OWN_CONSOLE,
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
        if self.connection is not None and not windows.IS_WINDOWS:  # There it would be a kill.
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
                self.news = News(*message.get("news", self.news))
                self.error = message.get("error")
            self._process.wait()
            log.seek(0)
            output = log.read()[-2000:].decode(errors="replace")
            self.error = self.error or f"The cluster was stopped. {output}".strip()
