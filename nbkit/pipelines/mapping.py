"""`Step.map`: one call per item, side by side, recorded in the order of the items."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

from nbkit.backends.mapping import map_items
from nbkit.backends.sessions import check_cluster
from nbkit.pipelines.cache import Cache
from nbkit.pipelines.calls import Definition, leaves
from nbkit.pipelines.engines import Answers, MapService, Reply, Task, answer
from nbkit.pipelines.execution import execute, header_of, settle
from nbkit.pipelines.scopes import CallResult, Scope
from nbkit.store.versions import Version


def map_step(
    definition: Definition,
    items: list[Any],
    shared: dict[str, Any],
    parent: Scope,
    cluster: Any,
    forced: bool,
) -> list[Any]:
    """Return the step's value for each item. If some fail, the rest finish, and the first error is raised."""
    check_cluster(cluster)
    parameter = _item_parameter(definition, shared)
    worker = MapService(definition, parameter, shared, parent.home, Path.cwd(), parent.cacheable)
    results = _Results()
    if cluster == "serial" or not parent.recorder:
        for call in [worker.call_for(item) for item in items]:
            results.collect(partial(execute, call, parent, forced, copy_frames=True))
    else:
        _ParallelMap(worker, items, parent, forced or parent.forced, results).run(cluster)
    if results.errors:
        raise results.errors[0]
    return results.values


def _item_parameter(definition: Definition, shared: dict[str, Any]) -> str | None:
    """An item goes to the first parameter that is not given by name."""
    parameters = inspect.signature(definition.function).parameters
    free = [name for name in parameters if name not in shared]
    if not free:
        return None
    is_first = free[0] == next(iter(parameters))
    return None if is_first and parameters[free[0]].kind != inspect.Parameter.KEYWORD_ONLY else free[0]


class _Results:
    def __init__(self) -> None:
        self.values: list[Any] = []
        self.errors: list[Exception] = []

    def collect(self, compute: Any) -> None:
        try:
            self.values.append(compute())
        except Exception as error:
            self.errors.append(error)


class _ParallelMap:
    """Sends the items that are not cached to engines, and records their results in the items' order."""

    def __init__(
        self, worker: MapService, items: list[Any], parent: Scope, forced: bool, results: _Results
    ) -> None:
        self._worker, self._parent, self._results = worker, parent, results
        self._calls = [worker.call_for(item) for item in items]
        cache = Cache(parent.home)
        self._plans = [cache.plan(call, forced) for call in self._calls]
        self._tasks: dict[int, Task] = {}
        self._ready: dict[int, Reply] = {}
        self._settled = 0
        for position, (item, call, plan) in enumerate(zip(items, self._calls, self._plans, strict=True)):
            header = header_of(call, plan, parent)
            if plan.reuse:
                self._ready[position] = Reply(CallResult({**plan.reuse.event, **header}, plan.reuse.value))
            else:
                self._tasks[position] = Task(item, header, _versions_in(item))
        if self._tasks:
            worker.answers = _versions_in(worker.shared)

    def run(self, cluster: Any) -> None:
        try:
            while self._tasks:
                positions, tasks = list(self._tasks), list(self._tasks.values())
                map_items(self._worker, tasks, cluster, on_result=partial(self._receive, positions))
        finally:  # Also when it is interrupted, so that the finished items are not computed again.
            for position in sorted(self._ready):
                self._settle(position)

    def _receive(self, positions: list[int], index: int, reply: Reply) -> None:
        position = positions[index]
        if reply.question:
            answer(reply.question, self._tasks[position].answers)
            return
        del self._tasks[position]
        self._ready[position] = reply
        while self._settled in self._ready:
            self._settle(self._settled)
            self._settled += 1

    def _settle(self, position: int) -> None:
        reply = self._ready.pop(position)
        assert reply.outcome
        call, plan = self._calls[position], self._plans[position]
        self._results.collect(partial(settle, call, plan, reply.outcome, self._parent, reply.files))


def _versions_in(value: Any) -> Answers:
    answers: Answers = {}
    for leaf in leaves(value):
        if isinstance(leaf, Version):
            answer(("find_by_id", leaf.folder, leaf.id), answers)
    return answers
