"""Types of the arguments that several public calls share."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd


class Estimator(Protocol):
    """An object with scikit-learn's interface."""

    def fit(self, X: Any, y: Any) -> Any: ...


class LazyTable(Protocol):
    """A dask frame, or a Polars or Arrow table. Those libraries are optional, so their classes are not named."""

    def __getattr__(self, name: str) -> Any: ...
    def __getitem__(self, key: Any) -> Any: ...


Table = pd.DataFrame | LazyTable
# A table, one row as a Series or a dict, a dict of columns, or a list of dicts.
RowsLike = Table | pd.Series | Mapping[Any, Any] | Sequence[Mapping[Any, Any]]
# A column's name, or a value for each row.
PerRow = Hashable | pd.Series | np.ndarray | Sequence[Any]
