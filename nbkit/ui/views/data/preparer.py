"""What a preparer did to each column."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from nbkit.data.columns.values import as_numbers
from nbkit.errors import counted
from nbkit.preparation.preparer import Preparer
from nbkit.ui.colours import BLUE, GREY
from nbkit.ui.html import and_more, card, join, notes, soft, soft_span, stacked, table, tag
from nbkit.ui.plots import axes, literal

_SHOWN, _BINS = 60, 40


def html(preparer: Preparer) -> Markup:
    settings = ", ".join(f"{k}={v!r}" for k, v in preparer.get_params(deep=False).items() if v is not None)
    if not hasattr(preparer, "plan_"):
        return card("Preparer", soft(settings), subtitle="Not fitted yet")
    report = preparer.to_frame().rename(index=str)
    sizes = f"{counted(len(report), 'column')} in, {len(preparer.source_columns_):,} out"
    subtitle = f"{sizes}, fitted on {counted(preparer.plan_.rows, 'row')}"
    counts = ["gaps", *["outliers"] * bool(preparer.outliers), "outputs"]
    rows = [
        [stacked(join([tag("b", name), " ", soft_span(line["kind"])]), line["action"]), *line[counts]]
        for name, line in report.head(_SHOWN).iterrows()
    ]
    body = table(["column, and what is done to it", *counts], rows) + and_more(
        len(report) - _SHOWN, " in to_frame()"
    )
    return card("Preparer", notes(preparer.notes_), body, subtitle=subtitle)


def before_and_after(preparer: Preparer, before: pd.Series) -> Figure:
    """Histograms of a column of numbers as it is and as prepared, in the same bins: only a change shows."""
    steps = next(column for column in preparer.plan_.columns if column.name == before.name).numbers[0]
    origin, unit = steps.mean or 0.0, steps.std or 1.0
    raw = as_numbers(before)
    raw = np.where(np.isinf(raw), np.nan, raw)
    # Both are counted in the column's own units, where rounding cannot move a value into the next bin.
    sides = [("Before", raw, GREY, 0.0, 1.0), ("After", steps.filled(steps.fenced(raw)), BLUE, origin, unit)]
    both = np.concatenate([numbers for _, numbers, *_ in sides])
    edges = np.histogram_bin_edges(both[np.isfinite(both)], _BINS)
    figure = Figure(figsize=(6.4, 2.2), layout="constrained")
    for ax, (title, numbers, colour, shift, scale) in zip(
        figure.subplots(1, 2, sharey=True), sides, strict=True
    ):
        counts = np.histogram(numbers[np.isfinite(numbers)], edges)[0]
        axes(ax).stairs(counts, (edges - shift) / scale, fill=True, color=colour)
        ax.set_title(f"{title}: {counted(int(np.isnan(numbers).sum()), 'gap')}", loc="left", fontsize=10)
        ax.set_xlabel(literal(before.name, 28) + ", scaled" * ((shift, scale) != (0, 1)))
        ax.locator_params(nbins=4)
    figure.axes[0].set_ylabel("rows")
    return figure
