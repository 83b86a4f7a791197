"""``load(like=...)``: the types that a model, a schema or a frame gives to a file's columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nbkit.compat.pandas import TEXT, dtype_named
from nbkit.data.reading.syntax.tokens import CERTAIN_GAPS, GAPS
from nbkit.errors import InputError

_DTYPE_BY_KIND = {"numeric": "int64", "boolean": "bool", "date": "datetime64[us]"}
_DTYPE_BY_KIND |= dict.fromkeys(["category", "text"], "str")
_DTYPE_BY_CONTENT = {"boolean": "bool", "integer": "int64", "floating": "float64"}
_DTYPE_BY_CONTENT |= dict.fromkeys(["date", "datetime"], "datetime64[us]")


@dataclass(frozen=True)
class Template:
    """A column is parsed as `read`, and gets `dtype` if its values allow. In text, `gaps` are the gap words."""

    read: Any
    dtype: Any
    gaps: frozenset[str] = frozenset()


def templates_of(like: Any) -> dict[str, Template]:
    """A template for each column whose type `like` settles. Models and schemas lie above this package."""
    if like is None:
        return {}
    if hasattr(type(like), "dtypes") and hasattr(like, "columns"):
        frame = like if isinstance(like, pd.DataFrame) else like._meta
        found = {name: _of_column(column) for name, column in frame.items()}
    elif hasattr(like, "distributions") and isinstance(getattr(like, "schema", None), dict):
        found = _of_model(like)
    elif isinstance(getattr(like, "columns", None), dict):
        kinds = {name: rule for name, rule in like.columns.items() if rule.kind in _DTYPE_BY_KIND}
        found = {name: _template(_DTYPE_BY_KIND[rule.kind], rule.values) for name, rule in kinds.items()}
    else:
        raise InputError(f"like= takes a Model, a Schema or a DataFrame, not a {type(like).__name__}.")
    return {str(name): template for name, template in found.items() if template}


def _of_column(column: pd.Series) -> Template | None:
    dtype, values = column.dtype, None
    if len(column) and column.isna().all() and dtype != TEXT:
        return None  # An empty column is floats only for want of values.
    if dtype.kind == "O" and len(column):
        dtype = _DTYPE_BY_CONTENT.get(pd.api.types.infer_dtype(column), dtype)
        values = column[column.isin(GAPS)].unique()
    return _template(dtype, values)


def _of_model(model: Any) -> dict[Any, Template | None]:
    found = {}
    for column in model.distributions.columns:
        dtype, values = model.schema[column.name], getattr(column, "values", None)
        if dtype == "category" and column.declared:
            dtype = pd.CategoricalDtype(column.declared, column.ordered)
        elif dtype == "object" and values is None:
            dtype = {"number": "float64", "date": "datetime64[us]"}.get(column.kind, dtype)
        elif dtype == "object":
            dtype = _DTYPE_BY_CONTENT.get(pd.api.types.infer_dtype(values), dtype)
        found[column.name] = _template(dtype, values)
    classes = [*model.problem.labels, *model.problem.rest]
    if classes and all(isinstance(label, str) for label in classes):
        found[model.target] = _template("str", classes)
    return found


def _template(dtype: Any, values: Iterable[Any] | None) -> Template | None:
    """`values` are the known categories. A gap word that is not among them was a gap."""
    try:
        read = dtype = dtype_named(dtype)
    except (TypeError, NotImplementedError):
        return None
    if isinstance(dtype, pd.CategoricalDtype):
        read, values = (
            (TEXT, None) if dtype.categories is None else (dtype.categories.dtype, dtype.categories)
        )
    if read.kind in "biufM":
        return Template(read, dtype)
    if not pd.api.types.is_string_dtype(read):
        return None
    return Template(TEXT, dtype, CERTAIN_GAPS if values is None else GAPS.difference(map(str, values)))
