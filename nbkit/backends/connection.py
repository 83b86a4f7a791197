"""The connection to a controller: which engines are up and fit for work, and whether it still answers."""

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import psutil

from nbkit.backends import windows
from nbkit.backends.launchers.launch import Launch
from nbkit.backends.launchers.news import News
from nbkit.backends.probe import probe_call, version_mismatch
from nbkit.backends.protocol import Engine
from nbkit.compat.ipyparallel import ping
from nbkit.errors import ClusterError

_TICK_SECONDS = 0.05
_PING_SECONDS, _SILENT_SECONDS = 1, 10
_FROZEN_SECONDS = 3
# An engine that is fitting puts SIGTERM off, and so holds the nodes of a cancelled job until it is killed.
_END_ON_SIGTERM = "import signal; signal.signal(signal.SIGTERM, signal.SIG_DFL)"


class Connection:
    """Watches a cluster from a thread, and lets any thread send calls to its engines.

    Give it a `launch` that is under way, or a connected `client`.
    """

    def __init__(self, launch: Launch | None = None, client: Any = None, owns_client: bool = True) -> None:
        self.launch = launch
        self.client = client
        self.engines: dict[int, Engine] = {}
        self.rejections: dict[int, str] = {}  # Why each unusable engine is so, by id.
        self.activities: dict[Engine, str] = {}
        self.fates: WeakKeyDictionary[Engine, str] = WeakKeyDictionary()  # Such as "died" or "froze".
        self.error: str | None = None
        self._processes: WeakKeyDictionary[Engine, psutil.Process] = WeakKeyDictionary()
        self._frozen_seconds: dict[Engine, float] = {}
        self._ssh_hosts: dict[int, str | None] = {}
        self._owns_client = owns_client
        self._probes: dict[int, Future[Any]] = {}
        self._silent_seconds = 0.0
        self._ping: Future[Any] | None = None
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="nbkit-connection", daemon=True)
        self._watcher.start()

    def check(self) -> None:
        """Raise if the cluster is gone."""
        if self.error:
            raise ClusterError(self.error)

    @property
    def is_probing(self) -> bool:
        """Whether some engine has registered and has yet to answer the version probe."""
        return bool(self._probes)

    @property
    def news(self) -> News:
        """What the launcher has last said of engines on other hosts."""
        return self.launch.news if self.launch else News()

    @property
    def waiting(self) -> str | None:
        """Why no engine is up yet, if the launcher knows."""
        return None if self.engines or self.error else self.news.waiting

    @property
    def replaces_engines(self) -> bool:
        """Whether an engine that dies gets a successor."""
        return self.launch is not None and self.launch.replaces_engines

    def call(self, engine_id: int, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        """Run a function on an engine. The future fails if the engine dies."""
        with self._lock:
            try:
                future = self.client[engine_id].apply_async(function, *arguments)
            except Exception as error:  # The engine has just gone.
                future = Future()
                future.set_exception(error)
            if self._owns_client:
                self.client.history.clear()
            return future

    def interrupt(self, engine: Engine) -> None:
        """Raise KeyboardInterrupt in the call that an engine is running, if it is still there."""
        with self._lock, suppress(Exception):
            if self.engines.get(engine.id) is not engine:
                return
            if not (engine.host == socket.gethostname() and windows.interrupt(engine.pid)):
                self.client.send_signal("SIGINT", targets=engine.id, block=False)

    def kill(self, engine: Engine) -> None:
        """End an engine that will be replaced, and forget it."""
        with self._lock, suppress(Exception):
            if process := self._processes.get(engine):
                process.kill()
            else:
                self.client.send_signal("SIGKILL", targets=engine.id, block=False)
        self.recheck(engine)

    def withdraw(self, engine: Engine, call: Any) -> None:
        """Have an engine skip a call that it has not started."""
        with self._lock, suppress(Exception):
            self.client.abort(call.msg_ids, targets=engine.id, block=False)

    def recheck(self, engine: Engine) -> None:
        """Forget an engine. If the controller still lists its id, it is probed again as a new one."""
        with self._lock:
            if self.engines.get(engine.id) is engine:
                self.engines = {key: other for key, other in self.engines.items() if other is not engine}

    def close(self) -> None:
        """Disconnect, and end the cluster if this process launched it."""
        self.error = self.error or "The cluster was stopped."
        self._closed.set()
        if self.launch:
            self.launch.end()
        self._watcher.join(15)
        with self._lock:
            self.engines = {}
            if self.client is not None and self._owns_client:
                self.client.close(linger=0)

    def _watch(self) -> None:
        try:
            self._connect()
            while not self._closed.is_set():
                self._check_controller()
                self._end_frozen_engines()
                self._update_roster()
                self._closed.wait(_TICK_SECONDS)
        except Exception as error:
            self.error = self.error or str(error)
            self.engines = {}

    def _connect(self) -> None:
        if self.launch is None:
            return
        from ipyparallel import Client

        while self.launch.connection is None:
            if self.launch.error:
                raise ClusterError(self.launch.error)
            time.sleep(_TICK_SECONDS)
        if not self._closed.is_set():
            self.client = Client(self.launch.connection, timeout=_SILENT_SECONDS)

    def _check_controller(self) -> None:
        if self.launch and self.launch.error:
            raise ClusterError(self.launch.error)
        # Counting ticks, not the clock, keeps a laptop's sleep from looking like a dead controller.
        self._silent_seconds += _TICK_SECONDS
        if self._silent_seconds > _PING_SECONDS and self._ping is None:
            with self._lock:
                self._ping = ping(self.client)
        elif self._ping is not None and self._ping.done():
            self._silent_seconds, self._ping = 0.0, None
        elif self._silent_seconds > _SILENT_SECONDS:
            raise ClusterError(f"The cluster's controller has not answered for {_SILENT_SECONDS} s.")

    def _end_frozen_engines(self) -> None:
        frozen = [each for each in self.engines.values() if _is_frozen(self._processes.get(each))]
        self._frozen_seconds = {each: self._frozen_seconds.get(each, 0) + _TICK_SECONDS for each in frozen}
        for engine, seconds in self._frozen_seconds.items():
            if seconds > _FROZEN_SECONDS:
                self.fates[engine] = "froze"
                self.kill(engine)

    def _update_roster(self) -> None:
        with self._lock:
            # The controller would notice a lost host only after half a minute without its heartbeat.
            lost = {key for key, host in self._ssh_hosts.items() if host in self.news.lost_hosts}
            ids = set(self.client.ids) - lost
            engines = {key: engine for key, engine in self.engines.items() if key in ids}
            for engine in set(self.engines.values()) - set(engines.values()):
                self.fates[engine] = "was lost with its host" if engine.id in lost else "died"
                if engine in self._processes:  # It may only have lost its heartbeat, and so get no successor.
                    self.kill(engine)
            rejections = {key: text for key, text in self.rejections.items() if key in ids}
            probes = {key: probe for key, probe in self._probes.items() if key in ids}
            for key in ids - {*engines, *rejections, *probes}:
                probes[key] = self.call(key, *probe_call())
            for key in [key for key, probe in probes.items() if probe.done()]:
                self._admit(key, probes.pop(key), engines, rejections)
            self.engines, self.rejections, self._probes = engines, rejections, probes

    def _admit(self, key: int, probe: "Future[Any]", engines: dict[int, Engine], rejections: dict) -> None:
        if error := probe.exception():
            if getattr(error, "ename", "EngineError") not in ("EngineError", "KeyboardInterrupt"):
                rejections[key] = f"Engine {key} could not load its libraries: {error}"
            return
        report = probe.result()
        if text := version_mismatch(key, report):
            rejections[key] = text
            return
        threads = self.launch.threads if self.launch else 1
        engines[key] = Engine(key, report["host"], report["pid"], threads)
        if self.launch:
            self.launch.engine_came_up()
            self._ssh_hosts[key] = report["ssh_host"]
            if not self.replaces_engines:
                self.call(key, exec, _END_ON_SIGTERM, {})
            if report["host"] == socket.gethostname() and (process := self.launch.process_of(report["pid"])):
                self._processes[engines[key]] = process


def _is_frozen(process: psutil.Process | None) -> bool:
    try:
        # Windows lists all the system's threads to give one status. There, a lost heartbeat tells.
        return not windows.IS_WINDOWS and process is not None and process.status() == psutil.STATUS_STOPPED
    except psutil.Error:
        return False


class Lease(NamedTuple):
    """One call's use of a cluster: how many seconds to wait for engines, and what to call when done.

    `ends_cluster` says whether that call would end the engines.
    """

    connection: Connection
    timeout: float
    release: Callable[[], None]
    ends_cluster: Callable[[], bool] = lambda: False
