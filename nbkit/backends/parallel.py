"""The back end that works on ipyparallel engines."""

import concurrent.futures
import os
import pickle
import queue
import secrets
import socket
import sys
import time
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

from nbkit.backends import engine as remote
from nbkit.backends.connection import Lease
from nbkit.backends.protocol import Answered, Engine, Event, Joined, Left, Services
from nbkit.backends.serial import drain
from nbkit.backends.shipping import pack, user_packages
from nbkit.errors import ClusterError

# The controller holds several copies of whatever is on its way, so large uploads take turns.
_UPLOAD_BYTES = 256 * 2**20
_SECONDS_WITHOUT_ENGINES = 10
_INTERRUPT_SECONDS = 1.2


class ParallelSession:
    """Sends each service to an engine with its first request there, and only requests after that."""

    def __init__(self, services: Services, connect: Callable[[], Lease]) -> None:
        self.notes: list[str] = []
        self._packages = frozenset(user_packages())
        # Packing first means that work which cannot travel is refused before any engine starts.
        self._packed = {name: pack(service, self._packages) for name, service in services.items()}
        token = secrets.token_hex(8)
        self._prefix = f"{token}/"
        self._names = {name: f"{token}/{number}/" for number, name in enumerate(services)}
        self._folder, self._path = os.getcwd(), tuple(map(os.path.abspath, sys.path))  # noqa: PTH109
        self._installed: dict[Engine, set[Hashable]] = {}
        self._running: dict[Engine, concurrent.futures.Future[Any]] = {}
        self._uploading: dict[Engine, int] = {}
        self._pinged: set[Engine] = set()
        self._after_ping: dict[Engine, tuple[Hashable, Any]] = {}
        self._waiting: deque[tuple[Engine, Hashable, Any]] = deque()
        self._finished: queue.SimpleQueue[Engine] = queue.SimpleQueue()
        self._connection, self._timeout, self._release = connect()
        self._environment = self._connection.launch.environment_changes() if self._connection.launch else {}
        self._last_had_engines = time.monotonic()

    def submit(self, engine: Engine, service: Hashable, request: Any, label: str = "") -> None:
        self._connection.activities[engine] = label or "working"
        if engine in self._pinged:
            self._deliver(engine, service, request)
        else:
            # Ping first: a death is reported late, and must not count as a crash caused by this request.
            self._pinged.add(engine)
            self._after_ping[engine] = (service, request)
            self._call(engine, int)

    def poll(self, timeout: float) -> list[Event]:
        self._connection.check()
        events = self._roster_changes()
        for engine in drain(self._finished, 0 if events else min(timeout, 0.05)):
            if engine in self._running and (event := self._collect(engine)):
                events.append(event)
        self._start_uploads()
        self._check_engines_remain()
        return events

    def expect(self, seconds: float) -> None:
        pass

    def retire(self, service: Hashable) -> None:
        del self._packed[service]
        for engine, held in self._installed.items():
            if service in held:
                self._connection.call(engine.id, remote.forget, self._names[service])

    def close(self) -> None:
        try:
            if not self._connection.error:
                self._interrupt()
                for engine in [engine for engine, held in self._installed.items() if held]:
                    self._connection.call(engine.id, remote.forget, self._prefix)
        finally:
            for engine in self._installed:
                self._connection.activities.pop(engine, None)
            self._release()

    def _deliver(self, engine: Engine, service: Hashable, request: Any) -> None:
        if service in self._installed[engine]:
            self._send(engine, service, request)
        else:
            self._waiting.append((engine, service, request))
            self._start_uploads()

    def _start_uploads(self) -> None:
        while self._waiting and sum(self._uploading.values()) < _UPLOAD_BYTES:
            engine, service, request = self._waiting.popleft()
            if engine in self._installed:
                is_here = self._connection.launch is not None and engine.host == socket.gethostname()
                local = (self._folder, self._path) if is_here else ()
                surroundings = pickle.dumps(remote.Surroundings(self._packages, self._environment, *local))
                self._installed[engine].add(service)
                self._uploading[engine] = len(self._packed[service])
                self._send(engine, service, request, surroundings, self._packed[service])

    def _send(self, engine: Engine, service: Hashable, request: Any, *upload: bytes) -> None:
        self._call(engine, remote.answer, self._names[service], pack(request, self._packages), *upload)

    def _call(self, engine: Engine, function: Callable[..., Any], *arguments: Any) -> None:
        self._running[engine] = future = self._connection.call(engine.id, function, *arguments)
        future.add_done_callback(lambda _: self._finished.put(engine))

    def _collect(self, engine: Engine) -> Event | None:
        future = self._running[engine]
        error = future.exception()
        if error or future.result() is None:
            self._connection.recheck(engine)
            return self._lose(engine, crashed=getattr(error, "ename", None) == "EngineError")
        del self._running[engine]
        if engine in self._after_ping:
            self._deliver(engine, *self._after_ping.pop(engine))
            return None
        self._uploading.pop(engine, None)
        self._connection.activities.pop(engine, None)
        return Answered(engine, *pickle.loads(future.result()))

    def _roster_changes(self) -> list[Event]:
        roster = list(self._connection.engines.values())
        gone = [engine for engine in self._installed if engine not in roster]
        new = [engine for engine in roster if engine not in self._installed]
        self._installed.update({engine: set() for engine in new})
        self.notes += [text for text in self._connection.rejections.values() if text not in self.notes]
        return [*(self._lose(engine, crashed=True) for engine in gone), *map(Joined, new)]

    def _lose(self, engine: Engine, crashed: bool) -> Left:
        had_request = engine in self._running and engine not in self._after_ping
        for table in (self._installed, self._running, self._uploading, self._after_ping):
            table.pop(engine, None)
        self._connection.activities.pop(engine, None)
        self._pinged.clear()
        return Left(engine, crashed and had_request)

    def _check_engines_remain(self) -> None:
        if self._installed or self._connection.is_probing:
            self._last_had_engines = time.monotonic()
            return
        if self._connection.rejections:
            raise ClusterError(" ".join(self._connection.rejections.values()))
        limit = self._timeout if self._connection.launch else _SECONDS_WITHOUT_ENGINES
        if time.monotonic() - self._last_had_engines > limit:
            fix = "Start engines and run again."
            raise ClusterError(f"The cluster has had no engine for {limit:.0f} s. {fix}")

    def _interrupt(self) -> None:
        """Withdraw queued requests, interrupt running ones, and kill what ignores that if it can be replaced."""
        started = {engine: future for engine, future in self._running.items() if _has_started(future)}
        for engine, future in self._running.items():
            # A request that has not started waits behind somebody else's work, which must not get the signal.
            if engine not in started:
                self._connection.withdraw(engine, future)
            elif not future.done():
                self._connection.signal(engine, "SIGINT")
        deadline = time.monotonic() + _INTERRUPT_SECONDS
        while time.monotonic() < deadline and not all(future.done() for future in started.values()):
            time.sleep(0.02)
        for engine, future in started.items():
            if not future.done() and self._connection.launch and self._connection.launch.replaces_engines:
                self._connection.signal(engine, "SIGKILL")
                self._connection.recheck(engine)


def _has_started(future: Any) -> bool:
    # ipyparallel learns the engine's id from the message with which it turns busy.
    return future.done() or future.metadata["engine_id"] is not None
