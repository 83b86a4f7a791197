"""The pictures that help to act on an evaluation: lift, gains, cost against the threshold, and segments."""

from collections.abc import Hashable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from nbkit.errors import InputError
from nbkit.metrics.costs import OUTCOMES, checked_costs, outcomes_at
from nbkit.metrics.thresholds import USUAL_THRESHOLD, candidate_thresholds
from nbkit.models.evaluation.evaluation import Evaluation
from nbkit.ui.colours import BLUE, GREY, ORANGE
from nbkit.ui.html import cell_text
from nbkit.ui.plots import literal
from nbkit.ui.views.models.panels import titled

_SEGMENTS = 25


def _sought(evaluation: Evaluation, label: Hashable) -> str:
    return literal(evaluation.problem.positive if label is None else label, 22)


def lift(evaluation: Evaluation, label: Hashable, ax: Axes) -> None:
    table = evaluation.lift(label=label)
    ax.bar(table.index, table["lift"], color=BLUE, width=0.7, label="of this tenth")
    ax.plot(table.index, table["cumulative_lift"], color=ORANGE, marker="o", markersize=3, label="down to it")
    ax.axhline(1, color=GREY, linestyle=":", linewidth=1, label="at random")
    ax.set_xticks(table.index)
    ax.legend(frameon=False, fontsize="small")
    titled(
        ax,
        "Lift",
        "tenth of the rows, likeliest first",
        f"times the usual rate of {_sought(evaluation, label)}",
    )


def gains(evaluation: Evaluation, label: Hashable, ax: Axes) -> None:
    ax.plot(*evaluation.gains(label), color=BLUE, label="model")
    table = evaluation.lift(1, label)
    ax.plot(
        [0, table["rate"].iloc[0], 1], [0, 1, 1], color=GREY, linestyle="--", linewidth=1, label="perfect"
    )
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1, label="at random")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, fontsize="small", loc="lower right")
    titled(ax, "Gains", "rows taken, likeliest first", f"share of {_sought(evaluation, label)} found")


def cost(evaluation: Evaluation, costs: Mapping[str, float] | None, ax: Axes) -> None:
    """Without any costs, each mistake costs 1."""
    if evaluation.problem.kind != "binary" or evaluation.probabilities is None:
        raise InputError("The cost of a threshold needs two classes, and a model that gives probabilities.")
    prices = checked_costs((evaluation.costs or {"fn": 1, "fp": 1}) if costs is None else costs)
    chances, own = evaluation.probabilities[:, 1].astype(float), evaluation.threshold
    own = USUAL_THRESHOLD if own is None else own
    thresholds = np.unique(np.r_[candidate_thresholds(chances, evaluation.truth, 2000), own])
    counts = outcomes_at(thresholds, chances, evaluation.truth, evaluation.weights)
    means = counts @ [prices[name] for name in OUTCOMES] / counts.sum(axis=1)
    ax.plot(thresholds, means, color=BLUE)
    for at, name, style in (
        (int(np.searchsorted(thresholds, own)), "the model's", {"color": ORANGE}),
        (int(means.argmin()), "best in hindsight", {"color": "none", "edgecolors": GREY, "s": 110}),
    ):
        text = f"{name}, {thresholds[at]:.3g}: {cell_text(means[at])}"
        ax.scatter(thresholds[at], means[at], zorder=3, label=text, **style)
    ax.legend(frameon=False, fontsize="small")
    spelled = ", ".join(f"{name} {price:g}" for name, price in prices.items() if price)
    titled(ax, f"Cost ({spelled})", f"threshold for {_sought(evaluation, None)}", "cost per row")


def segments(evaluation: Evaluation, metric: str | None, ax: Axes) -> None:
    metric = metric or evaluation.main_metric
    table = evaluation.segment_intervals(metric)
    shown = table[table["rows"].rank(method="first", ascending=False) <= _SEGMENTS]
    places = np.arange(len(shown))
    ax.hlines(places, shown["low"], shown["high"], color=BLUE)
    ax.scatter(shown["score"], places, color=BLUE, s=18, zorder=3)
    ax.axvline(evaluation.scores[metric], color=GREY, linestyle=":", linewidth=1)
    names = (", ".join(map(str, each)) if isinstance(each, tuple) else each for each in shown.index)
    ax.set_yticks(
        places, [f"{literal(name, 26)} ({rows:,})" for name, rows in zip(names, shown["rows"], strict=True)]
    )
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, labelsize="small")
    cut = f" ({len(shown)} largest)" if len(shown) < len(table) else ""
    titled(ax, f"Segments{cut}", f"{literal(metric)}, with 95% intervals")
