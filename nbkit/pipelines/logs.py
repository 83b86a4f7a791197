"""Scores, tables and figures that a step logs to its run."""

import io
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.frames import as_pandas
from nbkit.errors import InputError
from nbkit.pipelines.scopes import current_scope
from nbkit.redaction import redacted
from nbkit.store.contents import to_file
from nbkit.store.database import Files, add_file
from nbkit.store.registries import check_name
from nbkit.store.summaries import summarize
from nbkit.typed_json import Unstorable


def log(values: Mapping[str, object] | None = None, /, **named: object) -> None:
    """Log to the run of the step or pipeline that is running. A reused step's logs appear in the new run too.

    Parameters
    ----------
    values : dict, default None
        What to log, by name: a number or a short text, a table (a frame, a Series, or a result with
        ``to_frame``), or a matplotlib figure or axes.
    **named : object
        More values to log, as keyword arguments.

    Examples
    --------
    >>> import nbkit as nk
    >>> @nk.step
    ... def count(table):
    ...     nk.log(rows=len(table), first=table.head(3))
    >>> count(nk.example("iris"))
    >>> run = nk.Workspace().runs[-1]
    >>> run.scores, run.tables["first"].shape
    ({'rows': 150}, (3, 5))
    """
    scope = current_scope()
    if scope is None:
        raise InputError("nk.log works inside a function decorated with @nk.step or @nk.pipeline.")
    if not isinstance(values, Mapping | None):
        raise InputError("Log values by name, as in nk.log(rmse=9.7) or nk.log({'rmse': 9.7}).")
    for name, value in {**(values or {}), **named}.items():
        files: Files = {}
        kind, stored = _stored(check_name(name, "logged value"), value, files)
        scope.record({"event": "log", "name": name, "kind": kind, "value": stored}, files)
    scope.flush()


def _stored(name: str, value: Any, files: Files) -> tuple[str, Any]:
    if isinstance(value, Real | np.bool_ | str | None):
        return "score", summarize(redacted(value, name))
    value = as_pandas(value)
    if hasattr(value, "to_frame") and not isinstance(value, pd.DataFrame):
        value = value.to_frame()
    if isinstance(value, pd.DataFrame):
        try:
            return "table", to_file(value, files)
        except Unstorable as error:
            raise Unstorable(f"Cannot log the table {name!r}: {error}.") from error
    figure = value if hasattr(value, "savefig") else getattr(value, "figure", None)
    if not hasattr(figure, "savefig"):
        raise InputError(
            f"Cannot log {name!r}, which is of type {type(value).__name__}. "
            "Log a number, a text, a table, or a matplotlib figure or axes."
        )
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, bbox_inches="tight")  # type: ignore[union-attr]
    return "figure", {"file": add_file(files, buffer.getvalue(), "png")}
