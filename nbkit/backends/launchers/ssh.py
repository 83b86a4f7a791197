"""Engines on hosts that SSH reaches. Each host has one connection, and its engines end with it."""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ipyparallel.cluster.launcher import EngineLauncher
from traitlets import List

from nbkit.backends.launchers import ssh_host
from nbkit.backends.launchers.news import EXITED, Log, News, log_path, summary_of
from nbkit.backends.probe import HOST_VARIABLE
from nbkit.errors import ClusterError, InputError, counted, require_whole, unknown

_HOST = re.compile(r"(?P<login>(?:\w[^\s]*@)?(?P<name>\w[\w.-]*))(?::(?P<port>\d+))?")
_PER_HOST = ("ssh_cmd", "ssh_args", "remote_python", "remote_profile_dir", "engine_cmd", "engine_args")
# These come after the user's own, since ssh keeps the first value that it is given. Nobody could see a prompt.
_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=4", "ServerAliveCountMax=3")
_SILENT_SECONDS = 20
_READ_PROGRAM = "-I -c 'import json; exec(json.loads(input()))'"


def plan_hosts(n: int | None, options: dict[str, Any]) -> list[dict[str, Any]]:
    """Check the options, and give each host that gets engines its number, its commands and its variables."""
    given = options.get("engines")
    if not given or not isinstance(given, Mapping | list | tuple):
        raise InputError(
            'The SSH launcher needs engines=, with the engines for each host: {"host1": 8, "me@host2:2222": 4}.'
        )
    if not isinstance(given, Mapping):
        names, total = list(dict.fromkeys(given)), n or len(set(given))
        given = {name: len(range(at, total, len(names))) for at, name in enumerate(names)}
    hosts = [_plan_host(str(name), own, options) for name, own in given.items()]
    total = sum(host["n"] for host in hosts)
    if (left := n or max(total, 1)) > total:
        raise InputError(f"engines= has room for {counted(total, 'engine')}, not for {left:,}.")
    for host in hosts:
        host["n"] = min(host["n"], left)
        left -= host["n"]
    return [host for host in hosts if host["n"]]


def _plan_host(label: str, own: Any, shared: dict[str, Any]) -> dict[str, Any]:
    if not (parts := _HOST.fullmatch(label)):
        raise InputError(f"{label!r} is not a host. Write host, user@host or user@host:port.")
    own = own if isinstance(own, Mapping) else {"n": own}
    for name in own:
        if name not in (valid := ("n", "environment", *_PER_HOST)):
            raise unknown(f"option of the host {label}", name, valid)
    options = {**shared, **own}
    ssh = list(options.get("ssh_cmd", ["ssh"]))
    if shutil.which(ssh[0]) is None:
        raise ClusterError(f"The SSH launcher needs {ssh[0]}, which is not on PATH.")
    ssh += ["-p", parts["port"]] if parts["port"] else []
    ssh += [*options.get("ssh_args", []), "-T", *(word for each in _SSH_OPTIONS for word in ("-o", each))]
    profile = {"IPP_PROFILE_DIR": options["remote_profile_dir"]} if options.get("remote_profile_dir") else {}
    # None stands for the Python that is found on the host.
    engine = options.get("engine_cmd", [None, "-m", "ipyparallel.engine"])
    return {
        "label": label,
        "name": parts["name"],
        "n": require_whole(f"The number of engines on {label}", own.get("n", 1), 0),
        "ssh": [*map(str, ssh), parts["login"], _remote_command(options.get("remote_python"))],
        "command": [*engine, *options.get("engine_args", [])],
        "environment": {**shared.get("environment", {}), **own.get("environment", {}), **profile},
    }


def _remote_command(python: object) -> str:
    if python:
        home = "~/" * str(python).startswith("~/")
        return f"{home}{shlex.quote(str(python).removeprefix(home))} {_READ_PROGRAM}"
    # This very Python where the host has it, as with a shared home. The login shell may be of any kind.
    choose = 'test -x "$0" && exec "$0" "$@"; exec python3 "$@"'
    return f"sh -c {shlex.quote(choose)} {shlex.quote(sys.executable)} {_READ_PROGRAM}"


class _Host:
    """The connection to one host."""

    def __init__(self, plan: dict[str, Any], variables: dict[str, str], log: Log) -> None:
        self.label, self.log = plan["label"], log
        self.is_lost = False
        log.create()
        with log.path.open("ab") as output:
            self.process = subprocess.Popen(
                plan["ssh"], stdin=subprocess.PIPE, stdout=output, stderr=output, bufsize=0
            )
        environment = {"PYTHONSAFEPATH": "1", **variables, **plan["environment"], HOST_VARIABLE: self.label}
        settings = {"environment": environment, "silent_seconds": _SILENT_SECONDS, "exited": EXITED}
        settings |= {"python": sys.executable, "python_path": os.environ["PYTHONPATH"]}
        # The cluster's key goes through the connection: a command line is there for all users to read.
        lines = [inspect.getsource(ssh_host), {"n": plan["n"], "command": plan["command"], **settings}]
        opening = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
        threading.Thread(target=self._talk, args=[opening], daemon=True).start()

    def fault(self) -> str | None:
        """What has gone wrong since the last call."""
        if any(line.startswith(EXITED) for line in self.log.new_lines()):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)  # The others may be about to follow.
            if self.process.poll() is None:
                return self.log.explain(f"An engine on {self.label} has exited.")
        if (status := self.process.poll()) is None:
            return None
        self.is_lost = True
        if status == 0:
            return self.log.explain(f"The engines on {self.label} have exited.")
        words = self.log.tail().rpartition("\n")[2].rstrip(".") or f"exit status {status}"
        if status == 255:
            return self.log.explain(f"The SSH connection to {self.label} has failed ({words}).")
        return self.log.explain(f"Python did not run on {self.label} ({words}). Name it with remote_python=.")

    def hang_up(self) -> None:
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()

    def _talk(self, opening: bytes) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):
            self.process.stdin.write(opening)
            while True:
                time.sleep(1)
                self.process.stdin.write(b"\n")


class SSHEngines(EngineLauncher):
    """Runs engines on the hosts of `plan_hosts`. Nothing is copied to a host, and nothing stays there."""

    hosts: Any = List(config=True)

    def find_args(self) -> list[str]:
        return ["ssh"]

    def start(self, n: int) -> None:
        self.n, self._faults = n, list[str]()
        variables = {name: value for name, value in self.get_env().items() if name != "IPP_PROFILE_DIR"}
        self._hosts: list[_Host] = []
        for plan in self.hosts:
            name = re.sub(r"[^\w.-]", "-", f"ssh-{self.cluster_id}-{plan['label']}")
            self._hosts.append(_Host(plan, variables, Log(log_path(name))))
        self.notify_start(None)

    def news(self) -> News:
        """How the hosts are doing. Once all are lost, raise with the causes."""
        self._faults += filter(None, (host.fault() for host in self._hosts if not host.is_lost))
        lost = [host.label for host in self._hosts if host.is_lost]
        if len(lost) == len(self._hosts):
            raise ClusterError(summary_of(self._faults))
        return News(None, self._faults[:], lost, [str(host.log.path) for host in self._hosts])

    def stop(self) -> None:
        for host in self._hosts:
            host.is_lost = True  # Its end is no fault.
            host.hang_up()
        deadline = time.monotonic() + 5
        for host in self._hosts:
            with suppress(subprocess.TimeoutExpired):
                host.process.wait(max(deadline - time.monotonic(), 0))
            host.process.kill()
            host.log.discard()
