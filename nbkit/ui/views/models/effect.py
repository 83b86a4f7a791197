"""A column's effect as HTML and as a plot: a line for numbers and dates, a dot for each category.

`chart` gives the script-free picture alone, to be put in any `nbkit.ui.html.card`.
"""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from nbkit.data.levels import conditions
from nbkit.errors import counted
from nbkit.models.effects import Effect
from nbkit.ui import html as h
from nbkit.ui import svg
from nbkit.ui.colours import BLUE, GREY, colour_of
from nbkit.ui.plots import axes, legend_above, literal

_WIDTH = 180
_DENSITY_HEIGHT, _DENSITY_BARS = 0.18, 30


def html(effect: Effect) -> Markup:
    """The chart, with its title and notes."""
    return h.card(effect.title, h.notes(effect.notes), chart(effect))


def chart(effect: Effect) -> Markup:
    """The average prediction by value, with the rows' density, and a line on how to read them."""
    table, average = (
        effect.to_frame(),
        f"The dashed line is the overall average, {h.cell_text(effect.typical)}.",
    )
    if not _has_line(effect):
        return _categories(effect) + h.soft(average)
    x, y, across, up = _line(effect)
    picture = svg.Chart(across, up)
    marks = [picture.floor(*_density(effect, x), GREY), picture.level(effect.typical, GREY)]
    marks += [picture.line(x, y, BLUE), picture.dots(x, y, BLUE, 1)]
    gaps = (
        f" Where it is missing ({counted(int(rows), 'row')}), the prediction is {h.cell_text(prediction)}."
        for _, prediction, rows in table[table["value"].isna()].itertuples(index=False)
    )
    legend = f"{average} Grey bars show where the rows are.{''.join(gaps)}"
    return picture.html(marks, conditions.title(effect.column), f"Average {effect.output}") + h.soft(legend)


def plot(effect: Effect, ax: Axes | None) -> Axes:
    """Draw the average prediction by value, and the rows' density."""
    name, output = literal(conditions.title(effect.column)), f"Average {literal(effect.output, 48)}"
    if _has_line(effect):
        ax, (x, y, across, up), table = axes(ax), _line(effect), effect.to_frame()
        edges, shares = _density(effect, x)
        ax.stairs(
            up.low + shares * (up.high - up.low),
            edges,
            baseline=up.low,
            fill=True,
            color=GREY,
            alpha=0.45,
            label="rows",
        )
        ax.axhline(effect.typical, color=GREY, linestyle="--", linewidth=1, label="overall average")
        for prediction in table["prediction"][table["value"].isna()]:
            ax.axhline(prediction, color=BLUE, linestyle=":", linewidth=1, label="where it is missing")
        ax.plot(x, y, color=BLUE, marker="o", markersize=3)
        ax.set_xticks(list(across.ticks), list(across.ticks.values()))
        ax.set_yticks(list(up.ticks), list(up.ticks.values()))
        ax.set(xlim=(across.low, across.high), ylim=(up.low, up.high))
        ax.set(xlabel=name, ylabel=output)
    else:
        table = _ranked(effect)
        ax, places = axes(ax, (6.4, 1.6 + 0.28 * len(table))), np.arange(len(table))
        changes = table["prediction"] - effect.typical
        ax.barh(places, changes, left=effect.typical, height=0.6, color=[colour_of(each) for each in changes])
        ax.axvline(effect.typical, color=GREY, linestyle="--", linewidth=1, label="overall average")
        names = zip(table["value"], table["rows"], strict=True)
        ax.set_yticks(places, [f"{literal(value, 28)} ({counted(rows, 'row')})" for value, rows in names])
        ax.invert_yaxis()
        ax.set_xlabel(output)
    if any("exist" in note for note in effect.notes):
        ax.set_xlabel(f"{ax.get_xlabel()}\n(some scored rows may not exist)")
    ax.set_title(literal(effect.title, 70), loc="left", fontsize="medium", fontweight="bold", pad=22)
    legend_above(ax, ncols=3)
    return ax


def _has_line(effect: Effect) -> bool:
    return effect.ordered and effect.to_frame()["value"].count() > 2


def _line(effect: Effect) -> tuple[np.ndarray, np.ndarray, svg.Axis, svg.Axis]:
    """The points of the line, and axes that leave room below it for the density."""
    table = effect.to_frame()
    present = table.dropna(subset="value")
    x, y = svg.coordinates(present["value"]), present["prediction"].to_numpy()
    assert x is not None
    heights = np.r_[table["prediction"], effect.typical]
    up = svg.Axis.over(np.r_[heights, heights.min() - 1.4 * _DENSITY_HEIGHT * np.ptp(heights)])
    return x, y, svg.Axis.over(x, present["value"]), up if effect.label is None else up.within(0, 1)


def _density(effect: Effect, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the bars, and their shares of the chart's height. Bars of equal width keep spikes in view."""
    rows = effect.to_frame().dropna(subset="value")["rows"].to_numpy()
    edges = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]]
    even = np.linspace(x[0], x[-1], _DENSITY_BARS + 1)
    counts = np.diff(np.interp(even, edges, np.r_[0, rows.cumsum()]))
    return even, _DENSITY_HEIGHT * counts / counts.max()


def _ranked(effect: Effect) -> pd.DataFrame:
    table = effect.to_frame().sort_values("prediction", ascending=False, kind="stable")
    return table.assign(value=[h.cell_text(value) or "(missing)" for value in table["value"]])


def _categories(effect: Effect) -> Markup:
    table = _ranked(effect)
    axis = svg.Axis.over(np.r_[table["prediction"], effect.typical])
    middle, lines = _WIDTH * axis.share(effect.typical), []
    for value, prediction, rows in table.itertuples(index=False):
        colour = colour_of(prediction - effect.typical)
        bar = h.tag(
            "path", d=f"M{middle:.1f} 8H{_WIDTH * axis.share(prediction):.1f}", stroke=colour, stroke_width=12
        )
        average = h.tag("path", d=f"M{middle:.1f} -4v24", stroke=GREY, stroke_dasharray="4 3")
        picture = svg.picture(_WIDTH, 16, f"The prediction for {value}", bar, average)
        lines.append(
            [h.shortened(value, 40), picture, prediction, rows, h.bar(rows / table["rows"].max(), 40, GREY)]
        )
    return h.table([conditions.title(effect.column), "", f"Average {effect.output}", "Rows", ""], lines)
