"""Runs or reuses one call, and sees that it is recorded."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from nbkit.errors import StorageError
from nbkit.home import workspace_path
from nbkit.pipelines.cache import Cache, CallPlan
from nbkit.pipelines.calls import Call, leaves
from nbkit.pipelines.recorder import Recorder, RunRecord
from nbkit.pipelines.scopes import CallResult, Scope, current_scope, failure
from nbkit.store.access import Access
from nbkit.store.summaries import hiding, summarize_named
from nbkit.store.versions import Version


@contextmanager
def calling_scope(name: str, arguments: dict[str, Any]) -> Iterator[Scope]:
    """The call in progress, or else a new run."""
    if scope := current_scope():
        try:
            yield scope
        finally:
            scope.flush()
        return
    run = RunRecord(workspace_path(), name, summarize_named(arguments))
    with run.database.index.kept_open(), run.database.recent.kept_open(), hiding(arguments):
        try:
            yield Scope(run.database.folder, Access(), Recorder(run))
        except BaseException as error:
            run.end(**failure(error))
            raise
        run.end("completed", None)


def execute(call: Call, parent: Scope, forced: bool, copy_frames: bool = False) -> Any:
    """Return the value of `call`, from the cache or by running it in this process."""
    forced |= parent.forced
    if parent.recorder:
        plan = Cache(parent.recorder.run).plan(call, forced)
    else:
        plan = CallPlan(call.header(parent.home, "inside a step on an engine"))
    if plan.reuse:
        return settle(call, plan, plan.reuse, parent)
    scope = parent.child(call, plan.header, forced)
    outcome = scope.run(call, plan.header, plan.key, copy_frames or call.definition.cache)
    return _finish(call, plan, outcome, scope.recorder, parent)


def settle(call: Call, plan: CallPlan, outcome: CallResult, parent: Scope) -> Any:
    """Record a call that was reused or that ran on an engine, and return its value."""
    assert parent.recorder
    parent.catch_up()
    recorder = parent.recorder.replay(outcome.event, outcome.files)
    for leaf in leaves(outcome.value):
        if isinstance(leaf, Version):
            with suppress(LookupError, StorageError):  # Removed since: it says so when it is loaded.
                leaf.record = parent.access.find_by_id(leaf.folder, leaf.id)
    return _finish(call, plan, outcome, recorder, parent)


def _finish(call: Call, plan: CallPlan, outcome: CallResult, recorder: Recorder | None, parent: Scope) -> Any:
    if recorder:
        if plan.key and not (plan.reuse or outcome.error):
            Cache(recorder.run).save(call, plan.key, outcome)
        recorder.end(outcome.event)
    # The parent keeps this call's events only if it will be cached, or sent back from an engine.
    if parent.cacheable or not parent.recorder:
        parent.events.append(outcome.event)
    if outcome.error:
        raise outcome.error
    return outcome.value
