"""Applies a function to items side by side."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from nbkit.backends.conversation import Conversation, Question, Reply
from nbkit.backends.protocol import Answered, Engine, Left, Session
from nbkit.backends.sessions import check_cluster, open_session, runs_here
from nbkit.errors import ClusterError, NbkitError

_TRIES = 3


@dataclass
class _Applier:
    function: Callable[[Any], Any]

    def __call__(self, item: Any) -> Any:
        return self.function(item)

    def close(self) -> None:
        pass


def map_items(
    function: Callable[..., Any],
    items: Iterable[Any],
    cluster: Any = None,
    on_result: Callable[[int, Any], None] = lambda position, value: None,
    answer: Callable[[Any], Any] | None = None,
) -> list[Any]:
    """Return ``[function(item) for item in items]``, computed on `cluster`; ``None`` means local engines.

    ``on_result(position, value)`` is called here as each item finishes. The first exception stops the rest
    and is raised here. An item whose engine dies is run again.

    With `answer`, the call is ``function(item, ask)``, and ``ask(question)`` gives what `answer` returns here.
    """
    check_cluster(cluster)
    items = list(items)
    results: dict[int, Any] = {}

    def keep(position: int, value: Any) -> None:
        results[position] = value
        on_result(position, value)

    if runs_here(cluster) or not items:
        for position, item in enumerate(items):
            keep(position, function(item, answer) if answer else function(item))
    else:
        service = Conversation(function) if answer else _Applier(function)
        with closing(open_session(cluster, {"map": service})) as session:
            _run_on_engines(session, items, keep, answer)
    return [results[position] for position in range(len(items))]


def _run_on_engines(
    session: Session, items: list[Any], keep: Callable[[int, Any], None], answer: Any
) -> None:
    """Keep each engine busy with one item, and pass each item's position and result to `keep`."""
    waiting, deaths = deque(range(len(items))), Counter[int]()
    running: dict[Engine, int] = {}
    idle: set[Engine] = set()

    def submit(engine: Engine, position: int, request: Any) -> None:
        running[engine] = position
        idle.discard(engine)
        session.submit(engine, "map", request, f"item {position + 1} of {len(items)}")

    while waiting or running:
        events = session.poll(0.1)
        gone = {event.engine for event in events if isinstance(event, Left)}
        for event in events:
            if isinstance(event, Answered) and isinstance(event.value, Question):
                if event.engine not in gone:
                    submit(event.engine, running[event.engine], _reply(answer, event.value))
                continue
            position = running.pop(event.engine, None)
            if isinstance(event, Left):
                idle.discard(event.engine)
            else:
                idle.add(event.engine)
            if isinstance(event, Left) and position is not None:
                deaths[position] += event.died
                if deaths[position] == _TRIES:
                    item = f"Item {position + 1}"
                    raise ClusterError(f"{item} lost its engine {_TRIES} times: it may crash it.")
                waiting.appendleft(position)
            elif isinstance(event, Answered) and position is not None:
                if event.error:
                    raise event.error
                keep(position, event.value)
        while idle and waiting:
            position = waiting.popleft()
            submit(idle.pop(), position, items[position])


def _reply(answer: Callable[[Any], Any], question: Question) -> Reply:
    try:
        return Reply(answer(question.content))
    except NbkitError as error:
        return Reply(error=error)
