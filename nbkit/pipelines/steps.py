"""The decorators `step` and `pipeline`."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from numbers import Real
from pathlib import Path
from types import MethodType
from typing import TYPE_CHECKING, Any

import pandas as pd

from nbkit.errors import InputError
from nbkit.pipelines.calls import Call, Definition, Event
from nbkit.pipelines.execution import calling_scope, execute
from nbkit.pipelines.scopes import Scope
from nbkit.store.runs import Run, Runs
from nbkit.store.summaries import summarize

if TYPE_CHECKING:
    from nbkit.backends.cluster import Cluster


class Recorded:
    """A function whose calls are recorded. The undecorated one is ``__wrapped__``."""

    def __init__(self, function: Callable[..., Any], kind: str, **settings: Any) -> None:
        if not callable(function):
            given = summarize(function)
            raise InputError(f"@nk.{kind} decorates a function, not {given!r}. Name its options.")
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        lazy = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
        if any(test(function) for test in lazy):
            raise InputError(f"{name} must return its result to be a {kind}: it cannot yield or be async.")
        functools.update_wrapper(self, function, updated=())
        self._definition = Definition(function, kind, name, **settings)
        self._last: tuple[Path, Event] | None = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(Call(self._definition, args, kwargs), forced=False)

    def rerun(self, /, *args: object, **kwargs: object) -> Any:
        """Call it, and replace its cached result and those of the steps that it calls.

        Parameters
        ----------
        *args, **kwargs : object
            The function's own arguments.
        """
        return self._call(Call(self._definition, args, kwargs), forced=True)

    @property
    def last_run(self) -> Run | None:
        """The run that its latest call in this process was part of, if that was recorded."""
        return Runs(self._last[0]).get(self._last[1]["id"]) if self._last and self._last[1]["id"] else None

    def _call(self, call: Call, forced: bool) -> Any:
        with calling_scope(self._definition.name, call.arguments) as parent:
            self._note_run(parent)
            return execute(call, parent, forced)

    def _note_run(self, scope: Scope) -> None:
        if scope.recorder:
            self._last = scope.home, scope.recorder.run.row

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        bound = copy.copy(self)
        method = MethodType(self._definition.function, instance)
        bound._definition = dataclasses.replace(self._definition, function=method)
        return bound

    def _fingerprint_content_(self) -> object:
        return self._definition.function

    def __repr__(self) -> str:
        return f"<{'cached ' * self._definition.cache}{self._definition.kind} {self._definition.name}>"


class Step(Recorded):
    """A function decorated with `step`."""

    def map(
        self,
        items: Iterable[object],
        /,
        cluster: "Cluster | int | str | None" = None,
        *,
        rerun: bool = False,
        **shared: object,
    ) -> list[Any]:
        """Call the step once per item, side by side, and return the values in order.

        Cached items are not sent. If an item fails, the others still finish and are cached, and then the
        first error is raised. Engines need no access to the workspace.

        Parameters
        ----------
        items : iterable
            Each goes to the first parameter that `shared` does not name.
        cluster : Cluster, int, "serial" or ipyparallel.Client, default None
            Where the calls run: a cluster, a number of local engines, or ``"serial"`` for this process.
            ``None`` uses local engines that stay up for later calls.
        rerun : bool, default False
            Ignore cached results.
        **shared : object
            Arguments for every call.

        Examples
        --------
        >>> import nbkit as nk
        >>> @nk.step(cache=True)
        ... def power(base, exponent):
        ...     return base**exponent
        >>> power.map([2, 3], base=10, cluster="serial")
        [100, 1000]
        """
        from nbkit.pipelines.mapping import map_step

        if isinstance(items, str | pd.DataFrame) or not isinstance(items, Iterable):
            raise InputError(
                f"map takes a list of items, not {summarize(items)!r}. Pass what all the calls share "
                f"by name, as in {self._definition.name}.map([100, 150], data=table)."
            )
        with calling_scope(self._definition.name, shared) as parent:
            self._note_run(parent)
            return map_step(self._definition, list(items), shared, parent, cluster, rerun)


def step(
    function: Callable[..., Any] | None = None,
    *,
    cache: bool = False,
    trusted: bool = False,
    max_age: float | None = None,
) -> Step | Callable[..., Any]:
    """Make `function` a step. A call runs at once, returns the function's value, and is recorded.

    Parameters
    ----------
    function : callable, default None
        The function to record. Leave it out to pass options, as in ``@nk.step(cache=True)``.
    cache : bool, default False
        Declares that the result depends only on the step's inputs, so that it can be reused while these stay
        the same: its code, the helpers and globals that it uses, its arguments, the files, URLs and stored
        versions that it is given or reads, and library versions.
    trusted : bool, default False
        Allows cached models that hold your own classes. Opening those runs code from the workspace.
    max_age : float, default None
        The seconds for which a result may be reused although it rests on something that cannot be checked, such
        as a server's answer or today's date. ``None`` runs such a step every time.

    Examples
    --------
    >>> import nbkit as nk
    >>> @nk.step(cache=True)
    ... def square(x):
    ...     print("computing")
    ...     return x * x
    >>> square(4), square(4)
    computing
    (16, 16)
    >>> square.last_run
    Run 2 of square: completed
      square  reused  nothing changed
    """
    is_seconds = isinstance(max_age, Real) and not isinstance(max_age, bool) and float(max_age) >= 0
    if max_age is not None and not (is_seconds and cache):
        raise InputError(f"max_age needs cache=True and a number of seconds, 0 or more. It is {max_age!r}.")
    if function is None:
        return functools.partial(step, cache=cache, trusted=trusted, max_age=max_age)
    return Step(function, "step", cache=bool(cache), trusted=trusted, max_age=max_age)


def pipeline(function: Callable[..., Any] | None = None) -> Recorded | Callable[..., Any]:
    """Make `function` a pipeline: plain Python that calls steps. Each call of it is one run.

    Parameters
    ----------
    function : callable, default None
        The function to record. ``@nk.pipeline`` and ``@nk.pipeline()`` do the same.

    Examples
    --------
    >>> import nbkit as nk
    >>> @nk.step(cache=True)
    ... def double(x):
    ...     return 2 * x
    >>> @nk.pipeline
    ... def total(values):
    ...     return sum(double(x) for x in values)
    >>> total([1, 2, 1])
    8
    >>> total.last_run
    Run 1 of total: completed
      double  ran     no cached result yet
      double  ran     the argument x changed
      double  reused  nothing changed
    """
    return pipeline if function is None else Recorded(function, "pipeline")
