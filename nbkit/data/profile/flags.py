"""What a profile points out."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nbkit.data.columns.kinds import is_counter
from nbkit.data.columns.summaries import ColumnSummary, Tally
from nbkit.data.columns.targets import task_of
from nbkit.data.columns.values import typed
from nbkit.data.profile.statistics import ColumnProfile
from nbkit.errors import counted, listing

_TITLES = {
    "near-copy": "Near-copy of the target, so a likely leak",
    "formula": "Together these give the target exactly, so a likely leak",
    "time": "The rows' own time, by which split, train and search hold out",
    "groups": "Groups of alike rows, which split, train and search keep together",
    "copies": "Copied rows, which split, train and search keep together",
    "constant target": "The target is constant, so there is nothing to learn",
    "unlabelled": "Rows with no target, which training leaves out",
    "imbalance": "Imbalanced classes",
    "duplicates": "Duplicate rows",
    "gap code": "Likely gap codes, which load(na_values=…) reads as gaps",
    "infinite": "Infinite values, left out of the statistics",
    "id": "Looks like a row id",
    "text": "Free text",
    "constant": "Constant",
    "empty": "Empty",
    "sparse": "Mostly missing",
}
_CODE = re.compile(r"-?9+[789](\.9+)?|-9(\.9+)?|-1|-[1-9]00+")


@dataclass(frozen=True)
class Flag:
    """One finding, about a column or (if that is None) the whole table."""

    kind: str
    column: Hashable | None
    detail: str = ""


def flag_lines(flags: list[Flag], limit: int = 15) -> list[str]:
    """Put the flags into words, a line for each kind, gravest first."""
    lines = []
    for kind, title in _TITLES.items():
        if items := [_item(flag) for flag in flags if flag.kind == kind]:
            more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
            lines.append(f"{title}: {', '.join(items[:limit])}{more}.")
    return lines


def _item(flag: Flag) -> str:
    if flag.column is None:
        return flag.detail
    return listing([flag.column]) + (f" ({flag.detail})" if flag.detail else "")


def column_flags(summary: ColumnSummary, column: ColumnProfile) -> Iterator[Flag]:
    """Flag what the column shows by itself."""
    name = summary.name
    if summary.infinite:
        yield Flag("infinite", name, counted(summary.infinite, "row"))
    if column.kind in ("empty", "id", "text"):
        yield Flag(column.kind, name)
    elif is_counter(summary):
        yield Flag("id", name, "it counts up")
    elif summary.distinct == 1:
        yield Flag("constant", name, "apart from gaps" if summary.missing else "")
    elif column.kind == "numeric":
        for code, rows in gap_codes(summary.tally):
            yield Flag("gap code", name, f"{code:.12g} in {counted(rows, 'row')}")
    if summary.count and summary.missing > summary.rows / 2:
        yield Flag("sparse", name, f"{min(summary.missing / summary.rows, 0.99):.0%}")


def target_flags(target: ColumnSummary) -> Iterator[Flag]:
    """Flag what makes a target hard to learn."""
    if target.missing:
        yield Flag("unlabelled", None, f"{target.missing:,} of {target.rows:,}")
    if target.distinct == 1:
        yield Flag("constant target", target.name)
    elif target.count and task_of(target) == "classification":
        most, least = target.counts.argmax(), target.counts.argmin()
        if target.counts[most] >= 3 * target.counts[least]:
            rare, common = (
                f"{listing([target.values[at]])} has {counted(int(target.counts[at]), 'row')} "
                f"({target.counts[at] / target.count:.1%})"
                for at in (least, most)
            )
            yield Flag("imbalance", None, f"{rare}, {common}")


def is_near_copy(column: ColumnProfile, class_count: int) -> bool:
    """Say whether a column explains too much of the target to be an honest feature.

    One with about a value for each class needs less: a copy with 2% of its labels changed explains 92%.
    """
    return column.count >= 20 and column.relation >= (0.87 if column.distinct <= class_count + 1 else 0.97)


def gap_codes(tally: Tally) -> list[tuple[float, int]]:
    """Find values like -200 or 999 that lie apart at either end of the rest, and count their rows."""
    values, counts = tally.values, tally.counts
    first, last = values[:3], values[:-4:-1]
    low, high = _leading_codes(first[first < 0]), _leading_codes(last[last > 0])
    # Each end is judged against the body, without what may be codes at the other end.
    inner = values[low : len(values) - high].astype(float)
    if not 2 <= len(inner) < len(values):
        return []
    span, step = inner[-1] - inner[0], np.median(np.diff(inner))
    found = []
    for at in (*range(low), *range(len(values) - high, len(values))):
        distance = inner[0] - values[at] if at < low else values[at] - inner[-1]
        far = distance >= 3 * step and distance >= span * (0.5 if counts[at] > 1 else 3)
        stands_out = counts[at] > 1 and (distance >= 2 * step or counts[at] > 3 * counts[low])
        if far or (values[at] < 0 <= inner[0] and len(inner) >= 5 and stands_out):
            found.append((float(values[at]), int(counts[at])))
    return found


def _leading_codes(values: np.ndarray) -> int:
    return next((at for at, value in enumerate(values) if not _CODE.fullmatch(f"{value:.7g}")), len(values))


def duplicate_rows(data: pd.DataFrame, distinct: list[int]) -> int:
    """Count the rows that equal an earlier one, given how many `distinct` values each column has.

    The most varied columns go first, and each leaves only the rows that still have a twin.
    """
    if max(distinct) == len(data):
        return 0
    rows, groups = np.arange(len(data)), np.zeros(len(data), np.int64)
    for turn, position in enumerate(np.argsort(distinct)[::-1]):
        column = data.iloc[:, position]
        codes, values = pd.factorize(typed(column if len(rows) == len(data) else column.iloc[rows])[1])
        groups = pd.factorize(groups * (len(values) + 1) + codes + 1)[0] if turn else codes + 1
        twinned = np.bincount(groups)[groups] > 1
        rows, groups = rows[twinned], groups[twinned]
        if not len(rows):
            return 0
    return len(rows) - int(np.count_nonzero(np.bincount(groups)))
