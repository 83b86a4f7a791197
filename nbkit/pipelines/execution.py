"""Runs or reuses one call, and sees that it is recorded."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from nbkit.errors import StorageError, warn
from nbkit.fingerprints.hasher import Hasher
from nbkit.home import workspace_folder
from nbkit.pipelines.cache import Cache, CacheDecision, all_events
from nbkit.pipelines.calls import Call, Event, leaves
from nbkit.pipelines.recorder import Recorder, RunRecord
from nbkit.pipelines.scopes import CallResult, Scope, current_scope, error_text, status_after
from nbkit.store.access import Access
from nbkit.store.database import Files
from nbkit.store.summaries import summarize_named
from nbkit.store.versions import Version
from nbkit.typed_json import Unstorable


@contextmanager
def calling_scope(name: str, arguments: dict[str, Any]) -> Iterator[Scope]:
    """The call in progress, or else a new run."""
    if scope := current_scope():
        yield scope
        return
    home = workspace_folder()
    run = RunRecord(home, name, summarize_named(arguments))
    status, text = "completed", None
    try:
        yield Scope(home, Access(), Recorder(run))
    except BaseException as error:
        status, text = status_after(error), error_text(error)
        raise
    finally:
        with _tolerated(f"The end of run {run.id} was not recorded."):
            run.end(status, text)


def execute(call: Call, parent: Scope, forced: bool, copy_frames: bool = False) -> Any:
    """Return the value of `call`, from the cache or by running it in this process."""
    forced |= parent.forced
    on_engine = parent.recorder is None
    plan = CacheDecision("inside a step on an engine") if on_engine else Cache(parent.home).plan(call, forced)
    header = header_of(call, plan, parent)
    if plan.reuse:
        return settle(call, plan, CallResult({**plan.reuse.event, **header}, plan.reuse.value), parent, {})
    scope = parent.child(call, header, forced)
    outcome = scope.run(call, header, plan.key, copy_frames or call.definition.cache)
    _explain_if_not_cached(plan, outcome)
    _save(call, plan, outcome, parent)
    if scope.recorder:
        with _tolerated(f"The end of {call.definition.name} was not recorded."):
            scope.finish(outcome)
    return _hand_over(outcome, parent)


def header_of(call: Call, plan: CacheDecision, parent: Scope) -> Event:
    """The start of a call's event. The arguments are not hashed a second time for it."""
    return {**call.header(plan.key.hasher if plan.key else Hasher(), parent.home), "reason": plan.reason}


def settle(call: Call, plan: CacheDecision, outcome: CallResult, parent: Scope, files: Files) -> Any:
    """Record a call that was reused or that ran on an engine, and return its value."""
    assert parent.recorder
    _explain_if_not_cached(plan, outcome)
    parent.catch_up()
    with parent.recorder.run.database.writing():
        parent.recorder.replay(outcome.event, files)
        if plan.reuse and plan.key:
            Cache(parent.home).touch(plan.key)
    for leaf in leaves(outcome.value):
        if isinstance(leaf, Version):
            with suppress(LookupError):  # Removed since: it says so when it is loaded.
                leaf.record = parent.access.find_by_id(leaf.folder, leaf.id)
    if not plan.reuse:
        _save(call, plan, outcome, parent)
    return _hand_over(outcome, parent)


def _explain_if_not_cached(plan: CacheDecision, outcome: CallResult) -> None:
    for event in all_events(outcome.event) if plan.key and not outcome.error else ():
        if event["event"] == "blind":
            plan.key = None
            outcome.event["reason"] = f"not cached: {event['reason']}"
            return


def _save(call: Call, plan: CacheDecision, outcome: CallResult, parent: Scope) -> None:
    if plan.key and not outcome.error:
        try:
            with _tolerated(f"The result of {call.definition.name} was not cached."):
                Cache(parent.home).save(call, plan.key, outcome)
        except Unstorable as error:
            outcome.error = error
            outcome.event.update(status="failed", error=error_text(error))


def _hand_over(outcome: CallResult, parent: Scope) -> Any:
    # The parent keeps this call's events only if it will be cached, or sent back from an engine.
    if parent.cacheable or not parent.recorder:
        parent.events.append(outcome.event)
    if outcome.error:
        raise outcome.error
    return outcome.value


@contextmanager
def _tolerated(message: str) -> Iterator[None]:
    """A full disk must not cost the user a result that is already computed."""
    try:
        yield
    except StorageError as error:
        warn(f"{message} {error}")
