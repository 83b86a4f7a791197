"""Tidies tables for any use: the same columns and values, less constants and gaps."""

import datetime
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nbkit.annotations import Table
from nbkit.compat.pandas import TEXT, with_usual_text
from nbkit.data.columns.kinds import as_meant, kind_of
from nbkit.data.columns.summaries import ColumnSummary, summarize_columns
from nbkit.data.columns.targets import labelled_rows, warn_of_unlabelled, without_unlabelled
from nbkit.data.columns.values import as_numbers, label_of
from nbkit.data.frames import as_pandas, column_names, is_lazy, require_columns, require_frame, without_attrs
from nbkit.data.lazy.passes import header, load_notes, mapped, results, with_attrs
from nbkit.data.lazy.scanning import scan, with_target
from nbkit.errors import InputError, counted, listing
from nbkit.files import PathLike
from nbkit.preparation.encoders.categories import MISSING, is_mostly_missing
from nbkit.preparation.fitting import uninformative


def clean(
    train: Table,
    *others: Table,
    target: Hashable | None = None,
    to: PathLike | Sequence[PathLike] | None = None,
    format: str = "parquet",
    storage_options: dict[str, Any] | None = None,
) -> pd.DataFrame | tuple[pd.DataFrame, ...]:
    """Drop constant and empty columns, and fill gaps, in every frame from the first one's statistics.

    Numbers and dates get their median, and categories their mode. Ids, free text and categories that are
    mostly gaps get ``"(missing)"``. Nothing is scaled or encoded.
    Each result lists what was done in ``attrs["clean_notes"]``.

    Parameters
    ----------
    train : DataFrame
        The rows that decide what is dropped and what fills a gap.
    *others : DataFrame
        More frames with the same columns, such as test rows. They may lack the target.
    target : column name, default None
        It is never filled. Rows without it are left out, with a warning.
    to : folder or URL, or a list with one for each table, default None
        For dask frames, which give dask frames: write the cleaned rows there, and read them from there.
    format : {"parquet", "csv"}, default "parquet"
        The format of the parts that are written.
    storage_options : dict, default None
        Passed to fsspec for a URL in `to`.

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
    train, others = as_pandas(train), tuple(map(as_pandas, others))
    headers = [header(frame) if is_lazy(frame) else require_frame(frame) for frame in (train, *others)]
    destinations = _destinations(to, (train, *others), format, storage_options)
    if is_lazy(train):
        found = scan(train, "Finding medians and modes", target, sample=0)
        cleaning, rows = Cleaning.fitted(found.features(target)), found.sample.total
        gaps = {name: summary.missing for name, summary in found.summaries.items()}
    else:
        train = train if target is None else labelled_rows(train, target)
        summaries = (summary for summary in summarize_columns(train) if summary.name != target)
        cleaning, rows, gaps = Cleaning.fitted(summaries), len(train), {}
    if not cleaning.fills:
        raise InputError(f"No feature varies in the {counted(rows, 'training row')}: none would be left.")
    for number, frame in enumerate(headers[1:], start=2):
        require_columns(frame, cleaning.fills, f"Table {number}")
    cleaned = [
        cleaning.apply_lazily(frame, target, None if number else gaps, destinations[number])
        if is_lazy(frame)
        else cleaning.apply(frame, target)
        for number, frame in enumerate((train, *others))
    ]
    return tuple(cleaned) if others else cleaned[0]


def _destinations(to: Any, frames: tuple[Any, ...], format: str, storage_options: Any) -> list[Any]:
    if to is None:
        return [None] * len(frames)
    from nbkit.data.writing import Destination

    if not all(map(is_lazy, frames)):
        raise InputError("to= is for lazy tables. Write a pandas frame with its to_parquet or to_csv.")
    folders = to if isinstance(to, list | tuple) else [to]
    destinations = [Destination.checked(folder, format, storage_options) for folder in folders]
    if not len(frames) == len(folders) == len({destination.folder for destination in destinations}):
        raise InputError(f"to= needs a folder of its own for each table, and there are {len(frames)}.")
    return destinations


@dataclass
class Cleaning:
    """Why each dropped column goes, and what fills the gaps in each of the others."""

    dropped: dict[Hashable, str] = field(default_factory=dict)
    fills: dict[Hashable, Any] = field(default_factory=dict)
    estimated: set[Hashable] = field(default_factory=set)

    @classmethod
    def fitted(cls, summaries: Iterable[ColumnSummary]) -> "Cleaning":
        cleaning = cls()
        for summary in summaries:
            if reason := uninformative(summary, gaps_tell=False):
                cleaning.dropped[summary.name] = reason
            else:
                cleaning.fills[summary.name] = _fill_of(as_meant(summary))
                if not summary.exact and summary.value_type != "label":
                    cleaning.estimated.add(summary.name)
        return cleaning

    def apply(self, frame: pd.DataFrame, target: Hashable | None) -> pd.DataFrame:
        # A target that is empty throughout marks rows that wait for a prediction.
        if target is not None and target in frame.columns and frame[target].notna().any():
            frame = without_unlabelled(frame, target)
        cleaned, gaps = self._tidied(without_attrs(frame))
        cleaned.attrs = {**frame.attrs, "clean_notes": self._notes(frame, gaps)}
        return cleaned

    def apply_lazily(self, data: Any, target: Any, gaps: dict[Hashable, int] | None, destination: Any) -> Any:
        """Clean a dask frame. Only the training table's `gaps` have been counted, and its unlabelled rows."""
        dtypes = header(data).dtypes
        # Every partition needs one dtype, whether or not it has gaps.
        whole = [
            name for name in self.fills if dtypes[name].kind in "iu" and isinstance(self.fills[name], float)
        ]
        floats = [name for name in whole if self.fills[name] % 1 and (gaps is None or gaps[name])]
        kept = {name: "float64" if name in floats else dtypes[name] for name in whole}
        kept |= {
            name: TEXT
            for name, fill in self.fills.items()
            if dtypes[name].kind == "b" and isinstance(fill, str)
        }
        target = target if target in dtypes.index else None
        if gaps is None and target is not None:
            counts = list(results(data, partial(_unlabelled, target=target), "Counting"))
            unlabelled, rows = np.sum(counts, axis=0)
            target = target if unlabelled < rows else None
            warn_of_unlabelled(unlabelled % max(rows, 1), target)
        cleaned = mapped(data, partial(self._tidied_part, target=target, dtypes=kept))
        cleaned = destination.write(cleaned) if destination else cleaned
        attrs = {"load_notes": load_notes(data), "clean_notes": self._notes(header(data), gaps)}
        return with_attrs(cleaned, attrs)

    def _tidied_part(self, part: pd.DataFrame, target: Any, dtypes: dict[Hashable, Any]) -> pd.DataFrame:
        return self._tidied(with_target(part, target))[0].astype(dtypes)

    def _tidied(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[Hashable, int]]:
        cleaned = frame.drop(columns=[name for name in self.dropped if name in frame.columns])
        counts = dict(zip(column_names(cleaned), cleaned.isna().sum().tolist(), strict=True))
        gaps = {name: counts[name] for name in self.fills}
        for name, fill in self.fills.items():
            if gaps[name]:
                cleaned[name] = _filled(cleaned[name], fill)
        return cleaned, gaps

    def _notes(self, frame: pd.DataFrame, gaps: dict[Hashable, int] | None) -> list[str]:
        notes = [f"Dropped {listing([name])}: {why}." for name, why in self.dropped.items() if name in frame]
        for name, fill in self.fills.items():
            if gaps is None or gaps[name]:
                filled = "any gaps" if gaps is None else counted(gaps[name], "gap")
                aside = ", an approximate median" * (name in self.estimated)
                notes.append(f"Filled {filled} in {listing([name])} with {listing([fill])}{aside}.")
        return notes


