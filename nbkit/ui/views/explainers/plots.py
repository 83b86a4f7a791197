"""The matplotlib pictures of an explanation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nbkit.errors import counted
from nbkit.explainers import conditions, wording
from nbkit.explainers.explanation import Explanation
from nbkit.ui.colours import BLUE, GREY, ORANGE
from nbkit.ui.plots import axes, literal

_INK = "#444"


def row(explanation: Explanation, ax: Axes | None, features: int) -> Axes:
    """A bar per condition, pointing at the class that it favours, with a whisker of two standard errors."""
    terms = explanation.terms()[:features]
    names = [literal(term.condition, 48) + ("" if term.estimated else " (no estimate)") for term in terms]
    ax = _frame(ax, explanation, explanation.label, names, wording.reach(terms))
    weights = [term.weight if term.estimated else 0 for term in terms]
    whiskers = [2 * term.error if term.estimated else 0 for term in terms]
    colours = [GREY if not term.clear else BLUE if term.weight > 0 else ORANGE for term in terms]
    style = {"ecolor": _INK, "elinewidth": 1.2}
    ax.barh(range(len(terms)), weights, xerr=whiskers, color=colours, height=0.7, error_kw=style)
    ax.set_xlabel(f"Weight on {literal(explanation.subject.output(explanation.label), 48)}, ± 2 errors")
    return ax


def summary(explanation: Explanation, ax: Axes | None, features: int) -> Axes:
    """A band per feature over the middle 90% of its weights, the most important feature on top."""
    table = explanation.summary().head(features)
    names = [literal(conditions.title(name)) for name in table.index]
    reach = table[["low", "high"]].abs().max(axis=None) or 1
    ax = _frame(ax, explanation, explanation.summary_label, names, reach)
    positions = np.arange(len(table))
    for side, colour in ((np.minimum, ORANGE), (np.maximum, BLUE)):
        low, high = side(table["low"], 0), side(table["high"], 0)
        ax.barh(positions, high - low, left=low, color=colour, height=0.6)
    ax.vlines(table["median"], positions - 0.4, positions + 0.4, color=_INK)
    ax.set_xlabel("Weights: 5th to 95th percentile, and median")
    right = ax.secondary_yaxis("right")
    right.set_yticks(positions, wording.aligned(table["importance"].tolist()))
    right.set_ylabel("Importance (mean absolute weight)" if len(table) > 6 else "Importance")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)
    return ax


def _frame(ax: Axes | None, explanation: Explanation, label: Any, names: Sequence[str], reach: float) -> Axes:
    ax = axes(ax, (7.6, 1.7 + 0.3 * len(names)))
    ax.set_yticks(range(len(names)), names)
    ax.set(xlim=(-1.05 * reach, 1.05 * reach), ylim=(len(names) - 0.4, -1.4))
    ax.locator_params(axis="x", nbins=4 if reach > 1000 or reach < 0.01 else 6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.axvline(0, color=GREY, linewidth=0.8)
    against, towards = (literal(side, 22) for side in explanation.subject.sides(label))
    ax.text(-0.03 * reach, -1, f"← {against}", ha="right", va="center", color=ORANGE, weight="bold")
    ax.text(0.03 * reach, -1, f"{towards} →", ha="left", va="center", color=BLUE, weight="bold")
    ax.set_title(f"{literal(explanation.title, 70)}\n{literal(_fit(explanation), 80)}", fontsize="medium")
    return ax


def _fit(explanation: Explanation) -> str:
    if len(explanation) == 1:
        poor = " (poor fit)" if any(note.startswith("Poor fit") for note in explanation.notes) else ""
        return wording.row_fit(explanation.prediction, explanation.surrogate, explanation.r2) + poor
    r2 = explanation.fits()["r2"]
    below = int((r2 < wording.POOR_R2).sum())
    return f"median local R² {r2.median():.2f}" + (f"; poor fit in {counted(below, 'row')}" if below else "")
