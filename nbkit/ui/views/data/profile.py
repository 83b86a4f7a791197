"""A table's profile."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nbkit.data.profile.profiling import Profile
from nbkit.data.profile.statistics import ColumnProfile
from nbkit.ui import html as h
from nbkit.ui.plots import axes, literal
from nbkit.ui.views.data.column import ranked_bars, sparkline

_IN_FULL = 30
_FOLDED = 500
_MOST_BARS = 20


def html(report: Profile) -> Markup:
    shown, folded = list(report.columns.values()), Markup()
    if len(shown) > _IN_FULL + 10:
        ranked = _most_informative_first(report)
        shown, folded = ranked[:_IN_FULL], _folded(report, ranked[_IN_FULL:])
    parts = [h.notes(report.findings), _full_table(report, shown), _relation_note(report), folded]
    parts += map(h.soft, report.estimates)
    if report.notes:
        parts += [h.heading("Load notes"), *(h.soft(note) for note in report.notes)]
    return h.card("Profile", *parts, subtitle=report.headline)


def _most_informative_first(report: Profile) -> list[ColumnProfile]:
    """The target first, then by strength of relation to it, then flagged columns, then by missing values."""
    flagged = {flag.column for flag in report.flags}

    def rank(column: ColumnProfile) -> tuple[bool, float, bool, int]:
        relation = float(np.nan_to_num(column.relation))
        return column.name != report.target, -relation, column.name not in flagged, -column.missing

    return sorted(report.columns.values(), key=rank)


def _full_table(report: Profile, columns: list[ColumnProfile]) -> Markup:
    """A column's name and counts stand above its values, so that a narrow page has room for both."""
    header = ["column", "distribution"]
    rows = []
    for column in columns:
        name = h.tag("b", h.shortened(column.name, 60), style="font-weight:600;overflow-wrap:anywhere")
        kind = h.unbroken(h.soft_span(f"{column.kind}, {column.distinct:,} distinct"))
        gaps = (
            h.join([h.soft_span(", "), h.unbroken(f"{column.missing:,} missing")]) if column.missing else None
        )
        row = [h.stacked(h.join([name, " ", kind, gaps]), _values(column)), sparkline(column, 80)]
        rows.append([*row, _relation(report, column)] if report.related_rows else row)
    return h.table([*header, "explains"] if report.related_rows else header, rows)


def _values(column: ColumnProfile) -> Markup:
    """A line that breaks only between its items."""
    if column.histogram is None or column.distinct == 1:
        if column.kind in ("id", "text"):
            return h.soft_span(h.shortened(column.mode, 44))
        shares = (column.vocabulary.head(3) / column.count).items()
        items = [h.unbroken(h.shortened(v, 20), " ", h.soft_span(_percent(share))) for v, share in shares]
        return Markup(", ").join(items) + ("\N{NO-BREAK SPACE}…" if column.distinct > 3 else "")
    if column.kind != "numeric":
        return h.join([_range(column)])
    median = f"median {'' if column.exact else '≈ '}{h.cell_text(column.median)}"
    mean = f"mean {h.cell_text(column.mean)} ± {h.cell_text(column.std)}"
    return Markup(", ").join(map(h.unbroken, [_range(column), h.soft_span(median), h.soft_span(mean)]))


def _range(column: ColumnProfile) -> str:
    return f"{h.cell_text(column.min)} to {h.cell_text(column.max)}"


def _relation(report: Profile, column: ColumnProfile) -> Markup:
    if np.isnan(column.relation):
        return h.soft_span("target" if column.name == report.target else "")
    return h.stacked(f"{column.relation:.0%}", h.bar(round(column.relation, 2), 52))


def _relation_note(report: Profile) -> Markup:
    if not report.related_rows:
        return Markup()
    sampled = report.related_rows < report[report.target].count
    basis = f", estimated from {report.related_rows:,} rows" if sampled else ""
    return h.soft(f"Explains: the share of the target's variation that the column alone accounts for{basis}.")


def _folded(report: Profile, columns: list[ColumnProfile]) -> Markup:
    rows = [
        (h.shortened(c.name, 40), c.kind, c.missing, c.distinct, _range(c) if c.histogram is not None else "")
        for c in columns[:_FOLDED]
    ]
    why = "less related to the target" if report.related_rows else "after those with flags or gaps"
    style = "cursor:pointer;margin-top:6px"
    summary = h.tag("summary", f"{len(columns):,} more columns, {why}", style=style)
    shown = h.table(["column", "kind", "missing", "distinct", "range"], rows)
    return h.tag("details", summary, shown, h.and_more(len(columns) - _FOLDED, " in to_frame()"))


def _percent(share: float) -> str:
    return "<1%" if share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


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
