"""Lets one expected table serve for pandas 2 and 3."""

from functools import partial

import pandas as pd
import pytest

from nbkit.compat.pandas import TEXT


def _as_in_pandas_3(table):
    if isinstance(table, pd.DataFrame):
        table = table.copy()
        for position in range(table.shape[1]):
            table.isetitem(position, _as_in_pandas_3(table.iloc[:, position]))
        return table
    if table.dtype == "category" and pd.api.types.infer_dtype(table.cat.categories) == "string":
        return table.cat.rename_categories(table.cat.categories.astype(TEXT))
    if table.dtype == object and pd.api.types.infer_dtype(table.dropna()) in ("string", "empty"):
        return table.astype(TEXT)
    return table.dt.as_unit("us") if table.dtype.kind == "M" and not table.dt.nanosecond.any() else table


def _compare(assert_equal, left, right, **options):
    assert_equal(_as_in_pandas_3(left), _as_in_pandas_3(right), **options)


@pytest.fixture(autouse=True)
def _comparisons_of_pandas_3(request, monkeypatch):
    """pandas 2 builds an expected table with objects for text, ``None`` for gaps, and dates in nanoseconds.

    `tests/compat` checks which dtypes nbkit gives there.
    """
    for name in ("assert_frame_equal", "assert_series_equal") if pd.__version__ < "3" else ():
        compare = partial(_compare, getattr(pd.testing, name))
        monkeypatch.setattr(request.module, name, compare, raising=False)
