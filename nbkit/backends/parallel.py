"""The back end that works on ipyparallel engines."""

import os
import pickle
import queue
import secrets
import socket
import sys
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from nbkit.backends import engine as remote
from nbkit.backends.connection import Lease
from nbkit.backends.protocol import Answered, Engine, Event, Joined, Left, Services, Underway
from nbkit.backends.sharing import SharedArrays
from nbkit.backends.shipping import pack, user_packages
from nbkit.backends.threads import drain
from nbkit.errors import ClusterError

# The controller holds several copies of whatever is on its way, so large uploads take turns.
_UPLOAD_BYTES = 256 * 2**20
_SECONDS_WITHOUT_ENGINES = 10
_INTERRUPT_SECONDS = 1.2


@dataclass
class _Request:
    """A request on its way. Its `step` is "ping", "queued" for an upload, "upload" or "answer"."""

    service: Hashable
    value: Any
    step: str = "ping"
    call: Any = None
    upload_bytes: int = 0
    is_out_of_reach: bool = False
    started: float | None = None


class ParallelSession:
    """Sends each service to an engine before its first request there, and only requests after that."""

    def __init__(self, services: Services, connect: Callable[[], Lease]) -> None:
        self.notes: list[str] = []
        self._packages = frozenset(user_packages())
        self._arrays = SharedArrays()
        try:
            # Packing first means that work which cannot travel is refused before any engine starts.
            self._parcels = {name: self._arrays.pack(each, self._packages) for name, each in services.items()}
            self._connection, self._timeout, self._release, self._ends_cluster = connect()
        except BaseException:
            self._arrays.close()
            raise
        token = secrets.token_hex(8)
        self._prefix = f"{token}/"
        self._names = {name: f"{token}/{number}/" for number, name in enumerate(services)}
        self._folder, self._path = os.getcwd(), tuple(map(os.path.abspath, sys.path))  # noqa: PTH109
        self._installed: dict[Engine, set[Hashable]] = {}
        self._served: set[int] = set()
        self._requests: dict[Engine, _Request] = {}
        self._interrupted: dict[
            Engine, tuple[Any, float]
        ] = {}  # Each one's call, and when it must have ended.
        self._pinged: set[Engine] = set()
        self._finished: queue.SimpleQueue[Engine] = queue.SimpleQueue()
        self._environment = self._connection.launch.environment_changes() if self._connection.launch else {}
        self._last_had_engines = time.monotonic()
        self._faults_told = len(self._connection.news.faults)

    @property
    def waiting(self) -> str | None:
        return self._connection.waiting

    def submit(self, engine: Engine, service: Hashable, request: Any, label: str = "") -> None:
        self._connection.activities[engine] = label or "working"
        self._requests[engine] = _Request(service, request)
        if engine in self._pinged:
            self._deliver(engine)
        else:
            # Ping first: a death is reported late, and must not count as a crash caused by this request.
            self._pinged.add(engine)
            self._call(engine, "ping", int)

    def poll(self, timeout: float) -> list[Event]:
        self._connection.check()
        events = self._roster_changes()
        for engine in drain(self._finished, 0 if events else min(timeout, 0.05)):
            if engine in self._requests and (event := self._collect(engine)):
                events.append(event)
        self._start_uploads()
        self._kill_the_deaf()
        self._check_engines_remain()
        return events

    def underway(self, engine: Engine) -> Underway | None:
        request = self._requests.get(engine)
        if not request or request.step != "answer" or request.call.done() or not _has_started(request.call):
            return None
        request.started = request.started or time.monotonic()
        return Underway(time.monotonic() - request.started, request.call.metadata["data"].get("status"))

    def abandon(self, engine: Engine) -> None:
        self._interrupt(engine)
        self._connection.recheck(engine)
        self._lose(engine, crashed=False)

    def expect(self, seconds: float) -> None:
        pass

    def retire(self, service: Hashable) -> None:
        for engine, held in self._installed.items():
            if service in held:
                self._connection.call(engine.id, remote.forget, self._names[service])

    def close(self) -> None:
        try:
            if not (self._connection.error or self._ends_cluster()):
                for engine in self._requests:
                    self._interrupt(engine)
                while self._interrupted:
                    time.sleep(0.02)
                    self._kill_the_deaf()
                for number in self._served:
                    self._connection.call(number, remote.forget, self._prefix)
        finally:
            for engine in self._installed:
                self._connection.activities.pop(engine, None)
            self._arrays.close()
            self._release()

    def _deliver(self, engine: Engine) -> None:
        request = self._requests[engine]
        if request.service in self._installed[engine]:
            packed = pack(request.value, self._packages)
            self._call(engine, "answer", remote.answer, self._names[request.service], packed)
        else:
            request.step = "queued"
            self._start_uploads()

    def _start_uploads(self) -> None:
        for engine, request in self._requests.items():
            if request.step != "queued":
                continue
            if sum(each.upload_bytes for each in self._requests.values()) >= _UPLOAD_BYTES:
                return
            is_here = engine.host == socket.gethostname()
            local = (self._folder, self._path) if is_here and self._connection.launch else ()
            surroundings = pickle.dumps(remote.Surroundings(self._packages, self._environment, *local))
            parcel = self._parcels[request.service]
            if request.is_out_of_reach or not is_here:
                parcel = self._arrays.enclose(parcel)
            request.upload_bytes = parcel.size
            self._served.add(engine.id)
            name = self._names[request.service]
            self._call(engine, "upload", remote.install, name, surroundings, pickle.dumps(parcel, -1))

    def _call(self, engine: Engine, step: str, function: Callable[..., Any], *arguments: Any) -> None:
        request = self._requests[engine]
        request.step, request.call = step, self._connection.call(engine.id, function, *arguments)
        request.call.add_done_callback(lambda _: self._finished.put(engine))

    def _collect(self, engine: Engine) -> Event | None:
        request = self._requests[engine]
        error, request.upload_bytes = request.call.exception(), 0
        if error or (result := request.call.result()) is None:
            if crashed := getattr(error, "ename", None) == "EngineError":
                self._connection.fates.setdefault(engine, "died")
            self._connection.recheck(engine)
            return self._lose(engine, crashed)
        if isinstance(result, str):
            request.is_out_of_reach = True
        elif request.step != "ping":
            answer = Answered(engine, *pickle.loads(result))
            if request.step == "answer" or answer.error:
                del self._requests[engine]
                self._connection.activities.pop(engine, None)
                return answer
            self._installed[engine].add(request.service)
        self._deliver(engine)
        return None

    def _roster_changes(self) -> list[Event]:
        roster = list(self._connection.engines.values())
        gone = [engine for engine in self._installed if engine not in roster]
        new = [engine for engine in roster if engine not in self._installed]
        self._installed.update({engine: set() for engine in new})
        self.notes += [text for text in self._connection.rejections.values() if text not in self.notes]
        faults = self._connection.news.faults
        self.notes += [fault.partition("\n")[0] for fault in faults[self._faults_told :]]
        self._faults_told = len(faults)
        return [*(self._lose(engine, crashed=True) for engine in gone), *map(Joined, new)]

    def _lose(self, engine: Engine, crashed: bool) -> Left:
        request = self._requests.pop(engine, None)
        del self._installed[engine]
        self._connection.activities.pop(engine, None)
        self._pinged.clear()
        if fate := self._connection.fates.get(engine):
            self._report(engine, fate)
        return Left(engine, crashed and request is not None and request.step != "ping")

    def _report(self, engine: Engine, what: str) -> None:
        # An MPI rank on a host that is cut off has no successor.
        is_replaced = self._connection.replaces_engines and engine.host == socket.gethostname()
        sequel = "was replaced" if is_replaced else "the work went on without it"
        self.notes.append(f"Engine {engine.id} (process {engine.pid} on {engine.host}) {what}, and {sequel}.")

    def _check_engines_remain(self) -> None:
        if self._installed or self._connection.is_probing:
            self._last_had_engines = time.monotonic()
            return
        if self._connection.rejections:
            raise ClusterError(" ".join(self._connection.rejections.values()))
        limit = self._timeout if self._connection.launch else _SECONDS_WITHOUT_ENGINES
        if time.monotonic() - self._last_had_engines > limit:
            fix = self._connection.news.advice() or "Start engines and run again."
            raise ClusterError(f"The cluster has had no engine for {limit:.0f} s. {fix}")

    def _interrupt(self, engine: Engine) -> None:
        if (call := self._requests[engine].call) is None:
            return
        if not _has_started(call):
            # It waits behind somebody else's work, which must not get the signal.
            self._connection.withdraw(engine, call)
        elif not call.done():
            self._connection.interrupt(engine)
            self._interrupted[engine] = call, time.monotonic() + _INTERRUPT_SECONDS

    def _kill_the_deaf(self) -> None:
        """Kill the engines that have ignored an interrupt, if they can be replaced."""
        for engine, (call, deadline) in list(self._interrupted.items()):
            if call.done() or time.monotonic() > deadline:
                del self._interrupted[engine]
                if not call.done() and self._connection.replaces_engines:
                    self._connection.kill(engine)
                if not call.done() and engine not in self._installed:
                    self._report(engine, "ignored the interrupt of a fit that was out of time")


def _has_started(future: Any) -> bool:
    # ipyparallel learns the engine's id from the message with which it turns busy.
    return future.done() or future.metadata["engine_id"] is not None
