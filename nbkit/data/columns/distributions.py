"""How each training column is distributed: all that an explainer needs in order to do without the rows."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT, dtype_name, to_dates
from nbkit.data.columns.kinds import holds_text
from nbkit.data.columns.summaries import ColumnSummary
from nbkit.data.columns.values import as_numbers, typed
from nbkit.data.columns.words import LEAST_ROWS, made_up_texts
from nbkit.plain import name_from_json, name_to_json, plain_label

MOST_CATEGORIES = 1000
_FEW_NUMBERS = 5
_FEW_CATEGORIES = 20
_MADE_UP_ROWS = 16
_WITHHELD = "(rare)"
_QUARTILES = [25, 50, 75]


@dataclass(frozen=True)
class Bins:
    """A column of numbers, dates or durations. Bin ``i`` holds ``cuts[i - 1] < x <= cuts[i]``.

    Dates and durations are counted in whole `unit`s ("D", "s", "ms" or "us"), dates on the local clock.
    """

    name: Hashable
    dtype: str
    missing: int
    counts: list[int]
    kind: str
    unit: str | None
    whole: bool
    cuts: list[float]
    lows: list[float]
    highs: list[float]
    means: list[float]
    stds: list[float]


@dataclass(frozen=True)
class Categories:
    """A column of categories, the most frequent first. `declared` are those of a categorical dtype."""

    name: Hashable
    dtype: str
    missing: int
    counts: list[float]
    values: list[Any]
    complete: bool
    declared: list[Any] | None
    ordered: bool


@dataclass(frozen=True)
class Distributions:
    """Bins and frequencies of each column of a table, one column at a time, so no row can be rebuilt.

    Examples
    --------
    >>> age = Distributions.from_frame(pd.DataFrame({"age": range(20, 61)})).columns[0]
    >>> age.cuts, age.counts
    ([30.0, 40.0, 50.0], [11, 10, 10, 10])
    """

    columns: list[Bins | Categories]

    @classmethod
    def from_frame(
        cls,
        X: pd.DataFrame,
        *,
        categorical: Collection[Hashable] = (),
        keep_unique: bool = False,
        texts: Collection[Hashable] = (),
    ) -> Self:
        """Summarize the raw columns of `X`.

        The columns named in `categorical` count as categories although they hold numbers. Unless `keep_unique`,
        rare values are withheld. In free text, untidy categories and the columns named in `texts`, made-up texts
        of common words stand in for the values of under five rows. Among ids, the empty text stands in for
        those that occur once.
        """
        return cls(
            [
                _summarize(name, column, name in categorical, keep_unique, name in texts)
                for name, column in X.items()
            ]
        )

    @property
    def names(self) -> list[Hashable]:
        """The columns' names, in order."""
        return [column.name for column in self.columns]

    @property
    def incomplete(self) -> list[Hashable]:
        """The columns of which some values are withheld."""
        return [each.name for each in self.columns if isinstance(each, Categories) and not each.complete]

    def made_up_rows(self) -> pd.DataFrame:
        """Return a few mixes of the bins' means and the commonest categories.

        Saved files hold a model's answers for these rows, so they must never change.
        """
        rows = np.arange(_MADE_UP_ROWS)
        columns = [_typical(c, rows + (rows // 4 + 1) * at) for at, c in enumerate(self.columns)]
        frame = pd.DataFrame(dict(enumerate(columns)))
        return frame.set_axis(pd.Index(self.names, tupleize_cols=False), axis=1)

    def to_state(self) -> dict[str, Any]:
        """Return plain JSON data. A category that JSON cannot hold becomes its text."""
        return {"columns": [_column_state(column) for column in self.columns]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild what `to_state` described."""
        columns = [{**column, "name": name_from_json(column["name"])} for column in state["columns"]]
        return cls([Bins(**column) if "cuts" in column else Categories(**column) for column in columns])


def local_times(dates: pd.Series) -> np.ndarray:
    """Return dates of any dtype as their own clock shows them."""
    return pd.DatetimeIndex(to_dates(dates)).tz_localize(None).to_numpy()


def ticks(times: np.ndarray, unit: str) -> np.ndarray:
    """Count dates since 1970, or durations, in `unit`s. A gap becomes NaN."""
    origin = np.datetime64(0, unit) if times.dtype.kind == "M" else np.timedelta64(0, unit)  # type: ignore[call-overload]
    return np.asarray((times - origin) / np.timedelta64(1, unit))  # type: ignore[call-overload]


def _typical(column: Bins | Categories, picks: np.ndarray) -> pd.Series:
    values = (column.values if isinstance(column, Categories) else column.means) or [np.nan]
    picked = pd.Series([values[pick % len(values)] for pick in picks])
    if isinstance(column, Categories):
        return picked
    picked = picked.round() if column.whole else picked
    if column.kind == "number":
        return picked
    convert: Any = to_dates if column.kind == "date" else pd.to_timedelta
    return convert(picked, unit=column.unit)


def _column_state(column: Bins | Categories) -> dict[str, Any]:
    if isinstance(column, Categories):
        declared = column.declared and [plain_label(value) for value in column.declared]
        column = replace(column, values=[plain_label(value) for value in column.values], declared=declared)
    return {**vars(column), "name": name_to_json(column.name)}


def _summarize(
    name: Hashable, column: pd.Series, categorical: bool, keep_unique: bool, is_text: bool
) -> Bins | Categories:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    value_type, values = typed(column)
    held = pd.api.types.infer_dtype(column)
    if categorical or value_type in ("label", "boolean") or held == "empty":
        return _categories(name, column, keep_unique, is_text or (None if value_type == "label" else False))
    if value_type == "date":
        # The explainer decodes dates to this dtype. Objects with a time zone have been brought to UTC.
        dtype = values.dtype if held == "datetime" and values.dt.tz else column.dtype
        dtype = "str" if held == "string" else dtype
        kind, times = "date", local_times(values)
    elif held.startswith("timedelta"):
        kind, dtype, times = "duration", column.dtype, pd.to_timedelta(column).to_numpy()
    else:
        return _bins(name, column.dtype, as_numbers(values), "number", None)
    unit = next((unit for unit in ("D", "s", "ms") if not (ticks(times, unit) % 1 > 0).any()), "us")
    return _bins(name, dtype, np.floor(ticks(times, unit)), kind, unit)


def _bins(name: Hashable, dtype: object, numbers: np.ndarray, kind: str, unit: str | None) -> Bins:
    values = np.sort(numbers[np.isfinite(numbers)])
    whole = bool((values == np.floor(values)).all())
    cuts = _cuts(values, whole)
    parts = np.split(values, np.searchsorted(values, cuts, side="right")) if len(values) else []
    return Bins(
        name=name,
        dtype=dtype_name(dtype),
        missing=int(np.isnan(numbers).sum()) if len(values) else len(numbers),
        counts=[len(part) for part in parts],
        kind=kind,
        unit=unit,
        whole=whole,
        cuts=cuts.tolist(),
        lows=[float(part[0]) for part in parts],
        highs=[float(part[-1]) for part in parts],
        means=[float(part.mean()) for part in parts],
        stds=[float(part.std()) for part in parts],
    )


def _cuts(values: np.ndarray, whole: bool) -> np.ndarray:
    """Cut sorted values at their quartiles. A value that fills two quartiles gets a bin to itself."""
    distinct = np.unique(values)
    if len(distinct) <= _FEW_NUMBERS:
        return distinct[:-1]
    cuts = np.percentile(values, _QUARTILES)
    if cuts[1] in (cuts[0], cuts[2]):
        spike = cuts[1]
        cuts = np.r_[np.percentile(values[values != spike], _QUARTILES), np.nextafter(spike, -np.inf), spike]
    cuts = np.unique(np.floor(cuts) if whole else cuts)
    ends, first = np.unique(np.searchsorted(values, cuts, side="right"), return_index=True)
    return cuts[first[(ends > 0) & (ends < len(values))]]  # No bin is empty.


def _categories(name: Hashable, column: pd.Series, keep_unique: bool, is_text: bool | None) -> Categories:
    try:
        codes, uniques = pd.factorize(column)
    except TypeError:  # Cells such as lists cannot be counted as they are.
        codes, uniques = pd.factorize(column.map(str, na_action="ignore"))
    counts = np.bincount(codes[codes >= 0], minlength=len(uniques)).astype(float)
    withheld = not keep_unique and bool((counts < LEAST_ROWS).any())
    if withheld and (is_text or (is_text is None and holds_text(_as_labels(name, uniques, counts)))):
        uniques, counts = _without_rare(uniques, counts)
    elif withheld := withheld and (counts == 1).sum() > max(_FEW_CATEGORIES, counts.sum() / 2):
        uniques, counts = _without_unique(uniques, counts)
    order = np.lexsort(
        (pd.Index(uniques).astype(TEXT).argsort().argsort(), -counts)
    )  # Never the rows' order.
    kept, counts = _thinned(order, counts[order])
    declared = isinstance(column.dtype, pd.CategoricalDtype) and not withheld
    return Categories(
        name=name,
        dtype="object" if withheld else dtype_name(column.dtype),
        missing=int((codes < 0).sum()),
        counts=counts.tolist(),
        values=uniques[kept].tolist(),
        complete=not withheld and len(kept) == len(order),
        declared=column.cat.categories.tolist() if declared else None,
        ordered=declared and bool(column.cat.ordered),
    )


def _as_labels(name: Hashable, uniques: pd.Index, counts: np.ndarray) -> ColumnSummary:
    return ColumnSummary(
        name, "label", int(counts.sum()), pd.Index(uniques.astype(object)).astype(TEXT), counts
    )


def _without_rare(uniques: pd.Index, counts: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """Give the rare values' rows to made-up texts or, with no common word, to the other values."""
    rare = counts < LEAST_ROWS
    common = pd.Series(counts[~rare], pd.Index(uniques[~rare].tolist(), dtype=object))
    made_up = [
        text
        for text in made_up_texts(pd.Index(uniques.astype(object)).astype(TEXT), counts)
        if text not in common
    ]
    if not made_up and len(common):
        return common.index, common.to_numpy() * counts.sum() / common.sum()
    made_up = made_up[: int(counts[rare].sum())] or [_WITHHELD]
    shares = np.full(len(made_up), counts[rare].sum() / len(made_up))
    return pd.Index([*common.index, *made_up], dtype=object), np.r_[common, shares]


def _without_unique(uniques: pd.Index, counts: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    shared = (counts > 1) & np.asarray(uniques.astype(object) != "")
    return pd.Index([*uniques[shared], ""], dtype=object), np.r_[counts[shared], counts[~shared].sum()]


def _thinned(order: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the most frequent categories, and an even pick of the others that carries all their rows."""
    if len(order) <= MOST_CATEGORIES:
        return order, counts
    half = MOST_CATEGORIES // 2
    picked = np.linspace(half, len(order) - 1, half).astype(int)
    tail = counts[picked] * counts[half:].sum() / counts[picked].sum()
    return np.r_[order[:half], order[picked]], np.r_[counts[:half], tail]
