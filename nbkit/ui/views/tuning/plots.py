"""Pictures of a search."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from nbkit.errors import InputError, unknown
from nbkit.tuning.curves import Measure, Outcome
from nbkit.tuning.result import SearchResult
from nbkit.tuning.stopping.rule import running_average
from nbkit.ui.colours import BLUE, GREEN, GREY, ORANGE
from nbkit.ui.plots import axes, literal

_MOST_CURVES = 150
_STYLES = {"pending": (GREY, "under way"), "stopped": (ORANGE, "stopped"), "completed": (BLUE, "completed")}


def curves(result: SearchResult, ax: Axes | None) -> Axes:
    """Each trial's curve, with a cross where it was stopped, the rule's median, and the winner."""
    ax, objective = axes(ax), result.criteria.measures[0]
    lines: dict[str, list[np.ndarray]] = {status: [] for status in _STYLES}
    for outcome in _longest_outcomes(result):
        lines[outcome.status].append(_line(result, outcome, objective))
    for status, (colour, label) in _STYLES.items():
        if shown := lines[status][:: len(lines[status]) // _MOST_CURVES + 1]:
            ax.add_collection(LineCollection(shown, colors=colour, linewidths=1, alpha=0.6, label=label))
            ends = np.array([line[-1] for line in shown])
            ax.plot(*ends.T, "x" if status == "stopped" else ".", color=colour, markersize=5)
    if result.medians and result.criteria.rule and result.criteria.rule.measure == objective:
        steps, losses = result.medians
        if np.isfinite(losses).any():
            ax.plot(steps, -losses if objective.maximize else losses, "--", color=GREY, label="median")
    if result.ranking:
        best = _line(result, result.outcomes[result.best_index], objective)
        ax.plot(*best.T, color=GREEN, linewidth=2.2, marker="o", markevery=[len(best) - 1], label="best")
    if drawn := [line for group in lines.values() for line in group]:
        ax.autoscale_view()
        _zoom_on_the_ends(ax, drawn, objective.maximize)
        _legend_above(ax, ncols=5, columnspacing=1.2)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=8, steps=[1, 2, 5, 10]))
    ax.set_xlabel("boosting round" if result.criteria.by_rounds else "folds scored")
    ax.set_ylabel(f"{literal(result.metric)}, mean of the folds")
    return ax


def _longest_outcomes(result: SearchResult) -> list[Outcome]:
    """Points that differ only in their number of boosting rounds share a curve, so only the longest is drawn."""
    outcomes: list[Outcome] = []
    for trial in result.trials:
        counts = [max(trial.points)] if result.criteria.by_rounds else list(trial.points)
        outcomes += [result.outcomes[trial.points[count][0]] for count in counts]
    return [outcome for outcome in outcomes if outcome.curve is not None and outcome.status in _STYLES]


def _line(result: SearchResult, outcome: Outcome, measure: Measure) -> np.ndarray:
    curve = outcome.curve
    assert curve is not None
    if result.criteria.by_rounds:
        return np.column_stack([curve.steps, curve.values[:, 0]])
    return np.column_stack([curve.steps, running_average(curve, Measure(measure.name, False), curve.steps)])


def _zoom_on_the_ends(ax: Axes, lines: list[np.ndarray], maximize: bool) -> None:
    """Fit the y axis to the final scores: the first rounds are so much worse that they would flatten the rest."""
    sign = -1 if maximize else 1
    losses = sign * np.concatenate([line[:, 1] for line in lines])
    ends = sign * np.array([line[-1, 1] for line in lines])
    losses, ends = losses[np.isfinite(losses)], ends[np.isfinite(ends)]
    if len(ends) > 2 and (span := 2 * (np.quantile(ends, 0.9) - losses.min())) > 0:
        span = min(span, np.ptp(losses))
        ax.set_ylim(*sorted([sign * (losses.min() - 0.05 * span), sign * (losses.min() + 1.05 * span)]))


def effect(result: SearchResult, name: str, ax: Axes | None) -> Axes:
    """Every point's score by one parameter, with a line through the best at each value."""
    labels, places = _levels(result, name)
    ax, scores = axes(ax), np.array([outcome.score for outcome in result.outcomes])
    jitter = places + np.random.default_rng(0).uniform(-0.1, 0.1, len(places))
    for status, marker in (("stopped", "x"), ("completed", "o")):
        chosen = np.array([outcome.status == status for outcome in result.outcomes])
        if chosen.any():
            colour, label = _STYLES[status]
            ax.plot(jitter[chosen], scores[chosen], marker, color=colour, alpha=0.6, ms=5, label=label)
    best = np.full(len(labels), np.nan)
    for at in reversed(result.ranking):
        best[places[at]] = scores[at]
    ax.plot(best, color=GREEN, marker="_", markersize=18, markeredgewidth=2, label="best completed")
    _set_ticks(ax.xaxis, labels)
    ax.set(xlabel=literal(name), ylabel=literal(result.metric), xlim=(-0.5, len(labels) - 0.5))
    _legend_above(ax, ncols=3)
    return ax


def heat_map(result: SearchResult, x: str, y: str, ax: Axes | None) -> Axes:
    """The best completed score for each pair of values. A cell with no completed point says why."""
    if x == y:
        raise InputError(f"A heat map needs two different parameters, not {x!r} twice.")
    (x_labels, columns), (y_labels, rows) = _levels(result, x), _levels(result, y)
    ax, best = axes(ax), np.full((len(y_labels), len(x_labels)), np.nan)
    for at in reversed(result.ranking):
        best[rows[at], columns[at]] = result.outcomes[at].score
    image = ax.imshow(best, cmap="Blues" if result.maximize else "Blues_r", aspect="auto", origin="lower")
    cells = zip(rows, columns, strict=True)
    statuses = {cell: outcome.status for cell, outcome in zip(cells, result.outcomes, strict=True)}
    for (row, column), status in statuses.items() if best.size <= 100 and len(x_labels) <= 10 else ():
        score = best[row, column]
        text, colour = str(status), GREY
        if not np.isnan(score):
            is_dark = sum(image.cmap(image.norm(score))[:3]) < 1.7
            text, colour = f"{score:.4g}", "white" if is_dark else "black"
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    _set_ticks(ax.xaxis, x_labels)
    _set_ticks(ax.yaxis, y_labels)
    ax.set(xlabel=literal(x), ylabel=literal(y))
    ax.set_title(f"Best {literal(result.metric)} for each pair; darker is better", loc="left", fontsize=10)
    return ax


def _levels(result: SearchResult, name: str) -> tuple[list[str], np.ndarray]:
    """A parameter's values as labels, numbers in order, and each point's place among them."""
    if name not in result.parameters:
        raise unknown("parameter", name, result.parameters)
    values = [point.get(name, "(default)") for point in result.points]
    by_label = {str(value): value for value in values}
    numbers = {label: value for label, value in by_label.items() if isinstance(value, Real)}
    labels = sorted(by_label, key=lambda label: numbers.get(label, np.inf))
    place = {label: position for position, label in enumerate(labels)}
    shown = [f"{by_label[label]:.4g}" if isinstance(by_label[label], float) else label for label in labels]
    return shown, np.array([place[str(value)] for value in values])


def _legend_above(ax: Axes, **layout: Any) -> None:
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), fontsize=9, borderaxespad=0.2, **layout)


def _set_ticks(axis: Any, labels: list[str]) -> None:
    every = len(labels) // 12 + 1
    axis.set_ticks(range(0, len(labels), every), [literal(label, 20) for label in labels[::every]])
