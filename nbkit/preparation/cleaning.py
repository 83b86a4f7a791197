"""Tidies tables for any use: the same columns and values, less constants and gaps."""

import datetime
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nbkit.data.frames import require_columns, require_frame, without_attrs
from nbkit.data.kinds import kind_of
from nbkit.data.summaries import ColumnSummary, summarize_columns
from nbkit.data.targets import labelled_rows, without_unlabelled
from nbkit.data.values import as_numbers, label_of
from nbkit.errors import InputError, counted, listing
from nbkit.preparation.categories import MISSING
from nbkit.preparation.fitting import uninformative


def clean(train: pd.DataFrame, *others: pd.DataFrame, target: Hashable | None = None) -> Any:
    """Drop constant and empty columns, and fill gaps, in every frame from the first one's statistics.

    Numbers and dates get their median, categories their mode, and ids and free text ``"(missing)"``. Nothing
    is scaled or encoded. Each result lists what was done in ``attrs["clean_notes"]``.

    Parameters
    ----------
    train : DataFrame
        The rows that decide what is dropped and what fills a gap.
    *others : DataFrame
        More frames with the same columns, such as test rows. They may lack the target.
    target : column name, optional
        It is never filled. Rows without it are left out, with a warning.

    Returns
    -------
    DataFrame, or a tuple of them if `others` are given

    Examples
    --------
    >>> import pandas as pd, nbkit as nk
    >>> train = pd.DataFrame({"age": [20, 30, 70], "site": "web"})
    >>> train, test = nk.clean(train, pd.DataFrame({"age": [None, 90], "site": "shop"}))
    >>> test
        age
    0  30.0
    1  90.0
    """
    if others and isinstance(others[-1], str):
        raise InputError(f"clean takes tables first. Name the target by keyword: target={others[-1]!r}.")
    for frame in (train, *others):
        require_frame(frame)
    train = train if target is None else labelled_rows(train, target)
    cleaning = Cleaning.fitted(summary for summary in summarize_columns(train) if summary.name != target)
    if not cleaning.fills:
        raise InputError(
            f"No feature varies in the {counted(len(train), 'training row')}: none would be left."
        )
    for number, frame in enumerate(others, start=2):
        require_columns(frame, cleaning.fills, f"Table {number}")
    cleaned = [cleaning.apply(frame, target) for frame in (train, *others)]
    return tuple(cleaned) if others else cleaned[0]


@dataclass
class Cleaning:
    """Why each dropped column goes, and what fills the gaps in each of the others."""

    dropped: dict[Hashable, str] = field(default_factory=dict)
    fills: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def fitted(cls, summaries: Iterable[ColumnSummary]) -> "Cleaning":
        cleaning = cls()
        for summary in summaries:
            if reason := uninformative(summary, gaps_tell=False):
                cleaning.dropped[summary.name] = reason
            else:
                cleaning.fills[summary.name] = _fill_of(summary)
        return cleaning

    def apply(self, frame: pd.DataFrame, target: Hashable | None) -> pd.DataFrame:
        # A target that is empty throughout marks rows that wait for a prediction.
        if target is not None and target in frame.columns and frame[target].notna().any():
            frame = without_unlabelled(frame, target)
        dropped = [name for name in self.dropped if name in frame.columns]
        cleaned = without_attrs(frame).drop(columns=dropped)
        notes = [f"Dropped {listing([name])}: {self.dropped[name]}." for name in dropped]
        for name, fill in self.fills.items():
            if gaps := int(cleaned[name].isna().sum()):
                cleaned[name] = _filled(cleaned[name], fill)
                notes.append(f"Filled {counted(gaps, 'gap')} in {listing([name])} with {listing([fill])}.")
        cleaned.attrs = {**frame.attrs, "clean_notes": notes}
        return cleaned


def _fill_of(summary: ColumnSummary) -> Any:
    if summary.value_type == "number":
        return summary.tally.median
    if summary.value_type == "date":
        # A date that occurs, so that a column of days gains no noon.
        return summary.moment(summary.tally.lower_median)
    return summary.mode if kind_of(summary) in ("category", "boolean") else MISSING


def _filled(column: pd.Series, fill: Any) -> pd.Series:
    """Fill the gaps, and change the dtype only where it cannot hold `fill`."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return (column if fill in column.cat.categories else column.cat.add_categories([fill])).fillna(fill)
    if column.dtype.kind == "m":
        return column.fillna(pd.Timedelta(seconds=fill).as_unit(column.dt.unit))
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.fillna(pd.Period(fill, column.dtype.freq))
    if column.isna().all():
        return pd.Series(fill, index=column.index)
    if column.dtype == object or isinstance(column.dtype, pd.StringDtype):
        return column.fillna(_spelt_like(column.dropna(), fill)).infer_objects()
    if isinstance(fill, float) and column.dtype.kind in "iu" and not fill.is_integer():
        return pd.Series(as_numbers(column), index=column.index).fillna(fill)
    return column.fillna(fill)


def _spelt_like(cells: pd.Series, fill: Any) -> Any:
    """Return `fill` in the Python type of the `cells` around it."""
    first = cells.iloc[0]
    if isinstance(fill, str):
        return (
            next((cell for cell in cells if label_of(cell) == fill), fill) if cells.dtype == object else fill
        )
    if isinstance(first, str):
        return label_of(fill).removesuffix(" 00:00:00")
    return fill.date() if isinstance(fill, pd.Timestamp) and type(first) is datetime.date else fill
