"""How each training column is distributed: all that an explainer needs in order to do without the rows."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from itertools import chain, repeat, starmap
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT, dtype_name, to_dates
from nbkit.data.columns.blocks import frame_of, map_columns
from nbkit.data.columns.collector import collector_paused
from nbkit.data.columns.kinds import holds_text
from nbkit.data.columns.quartiles import binned
from nbkit.data.columns.summaries import ColumnSummary
from nbkit.data.columns.values import as_numbers, typed
from nbkit.data.columns.words import LEAST_ROWS, made_up_texts
from nbkit.data.frames import without_attrs
from nbkit.plain import name_from_json, name_to_json, plain_label

MOST_CATEGORIES = 1000
_FEW_CATEGORIES = 20
_MADE_UP_ROWS = 16
_WITHHELD = "(rare)"


@dataclass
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


@dataclass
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

        def of_column(name: Hashable, column: pd.Series) -> Bins | Categories:
            return _summarize(name, column, name in categorical, keep_unique, name in texts)

        def of_block(names: list[Hashable], block: np.ndarray) -> list[Any]:
            if block.dtype == bool:
                return _booleans(names, block)
            found = _bins(names, block.dtype, block.astype(float, copy=False), "number", None)
            return (
                [
                    of_column(each.name, pd.Series(values)) if each.name in categorical else each
                    for each, values in zip(found, block, strict=True)
                ]
                if len(categorical)
                else found
            )

        with collector_paused(X.shape[1]):
            return cls(list(map_columns(without_attrs(X), of_column, of_block)))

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
        picks = rows + (rows // 4 + 1) * np.arange(len(self.columns))[:, None]
        numbers = {at: c for at, c in enumerate(self.columns) if isinstance(c, Bins) and c.kind == "number"}
        others = {at: _typical(c, picks[at]) for at, c in enumerate(self.columns) if at not in numbers}
        block = _typical_numbers(list(numbers.values()), picks[list(numbers)])
        frame = frame_of(block, others, pd.RangeIndex(_MADE_UP_ROWS))
        return frame.set_axis(pd.Index(self.names, tupleize_cols=False), axis=1)

    def to_state(self) -> dict[str, Any]:
        """Return plain JSON data. A category that JSON cannot hold becomes its text."""
        return {"columns": [_column_state(column) for column in self.columns]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild what `to_state` described."""
        columns = [
            Bins(**column) if "cuts" in column else Categories(**column) for column in state["columns"]
        ]
        for column in columns:
            column.name = name_from_json(column.name)
        return cls(columns)


def local_times(dates: pd.Series) -> np.ndarray:
    """Return dates of any dtype as their own clock shows them."""
    return pd.DatetimeIndex(to_dates(dates)).tz_localize(None).to_numpy()


def ticks(times: np.ndarray, unit: str) -> np.ndarray:
    """Count dates since 1970, or durations, in `unit`s. A gap becomes NaN."""
    origin = np.datetime64(0, unit) if times.dtype.kind == "M" else np.timedelta64(0, unit)  # type: ignore[call-overload]
    return np.asarray((times - origin) / np.timedelta64(1, unit))  # type: ignore[call-overload]


def _typical_numbers(columns: list[Bins], picks: np.ndarray) -> np.ndarray:
    means = [each.means or [np.nan] for each in columns]
    sizes = np.array(list(map(len, means)), np.intp)[:, None]
    picked = np.fromiter(chain.from_iterable(means), float)[sizes.cumsum(axis=0) - sizes + picks % sizes]
    return np.where(np.array([each.whole for each in columns], bool)[:, None], picked.round(), picked)


def _typical(column: Bins | Categories, picks: np.ndarray) -> pd.Series:
    if isinstance(column, Categories):
        values = column.values or [np.nan]
        return pd.Series([values[pick % len(values)] for pick in picks.tolist()])
    picked = pd.Series(_typical_numbers([column], picks[None])[0])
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
        return _bins([name], column.dtype, as_numbers(values)[None], "number", None)[0]
    unit = next((unit for unit in ("D", "s", "ms") if not (ticks(times, unit) % 1 > 0).any()), "us")
    return _bins([name], dtype, np.floor(ticks(times, unit))[None], kind, unit)[0]


def _bins(names: list[Hashable], dtype: object, block: np.ndarray, kind: str, unit: str | None) -> list[Bins]:
    alike = {"dtype": repeat(dtype_name(dtype)), "kind": repeat(kind), "unit": repeat(unit)}
    fields: dict[str, Any] = {"name": names, **alike, **binned(block)}
    return list(starmap(Bins, zip(*(fields[key] for key in Bins.__dataclass_fields__), strict=False)))


def _booleans(names: list[Hashable], block: np.ndarray) -> list[Categories]:
    found = []
    for name, true in zip(names, block.sum(axis=1, dtype=float).tolist(), strict=True):
        counts = {False: block.shape[1] - true, True: true}
        values = sorted(filter(counts.get, counts), key=lambda value: -counts[value])
        found.append(
            Categories(name, "bool", 0, [counts[each] for each in values], values, True, None, False)
        )
    return found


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
