"""Decides from a table whether its rows depend on each other: through time, groups or copies."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from nbkit.data.columns.values import as_dates, as_numbers, typed
from nbkit.data.frames import column_names, without_attrs
from nbkit.data.lazy.hashing import value_hashes
from nbkit.data.splitting import names
from nbkit.data.splitting.copies import copied_share
from nbkit.data.splitting.probe import ROWS, Gap, Probe
from nbkit.errors import listing

SAMPLE_ROWS = 30_000
_FEWEST_ROWS = 40
_MOST_CANDIDATES, _MOST_COLUMNS = 3, 60
_WINDOWS = 60
_MOST_GAPS = 0.2
# How much larger the honest error must be, and by how many standard errors.
_GROUPS = _NEIGHBOURS = (1.05, 3.0)
# The same for a date that neither its name nor the rows' order marks as the time of an event.
_NEIGHBOURS_ALONE = (1.15, 3.5)
# For each gap of `Probe.look_ahead`. Two sets of trees differ a little by chance, so they must differ more.
_AHEAD = ((1.15, 3.0), (1.05, 2.2), (1.05, 2.2))


class Finding(NamedTuple):
    """`kind` is ``"time"``, ``"groups"`` or ``"copies"``, and `why` gives the evidence."""

    kind: str
    column: Hashable
    why: str


@dataclass
class Evidence:
    """A `sample` of a table's `total` rows, in their order, and for each id a sample of whole groups."""

    sample: pd.DataFrame
    total: int
    by_id: dict[Hashable, pd.DataFrame] = field(default_factory=dict)
    table: pd.DataFrame | None = None

    @classmethod
    def of(cls, data: pd.DataFrame) -> Self:
        data = without_attrs(data)
        return cls(_some(data, SAMPLE_ROWS), len(data), table=data)

    def grouped(self, name: Hashable) -> pd.DataFrame:
        """Rows among which the groups repeat as they do in the table. In a random sample, small ones would not."""
        if len(self.sample) == self.total or self.sample[name].duplicated().mean() > 0.5:
            return self.sample
        if self.table is None:
            return self.by_id.get(name, self.sample)
        return self.table[self.table[name].isin(_some(self.sample[name], ROWS).dropna())]


def time_values(column: pd.Series) -> np.ndarray | None:
    """Floats that sort as the times do, with NaN for gaps; ``None`` for a column that has no order."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return np.where(column.isna(), np.nan, column.cat.codes)
    value_type, column = typed(column.astype(object) if column.dtype == "category" else column)
    if value_type == "date":
        return (as_dates(column, "UTC") - np.datetime64(0, "us")) / np.timedelta64(1, "us")
    return as_numbers(column) if value_type == "number" else None


def date_columns(rows: pd.DataFrame, target: Hashable) -> list[Hashable]:
    """The columns that could be the rows' own time, the likeliest first."""
    found = [
        name
        for name, dtype in zip(column_names(rows), rows.dtypes.tolist(), strict=True)
        if name != target
        and (names.is_epoch(name) if dtype.kind in "iuf" else dtype.kind != "b" and _holds_dates(rows[name]))
        and not names.is_attribute_date(name)
    ]
    return sorted(found, key=lambda name: not names.is_event_date(name))[:_MOST_CANDIDATES]


def id_columns(rows: pd.DataFrame, target: Hashable) -> list[Hashable]:
    """The columns with an id's name."""
    return [name for name in column_names(rows) if name != target and names.fewest_groups(name)]


def detect(
    evidence: Evidence, target: Hashable, kinds: Collection[str], skip: Collection[Hashable] = ()
) -> Finding | None:
    """Find the first of `kinds` that random rows would leak through. The columns in `skip` are not tried.

    With both a time and groups, the usual job is the future of known groups, so the time comes first.
    """
    sample = _labelled(evidence.sample, target)
    if len(sample) < _FEWEST_ROWS:
        return None
    ids = [name for name in id_columns(sample, target) if name not in skip] if "groups" in kinds else []
    by_group = _group_findings(evidence, target, ids)
    for name in date_columns(sample, target) if "time" in kinds else ():
        if name not in skip and (why := _time_leak(sample, target, name)):
            # A date that each group has one of, such as when it first came, shares whatever the group does.
            owners = [each for each in ids if _is_fixed_within(evidence.grouped(each), name, each)]
            return next(_group_findings(evidence, target, owners), Finding("time", name, why))
    if finding := next(by_group, None):
        return finding
    total = round(evidence.total * len(sample) / len(evidence.sample))
    if "copies" in kinds and (shares := copied_share(sample, target, total)):
        return Finding(
            "copies",
            None,
            "{:.0%} of the rows have an exact copy, and chance explains {:.0%}".format(*shares),
        )
    return None


