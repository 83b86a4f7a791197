"""The back end that works on threads of this process."""

import os
import queue
import socket
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from nbkit.backends.protocol import Answered, Board, Engine, Event, Joined, Services, Underway
from nbkit.process.interrupts import interrupt
from nbkit.process.resources import usable_cores

_JOIN_SECONDS = 1.0
_RUNS_ON = (
    "A fit in this process is inside compiled code, where it cannot be interrupted, so the rest waited for it. "
    "Local engines can be stopped at any time."
)


def drain(events: "queue.SimpleQueue[Any]", timeout: float) -> list[Any]:
    """Wait for one item, then take all that are ready."""
    items = []
    with suppress(queue.Empty):
        items.append(events.get(timeout=timeout))
        while True:
            items.append(events.get_nowait())
    return items


class ThreadSession:
    """`count` engines that share the very same services. Even one is a thread, so that the job can be stopped."""

    def __init__(self, services: Services, count: int = 1) -> None:
        self.notes: list[str] = []
        self.waiting: str | None = None
        self._services, self._cores_each = services, max(usable_cores() // count, 1)
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._threads: dict[Engine, _EngineThread] = {}
        self._abandoned: dict[_EngineThread, float] = {}
        self._openmp = None
        if count > 1:
            from threadpoolctl import ThreadpoolController

            self._openmp = ThreadpoolController().select(user_api="openmp")
        for number in range(count):
            self._add_engine(number)

    def submit(self, engine: Engine, service: Hashable, request: Any, label: str = "") -> None:
        self._threads[engine].submit(service, request)

    def poll(self, timeout: float) -> list[Event]:
        for thread, since in list(self._abandoned.items()):
            if not thread.is_alive():  # Until then, the user's code would run on two threads at once.
                del self._abandoned[thread]
                self._add_engine(thread.engine.id)
            elif time.monotonic() - since > _JOIN_SECONDS and _RUNS_ON not in self.notes:
                self.notes.append(_RUNS_ON)
        return [event for event in drain(self._events, timeout) if event.engine in self._threads]

    def underway(self, engine: Engine) -> Underway | None:
        thread = self._threads[engine]
        since = thread.busy_since
        return None if since is None else Underway(time.monotonic() - since, thread.board.status)

    def abandon(self, engine: Engine) -> None:
        thread = self._threads.pop(engine)
        thread.end()
        self._abandoned[thread] = time.monotonic()

    def expect(self, seconds: float) -> None:
        pass

    def retire(self, service: Hashable) -> None:
        for thread in self._threads.values():
            thread.retire(service)

    def close(self) -> None:
        for thread in self._threads.values():
            thread.end()
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in [*self._threads.values(), *self._abandoned]:
            thread.join(max(deadline - time.monotonic(), 0))

    def _add_engine(self, number: int) -> None:
        engine = Engine(number, socket.gethostname(), os.getpid(), self._cores_each, is_thread=True)
        self._threads[engine] = thread = _EngineThread(engine, self._services, self._events, self._openmp)
        thread.start()
        self._events.put(Joined(engine))


class _EngineThread(threading.Thread):
    def __init__(
        self, engine: Engine, services: Services, events: "queue.SimpleQueue[Event]", openmp: Any
    ) -> None:
        super().__init__(name="nbkit-engine", daemon=True)
        self.engine, self.board = engine, Board()
        self.busy_since: float | None = None
        self._services, self._events, self._openmp = services, events, openmp
        self._used: set[Hashable] = set()
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._is_ending = False

    def submit(self, service: Hashable, request: Any) -> None:
        self._used.add(service)
        self._calls.put(lambda: self._answer(service, request))

    def retire(self, service: Hashable) -> None:
        if service in self._used:
            self._used.remove(service)
            self._calls.put(self._services[service].close)

    def end(self) -> None:
        self._is_ending = True
        if self.busy_since is not None:
            interrupt(self.ident)
        for service in list(self._used):
            self.retire(service)
        for _ in range(2):  # An interrupt that comes late swallows one.
            self._calls.put(None)

    def run(self) -> None:
        if self._openmp:
            self._openmp.limit(limits=self.engine.threads)  # OpenMP's limit is each thread's own.
        while True:
            with suppress(KeyboardInterrupt):
                if (call := self._calls.get()) is None:
                    return
                call()

    def _answer(self, service: Hashable, request: Any) -> None:
        self.board, self.busy_since = Board.put_up(), time.monotonic()
        if self._is_ending:
            return
        try:
            answer = Answered(self.engine, self._services[service](request))
        except BaseException as error:
            answer = Answered(self.engine, error=error)
        self.busy_since = None
        self._events.put(answer)