def _unlabelled(part: pd.DataFrame, number: int, target: Hashable) -> tuple[int, int]:
    return int(part[target].isna().sum()), len(part)


def _fill_of(summary: ColumnSummary) -> Any:
    if summary.value_type == "number":
        return summary.tally.median
    if summary.value_type == "date":
        # A date that occurs, so that a column of days gains no noon.
        return summary.moment(summary.tally.lower_median)
    is_category = kind_of(summary) in ("category", "boolean")
    return summary.mode if is_category and not is_mostly_missing(summary) else MISSING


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
        cell = _spelt_like(column.dropna(), fill)  # It may be a list or a dict, which fillna would unpack.
        if column.dtype != object:
            return column.fillna(cell)
        cells = np.where(column.isna(), np.fromiter([cell], object), column)
        return pd.Series(cells, column.index, object, column.name).infer_objects()
    if isinstance(fill, str):  # Codes such as 01067 and 80331, of which this table has only numbers.
        labels = column.astype(object).map(label_of, na_action="ignore")
        return with_usual_text(labels.astype(TEXT).fillna(fill))
    if isinstance(fill, bool | np.bool_) and column.dtype.kind in "iuf":
        return column.fillna(int(fill))
    if isinstance(fill, float) and column.dtype.kind in ("O" if fill.is_integer() else "Oiu"):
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