def _time_leak(sample: pd.DataFrame, target: Hashable, name: Hashable) -> str | None:
    times = time_values(sample[name])
    if times is None or np.isnan(times).mean() > _MOST_GAPS or len(np.unique(times[~np.isnan(times)])) < 5:
        return None
    sample, times = sample[~np.isnan(times)], times[~np.isnan(times)]
    steps = np.diff(times)
    is_sorted = abs(np.sign(steps[steps != 0]).mean()) > 0.8
    if target is None:
        return "the table is in that order" if is_sorted and names.is_event_date(name) else None
    # Runs of rows that are next to each other in time, spread over the whole period.
    order = np.lexsort((np.random.default_rng(0).random(len(times)), times))
    if len(order) > ROWS:
        starts = np.linspace(0, len(order) - ROWS // _WINDOWS, _WINDOWS).astype(int)
        order = order[(starts[:, None] + np.arange(ROWS // _WINDOWS)).ravel()]
    probe, times = _probe(sample.iloc[order], target, name), times[order]
    is_likely = is_sorted or names.is_event_date(name)
    for gap, least in zip(probe.look_ahead(times) if is_likely else (), _AHEAD, strict=False):
        if gap.exceeds(*least):
            return _figures(probe, gap, "later rows")
    gap = probe.neighbours_in_time(times)
    return (
        _figures(probe, gap, "other periods")
        if gap.exceeds(*_NEIGHBOURS if is_likely else _NEIGHBOURS_ALONE)
        else None
    )


def _group_findings(evidence: Evidence, target: Hashable, ids: list[Hashable]) -> Iterator[Finding]:
    """The ids whose rows are alike. The coarsest comes first, since it keeps the finer ones together too."""
    counts = {name: _codes(evidence.sample[name]).max() + 1 for name in ids}
    varied = [
        name
        for name in sorted(ids, key=counts.__getitem__)
        if counts[name] >= (names.fewest_groups(name) or 0)
    ]
    for name in varied[:_MOST_CANDIDATES]:
        rows = _labelled(evidence.grouped(name), target).dropna(subset=[name])
        codes = _codes(rows[name])
        repeats = len(rows) >= _FEWEST_ROWS and (np.bincount(codes)[codes] > 1).mean() >= 0.1
        if repeats and (why := _group_leak(rows, codes, target, name)):
            yield Finding("groups", name, why)


def _group_leak(rows: pd.DataFrame, codes: np.ndarray, target: Hashable, name: Hashable) -> str | None:
    # Whole groups where they are small, and a share of each where they are large.
    draws = np.random.default_rng(0).random(codes.max() + 1)[codes]
    rows = _some(rows[draws < max(ROWS / len(rows), 300 / (codes.max() + 1))], ROWS)
    if target is None:
        fixed = [
            each
            for each in rows.columns[:_MOST_COLUMNS]
            if each != name and _is_fixed_within(rows, each, name)
        ]
        return f"they share their {listing(fixed, 3)}" if fixed else None
    probe = _probe(rows, target, name)
    gap = probe.neighbours_in_groups(_codes(rows[name]))
    return _figures(probe, gap, "new ones") if gap.exceeds(*_GROUPS) else None


def _probe(rows: pd.DataFrame, target: Hashable, tried: Hashable) -> Probe:
    features = [name for name in rows.columns if name not in (target, tried)]
    return Probe(rows[features[:: 1 + len(features) // (_MOST_COLUMNS + 1)]], rows[target])


def _figures(probe: Probe, gap: Gap, where: str) -> str:
    flattered, honest = (f"{error:,.0f}" if error >= 1000 else f"{error:.3g}" for error in gap[:2])
    return f"a quick model's {probe.measure} is {flattered} on random rows, but {honest} on {where}"


def _holds_dates(column: pd.Series) -> bool:
    return column.dtype != "category" and typed(column.iloc[:20])[0] == "date"


def _is_fixed_within(rows: pd.DataFrame, name: Hashable, group: Hashable) -> bool:
    """Whether a column varies between the groups, and within none."""
    values, groups = _codes(rows[name]), _codes(rows[group])
    return values.max() > 0 and len(
        np.unique(groups * (values.max() + 1) + values)
    ) == groups.max() + 1 < len(rows)


def _codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(value_hashes(column))[0]


def _labelled(rows: pd.DataFrame, target: Hashable) -> pd.DataFrame:
    return rows if target is None or not rows[target].hasnans else rows[rows[target].notna().to_numpy()]


def _some(rows: Any, most: int) -> Any:
    """At most so many rows, drawn at random and left in their order."""
    if len(rows) <= most:
        return rows
    return rows.iloc[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
