"""The matplotlib pictures of an explanation."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from nbkit.data.levels import conditions
from nbkit.explainers import wording
from nbkit.explainers.explanation import Explanation
from nbkit.ui import svg
from nbkit.ui.colours import BLUE, GREY, ORANGE, colour_of
from nbkit.ui.plots import axes, literal
from nbkit.ui.views.explainers import swarms

_SCATTERED_ROWS = 5000


def waterfall(explanation: Explanation, ax: Axes | None, features: int) -> Axes:
    """A bar per value, each starting where the last ended, from a typical row's output to this row's."""
    fall, scale = explanation.waterfall(features), explanation.scale
    ax = _lines(ax, ["A typical row", *(literal(bar.text, 48) for bar in fall.bars), "This row"])
    stops, places = fall.stops, np.arange(len(fall.bars) + 2)
    colours = [colour_of(bar.amount if bar.clear and bar is not fall.rest else 0) for bar in fall.bars]
    ax.barh(places[1:-1], [bar.amount for bar in fall.bars], left=stops[:-1], color=colours, height=0.7)
    ax.vlines(stops, places[:-1], places[1:], color=GREY, linewidth=0.8, zorder=0)
    ax.scatter(stops[[0, -1]], places[[0, -1]], color=ax.xaxis.label.get_color(), zorder=3)
    start, end = wording.ends(fall, scale)
    _right_labels(ax, [start, *wording.changes(fall, scale), end])
    span = svg.Axis.over(stops)
    ax.set_xlim(span.low, span.high)
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)
    said = (literal(wording.journey(fall, explanation.subject, scale), 130), explanation.unexplained_line)
    ax.set_xlabel("\n".join(line for sentence in said for line in textwrap.wrap(sentence, 56)))
    _sides(ax, explanation, fall.label, (span.low + span.high) / 2)
    return _titled(
        ax, explanation, " (these conditions may mislead)" * bool(getattr(explanation, "misleading", 0))
    )


def beeswarm(explanation: Explanation, ax: Axes | None, features: int) -> Axes:
    """A dot per row and feature, coloured by the row's value, the most important feature on top."""
    lines = swarms.by_feature(explanation, explanation.summary().index[:features].tolist())
    ax = _swarms(ax, explanation, lines)
    ends = ([literal(end, 16) or "…" for end in (line.lowers, line.raises)] for line in lines)
    _right_labels(ax, ["" if pair == ["…", "…"] else "{} ↔ {}".format(*pair) for pair in ends])
    keys = {"low value": swarms.SHADES[0], "high value": swarms.SHADES[-1], "category or gap": GREY}
    handles = [
        Line2D([], [], color=colour, marker="o", linestyle="", label=name) for name, colour in keys.items()
    ]
    ax.legend(handles=handles, frameon=False, fontsize="small", loc="lower left", handletextpad=0)
    return ax


def importance(explanation: Explanation, ax: Axes | None, features: int) -> Axes:
    """A bar per feature for the mean size of its amounts."""
    shown = explanation.summary()["importance"].head(features)
    ax = _lines(ax, [literal(conditions.title(name)) for name in shown.index])
    ax.barh(range(len(shown)), shown, color=BLUE, height=0.7)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlabel(f"Mean size of the change in {_measure(explanation)}")
    return _titled(ax, explanation)


def dependence(explanation: Explanation, ax: Axes | None, column: Hashable) -> Axes:
    """One column's amounts against its values."""
    table = explanation.dependence(column).dropna(subset=explanation.amount_name)
    x, y = svg.coordinates(table["value"]), table[explanation.amount_name].to_numpy()
    name = literal(conditions.title(column))
    if x is None or np.isnan(x).all():
        ax = _swarms(ax, explanation, swarms.by_category(explanation, column))
        ax.set_ylabel(name)
        return ax
    ax, at, span = axes(ax), swarms.picked(len(x), _SCATTERED_ROWS), svg.Axis.over(x, table["value"])
    ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
    ax.scatter(x[at], y[at], s=12, c=[colour_of(amount) for amount in y[at]], alpha=0.6, linewidths=0)
    if (gaps := np.isnan(x)).any():
        ax.axhline(y[gaps].mean(), color=GREY, linestyle=":", label="mean where it is missing")
        ax.legend(frameon=False, fontsize="small")
    ax.set_xticks(list(span.ticks), list(span.ticks.values()))
    ax.set(xlim=(span.low, span.high), xlabel=name, ylabel=f"Change in {_measure(explanation)}")
    return _titled(ax, explanation)


def _swarms(ax: Axes | None, explanation: Explanation, lines: list[swarms.Swarm]) -> Axes:
    ax, reach = (
        _lines(ax, [literal(line.name) for line in lines]),
        swarms.reach_of([x.amounts for x in lines]),
    )
    for place, line in enumerate(lines):
        ax.scatter(line.amounts, place + 0.38 * line.heights, s=10, c=line.colours.tolist(), linewidths=0)
    ax.vlines(0, -0.5, len(lines), color=GREY, linewidth=0.8)
    ax.set(xlim=(-1.05 * reach, 1.05 * reach), xlabel=f"Change in {_measure(explanation)}; each dot is a row")
    ax.locator_params(axis="x", nbins=4 if reach > 1000 or reach < 0.01 else 6)
    _sides(ax, explanation, explanation.summary_label, 0)
    return _titled(ax, explanation)


def _lines(ax: Axes | None, names: Sequence[str]) -> Axes:
    ax = axes(ax, (7.6, 1.9 + 0.28 * len(names)))
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -1.4)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


def _right_labels(ax: Axes, labels: list[str]) -> None:
    right = ax.secondary_yaxis("right")
    right.set_yticks(range(len(labels)), labels)
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)


def _sides(ax: Axes, explanation: Explanation, label: Any, middle: float) -> None:
    against, towards = (literal(side, 22) for side in explanation.subject.sides(label))
    gap = 0.015 * np.ptp(ax.get_xlim())
    ax.text(middle - gap, -1, f"← {against}", ha="right", va="center", color=ORANGE, weight="bold")
    ax.text(middle + gap, -1, f"{towards} →", ha="left", va="center", color=BLUE, weight="bold")


def _measure(explanation: Explanation) -> str:
    return literal(explanation.subject.measure(explanation.scale, explanation.summary_label), 48)


def _titled(ax: Axes, explanation: Explanation, caution: str = "") -> Axes:
    ax.set_title(f"{literal(explanation.title, 70)}\n{explanation.method_line}{caution}", fontsize="medium")
    return ax
