"""Applies a function to items side by side."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from nbkit.backends.protocol import Answered, Engine, Event, Left
from nbkit.backends.sessions import check_cluster, open_session, runs_here
from nbkit.errors import ClusterError

_TRIES = 3


@dataclass
class _Applier:
    function: Callable[[Any], Any]

    def __call__(self, item: Any) -> Any:
        return self.function(item)

    def close(self) -> None:
        pass


def map_items(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    cluster: Any = None,
    on_result: Callable[[int, Any], None] = lambda position, value: None,
) -> list[Any]:
    """Return ``[function(item) for item in items]``, computed on `cluster`; ``None`` means local engines.

    ``on_result(position, value)`` is called here as each item finishes. The first exception stops the rest
    and is raised here. An item whose engine dies is run again.
    """
    check_cluster(cluster)
    items = list(items)
    ledger = _Ledger(len(items), on_result)
    if runs_here(cluster) or not items:
        for position, item in enumerate(items):
            ledger.keep(position, function(item))
    else:
        with closing(open_session(cluster, {"map": _Applier(function)})) as session:
            while len(ledger.results) < len(items):
                for event in session.poll(0.1):
                    ledger.record(event)
                while ledger.idle and ledger.waiting:
                    engine, position = ledger.idle.pop(), ledger.waiting.popleft()
                    ledger.running[engine] = position
                    session.submit(engine, "map", items[position], f"item {position + 1} of {len(items)}")
    return [ledger.results[position] for position in range(len(items))]


class _Ledger:
    def __init__(self, count: int, on_result: Callable[[int, Any], None]) -> None:
        self.on_result = on_result
        self.waiting = deque(range(count))
        self.running: dict[Engine, int] = {}
        self.idle: set[Engine] = set()
        self.results: dict[int, Any] = {}
        self.deaths: Counter[int] = Counter()

    def record(self, event: Event) -> None:
        position = self.running.pop(event.engine, None)
        if isinstance(event, Left):
            self.idle.discard(event.engine)
            if position is not None:
                self.deaths[position] += event.died
                if self.deaths[position] == _TRIES:
                    raise ClusterError(
                        f"Item {position + 1} lost its engine {_TRIES} times: it may crash it."
                    )
                self.waiting.appendleft(position)
            return
        self.idle.add(event.engine)
        if isinstance(event, Answered) and position is not None:
            if event.error:
                raise event.error
            self.keep(position, event.value)

    def keep(self, position: int, value: Any) -> None:
        self.results[position] = value
        self.on_result(position, value)
