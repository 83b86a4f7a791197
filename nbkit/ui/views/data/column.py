"""One column of a profile."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from nbkit.data.profile.statistics import STATISTICS, ColumnProfile
from nbkit.ui.colours import BLUE, GREY
from nbkit.ui.html import and_more, bar, card, cell_text, facts, heading, soft_span, table, tag
from nbkit.ui.plots import axes, literal

_MOST_BARS = 20


def html(column: ColumnProfile) -> Markup:
    known = [key for key in (*STATISTICS[1:], "relation") if not pd.isna(getattr(column, key))]
    parts = [facts({key: getattr(column, key) for key in known})]
    if column.histogram is not None:
        ends = (soft_span(cell_text(end)) for end in (column.min, column.max))
        width = 16 * max(len(column.histogram), 10)
        style = f"display:flex;justify-content:space-between;gap:1em;width:{16 * len(column.histogram)}px"
        parts += [sparkline(column, width, height=60), tag("div", *ends, style=f"{style};white-space:nowrap")]
    if column.count:
        shown = column.vocabulary.head(_MOST_BARS)
        rows = [(str(value), count, bar(count / shown.iloc[0])) for value, count in shown.items()]
        rest = and_more(column.distinct - len(shown))
        parts += [heading("Commonest values"), table(["value", "rows", ""], rows), rest]
    return card(str(column.name), *parts, subtitle=column.kind)


def sparkline(column: ColumnProfile, width: int = 100, height: int = 22) -> Markup:
    """A small histogram, or the counts of the commonest categories. A bin with any row stays visible."""
    counts = (column.vocabulary.head(10) if column.histogram is None else column.histogram).to_numpy()
    if not len(counts) or column.kind in ("id", "text"):
        return Markup()
    step = width // max(len(counts), 10)
    heights = np.ceil(counts / counts.max() * height).astype(int)
    path = "".join(f"M{at * step} {height}v-{h}h{step - 1}v{h}z" for at, h in enumerate(heights) if h)
    shape = tag("path", d=path, fill=GREY if column.histogram is None else BLUE)
    return tag("svg", shape, width=width, height=height, style="display:block;max-width:none")


def plot(column: ColumnProfile, ax: Axes | None) -> Axes:
    ax = axes(ax)
    if column.histogram is None:
        shown = column.vocabulary.head(_MOST_BARS)
        ranked_bars(ax, shown, "rows", "{:,.0f}")
        rest = f" (the commonest {len(shown)} of {column.distinct:,})" * (column.distinct > len(shown))
        ax.set_title(literal(column.name, 60) + rest, loc="left")
        return ax
    edges = column.histogram.index
    width = edges[1] - edges[0] if len(edges) > 1 else pd.Timedelta(days=1) if column.kind == "date" else 1
    one_value_each = len(edges) == 1 or (column.kind != "date" and width == 1 and edges[-1] == column.max)
    ax.bar(edges, column.histogram, width * 0.94, align="center" if one_value_each else "edge", color=BLUE)
    ax.set(xlabel=literal(column.name, 60), ylabel="rows")
    if column.kind == "date":
        ax.tick_params(axis="x", labelrotation=30)
    return ax


def ranked_bars(ax: Axes, values: pd.Series, label: str, number_format: str) -> None:
    """Draw a horizontal bar for each value, the first on top."""
    bars = ax.barh(range(len(values)), values, color=BLUE)
    ax.bar_label(bars, fmt=number_format, padding=3, fontsize="small")
    ax.set_xlim(0, values.max() * 1.15 if values.any() else 1)
    ax.locator_params(axis="x", nbins=5)
    ax.set_yticks(range(len(values)), [literal(name, 30) for name in values.index])
    ax.set(xlabel=label, ylim=(max(len(values), 3) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
