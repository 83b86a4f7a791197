"""Lets work on an engine ask its caller a question, and go on from there with the reply."""

import contextvars
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from nbkit.process.interrupts import interrupt

_POLL_SECONDS = 0.1
_IDLE_SHARE = 0.05


class Question(NamedTuple):
    """What a `Conversation` returns in place of a result. Its next request must be the `Reply`."""

    content: Any


class Reply(NamedTuple):
    """A value, or the error to raise in its place."""

    value: Any = None
    error: BaseException | None = None

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self.value


class Conversation:
    """A service that calls ``function(item, ask)``.

    An engine hears from its caller only between requests, so the function has a thread, which outlives them.
    """

    def __init__(self, function: Callable[[Any, Callable[[Any], Any]], Any]) -> None:
        self._function = function
        self._work: _Work | None = None

    def __call__(self, request: Any) -> Any:
        try:
            if self._work and isinstance(request, Reply):
                self._work.replies.put(request)
            else:
                self.close()
                self._work = _Work(self._function, request)
                self._work.start()
            news = _next(self._work.news)
        except KeyboardInterrupt:
            self.close()
            raise
        if not isinstance(news.value, Question):
            self._work = None
        return news.result()

    def close(self) -> None:
        """Interrupt unfinished work, and wait while it computes. One that sleeps ends when it wakes."""
        work, self._work = self._work, None
        if work and work.is_alive():
            interrupt(work.ident)
        while work and work.is_alive():
            before = time.process_time()
            work.join(2 * _POLL_SECONDS)
            if time.process_time() - before < _IDLE_SHARE * _POLL_SECONDS:
                return


class _Work(threading.Thread):
    def __init__(self, function: Callable[..., Any], item: Any) -> None:
        super().__init__(name="nbkit-item", daemon=True)
        self.replies, self.news = queue.SimpleQueue[Reply](), queue.SimpleQueue[Reply]()
        self._function, self._item, self._variables = function, item, contextvars.copy_context()
        self._turn = threading.Lock()

    def run(self) -> None:
        try:
            self.news.put(Reply(self._variables.run(self._function, self._item, self._ask)))
        except BaseException as error:
            self.news.put(Reply(error=error))

    def _ask(self, content: Any) -> Any:
        with self._turn:
            self.news.put(Reply(Question(content)))
            return _next(self.replies).result()


def _next(replies: "queue.SimpleQueue[Reply]") -> Reply:
    """Wait in short turns, between which an interrupt can arrive."""
    while True:
        with suppress(queue.Empty):
            return replies.get(timeout=_POLL_SECONDS)
