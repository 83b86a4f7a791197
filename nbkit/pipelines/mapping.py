"""`Step.map`: one call per item, side by side, recorded in the order of the items."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from nbkit.backends.mapping import map_items
from nbkit.backends.sessions import check_cluster
from nbkit.pipelines.cache import Cache
from nbkit.pipelines.calls import Definition
from nbkit.pipelines.engines import MapService, answer
from nbkit.pipelines.execution import execute, settle
from nbkit.pipelines.scopes import CallResult, Scope


def map_step(
    step: Definition, items: list[Any], shared: dict[str, Any], parent: Scope, cluster: Any, forced: bool
) -> list[Any]:
    """Return the step's value for each item. If some fail, the rest finish, and the first error is raised."""
    check_cluster(cluster)
    worker = MapService(step, _item_parameter(step, shared), shared, parent.home, parent.cacheable)
    calls, values, errors = [worker.call_for(item) for item in items], [], []

    def collect(compute: Callable[[], Any]) -> None:
        try:
            values.append(compute())
        except Exception as error:
            errors.append(error)
        parent.flush()

    def receive(index: int, outcome: CallResult) -> None:
        ready[sent[index]] = outcome
        while (position := len(values) + len(errors)) in ready:
            collect(partial(settle, calls[position], plans[position], ready.pop(position), parent))

    if cluster == "serial" or not parent.recorder:
        for call in calls:
            collect(partial(execute, call, parent, forced, copy_frames=True))
    else:
        cache = Cache(parent.recorder.run)
        plans = [cache.plan(call, forced or parent.forced) for call in calls]
        ready = {position: plan.reuse for position, plan in enumerate(plans) if plan.reuse}
        sent = [position for position in range(len(calls)) if position not in ready]
        try:
            map_items(worker, [(items[at], plans[at].header) for at in sent], cluster, receive, answer)
        finally:  # Also when it is interrupted, so that the finished items are not computed again.
            for at in sorted(ready):
                collect(partial(settle, calls[at], plans[at], ready[at], parent))
    if errors:
        raise errors[0]
    return values


def _item_parameter(definition: Definition, shared: dict[str, Any]) -> str | None:
    """An item goes to the first parameter that is not given by name."""
    parameters = inspect.signature(definition.function).parameters
    if not (free := [name for name in parameters if name not in shared]):
        return None
    is_first = free[0] == next(iter(parameters))
    return None if is_first and parameters[free[0]].kind != inspect.Parameter.KEYWORD_ONLY else free[0]
