"""A table's profile."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nbkit.data.profile.profiling import Profile
from nbkit.data.profile.statistics import ColumnProfile
from nbkit.ui.html import bar, card, cell_text, heading, join, notes, soft, table, tag
from nbkit.ui.plots import axes, literal
from nbkit.ui.views.data.column import ranked_bars, sparkline

_IN_FULL = 30
_FOLDED = 500
_MOST_BARS = 20


def html(report: Profile) -> Markup:
    columns = list(report.columns.values())
    if len(columns) > _IN_FULL + 10:
        columns = _most_telling_first(report)
        first, rest = columns[:_IN_FULL], columns[_IN_FULL:]
    else:
        first, rest = columns, []
    parts = [
        notes(report.findings),
        _full_table(report, first),
        _relation_note(report),
        _folded(report, rest),
        *map(soft, report.estimates),
    ]
    if report.notes:
        parts += [heading("Load notes"), *(soft(note) for note in report.notes)]
    return card("Profile", *parts, subtitle=report.headline)


def _most_telling_first(report: Profile) -> list[ColumnProfile]:
    """The target, then by relation to it; without one, flagged columns and those with most gaps."""
    flagged = {flag.column for flag in report.flags}

    def rank(column: ColumnProfile) -> tuple[bool, float, bool, int]:
        relation = float(np.nan_to_num(column.relation))
        return column.name != report.target, -relation, column.name not in flagged, -column.missing

    return sorted(report.columns.values(), key=rank)


def _full_table(report: Profile, columns: list[ColumnProfile]) -> Markup:
    header = ["column", "kind", "missing", "distinct", "distribution", "values"]
    rows = []
    for column in columns:
        name = tag("b", _cut(column.name, 40)) if column.name == report.target else _cut(column.name, 40)
        row = [name, column.kind, column.missing, column.distinct, sparkline(column), _values(column)]
        rows.append([*row, _relation(report, column)] if report.related_rows else row)
    return table([*header, "explains"] if report.related_rows else header, rows)


def _values(column: ColumnProfile) -> Markup:
    if column.histogram is None or column.distinct == 1:
        if column.kind in ("id", "text"):
            return tag("span", _cut(column.mode, 44), class_="nk-soft")
        shares = (column.vocabulary.head(3) / column.count).items()
        items = [join([_cut(v, 20), " ", tag("span", _percent(s), class_="nk-soft")]) for v, s in shares]
        return Markup(", ").join([*items, "…"] if column.distinct > 3 else items)
    median = f"{'' if column.exact else '≈ '}{cell_text(column.median)}"
    centre = f"median {median}, mean {cell_text(column.mean)} ± {cell_text(column.std)}"
    aside = tag("span", centre, class_="nk-soft") if column.kind == "numeric" else None
    return join([_range(column), Markup(" &ensp;"), aside])


def _range(column: ColumnProfile) -> str:
    return f"{cell_text(column.min)} to {cell_text(column.max)}"


def _relation(report: Profile, column: ColumnProfile) -> Markup:
    if np.isnan(column.relation):
        return tag("span", "target" if column.name == report.target else "", class_="nk-soft")
    number = tag("span", f"{column.relation:.0%}", style="display:inline-block;width:3em")
    return tag("span", number, bar(round(column.relation, 2), 60), style="white-space:nowrap")


def _relation_note(report: Profile) -> Markup:
    if not report.related_rows:
        return Markup()
    sampled = report.related_rows < report[report.target].count
    basis = f", estimated from {report.related_rows:,} rows" if sampled else ""
    return soft(f"Explains: the share of the target's variation that the column alone accounts for{basis}.")


def _folded(report: Profile, columns: list[ColumnProfile]) -> Markup:
    if not columns:
        return Markup()
    rows = [
        (_cut(c.name, 40), c.kind, c.missing, c.distinct, _range(c) if c.histogram is not None else "")
        for c in columns[:_FOLDED]
    ]
    why = "less related to the target" if report.related_rows else "after those with flags or gaps"
    summary = tag("summary", f"{len(columns):,} more columns, {why}", style="cursor:pointer;margin-top:6px")
    rest = soft(f"… and {len(columns) - _FOLDED:,} more in to_frame()" if len(columns) > _FOLDED else None)
    return tag("details", summary, table(["column", "kind", "missing", "distinct", "range"], rows), rest)


def _percent(share: float) -> str:
    return "<1%" if share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _cut(value: object, limit: int) -> str:
    text = str(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def plot(report: Profile, ax: Axes | None, column: Hashable | None = None) -> Axes:
    """Draw one `column`; or else the strongest relations to the target; or, without one, the gaps."""
    if column is not None:
        return report[column].plot(ax)
    if report.related_rows:
        shares, label = report.relations, f"share of {literal(report.target)} explained by the column alone"
    else:
        gaps: pd.Series = report.to_frame()["missing"] / report.rows
        shares, label = gaps.sort_values(ascending=False, kind="stable"), "share of rows missing"
    shown = shares.head(_MOST_BARS)
    ax = axes(ax, (6.4, 1.2 + 0.26 * max(len(shown), 4)))
    ranked_bars(ax, shown, label, "{:.1%}")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    if len(shown) < len(shares):
        ax.set_title(f"The top {len(shown)} of {len(shares):,} columns", loc="left")
    return ax
