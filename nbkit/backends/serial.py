"""The back end that works in this process."""

import ctypes
import os
import queue
import socket
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from nbkit.backends.protocol import Answered, Engine, Event, Joined, Services

_JOIN_SECONDS = 1.0


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def drain(events: "queue.SimpleQueue[Any]", timeout: float) -> list[Any]:
    """Wait for one item, then take all that are ready."""
    items = []
    with suppress(queue.Empty):
        items.append(events.get(timeout=timeout))
        while True:
            items.append(events.get_nowait())
    return items


class SerialSession:
    """One engine, on a thread of its own so that the job can report progress and be stopped."""

    def __init__(self, services: Services) -> None:
        self.notes: list[str] = []
        self.engine = Engine(0, socket.gethostname(), os.getpid(), usable_cores())
        self._services = services
        self._used: set[Hashable] = set()
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._events.put(Joined(self.engine))
        self._answering = False
        self._thread = threading.Thread(target=self._work, name="nbkit-engine", daemon=True)
        self._thread.start()

    def submit(self, engine: Engine, service: Hashable, request: Any, label: str = "") -> None:
        self._used.add(service)
        self._answering = True
        self._calls.put(lambda: self._answer(service, request))

    def poll(self, timeout: float) -> list[Event]:
        return drain(self._events, timeout)

    def expect(self, seconds: float) -> None:
        pass

    def retire(self, service: Hashable) -> None:
        if service in self._used:
            self._used.remove(service)
            self._calls.put(self._services[service].close)

    def close(self) -> None:
        for service in list(self._used):
            self.retire(service)
        self._calls.put(None)
        if self._answering:
            # A thread gets no signals, so raise KeyboardInterrupt in it, when it next runs Python code.
            thread, error = ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)
        self._thread.join(_JOIN_SECONDS)

    def _work(self) -> None:
        while True:
            with suppress(KeyboardInterrupt):
                if (call := self._calls.get()) is None:
                    return
                call()

    def _answer(self, service: Hashable, request: Any) -> None:
        try:
            answer = Answered(self.engine, self._services[service](request))
        except BaseException as error:
            answer = Answered(self.engine, error=error)
        self._answering = False
        self._events.put(answer)
