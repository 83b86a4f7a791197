"""A search's learning curves, and its scores by one parameter."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from nbkit.tuning.curves import Measure, Outcome
from nbkit.tuning.result import SearchResult
from nbkit.tuning.stopping.rule import running_average
from nbkit.tuning.trial import LEARNER
from nbkit.ui.colours import BLUE, GREEN, GREY, ORANGE
from nbkit.ui.plots import axes, fit_y_title, label_categories, legend_above, literal, room
from nbkit.ui.views.tuning.gaps import fold_offset, is_partial, is_unfitted
from nbkit.ui.views.tuning.levels import levels_of

_MOST_CURVES = 150
_STYLES = {"pending": (GREY, "under way"), "stopped": (ORANGE, "stopped"), "completed": (BLUE, "completed")}
_HOLLOW: dict[str, Any] = {"marker": "o", "markerfacecolor": "none", "linestyle": "none"}


def curves(result: SearchResult, ax: Axes | None) -> Axes:
    """Each trial's curve, with a mark where it was stopped, the rule's median, and the winner."""
    ax, objective, by_rounds = axes(ax), result.criteria.measures[0], result.criteria.by_rounds
    lines: dict[tuple[str, bool], list[np.ndarray]] = {
        (status, partial): [] for status in _STYLES for partial in (True, False)
    }
    for outcome in _longest_outcomes(result):
        # Where a step is a fold, the curves at each step already stand on the same folds.
        partial = by_rounds and is_partial(result, outcome)
        lines[outcome.status, partial].append(_line(result, outcome, objective))
    for (status, partial), group in lines.items():
        if group:
            _draw_curves(ax, group[:: len(group) // _MOST_CURVES + 1], status, partial)
    if result.medians:
        steps, losses = result.medians
        ax.plot(steps, -losses if objective.maximize else losses, "--", color=GREY, label="median")
    if result.ranking:
        best = _line(result, result.outcomes[result.best_index], objective)
        ax.plot(*best.T, color=GREEN, linewidth=2.2, marker="o", markevery=[len(best) - 1], label="best")
    if drawn := [line for group in lines.values() for line in group]:
        ax.autoscale_view()
        _zoom_on_the_ends(ax, drawn, objective.maximize)
        legend_above(ax, ncols=6, columnspacing=1.0, handlelength=1.5)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=8, steps=[1, 2, 5, 10]))
    ax.set_xlabel("boosting round" if by_rounds else "folds scored")
    ax.set_ylabel(f"{literal(result.metric)}, mean of the folds{'' if by_rounds else ' so far'}")
    if any(group for (_, partial), group in lines.items() if partial):
        how = "at its gap to the best on those" if result.ranking else "which may be easier or harder"
        ax.set_xlabel(f"boosting round   (* on the first folds only, {how})")
    return fit_y_title(ax)


def _draw_curves(ax: Axes, lines: list[np.ndarray], status: str, partial: bool) -> None:
    colour, label = _STYLES[status]
    style: dict[str, Any] = {"linestyles": ":" if partial else "-", "label": label + "*" * partial}
    ax.add_collection(LineCollection(lines, colors=colour, linewidths=1, alpha=0.6, **style))
    marker = _HOLLOW if partial else {"marker": "x" if status == "stopped" else ".", "linestyle": "none"}
    ax.plot(*np.array([line[-1] for line in lines]).T, color=colour, markersize=5, **marker)


def _longest_outcomes(result: SearchResult) -> list[Outcome]:
    """Points that differ only in their boosting rounds share a curve on the same folds: the longest is drawn."""
    outcomes: list[Outcome] = []
    for trial in result.planned:
        own = [result.outcomes[trial.points[count][0]] for count in sorted(trial.points)]
        own = [outcome for outcome in own if outcome.curve is not None and outcome.status in _STYLES]
        longest = {outcome.fold_count: outcome for outcome in sorted(own, key=lambda each: each.steps)}
        outcomes += longest.values() if result.criteria.by_rounds else own
    return outcomes


def _line(result: SearchResult, outcome: Outcome, measure: Measure) -> np.ndarray:
    curve = outcome.curve
    assert curve is not None
    if result.criteria.by_rounds:
        return np.column_stack(
            [curve.steps, curve.values[:, 0] + np.nan_to_num(fold_offset(result, outcome))]
        )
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


def effect(result: SearchResult, name: str, ax: Axes | None, joined: bool = True) -> Axes:
    """Every point's score by one parameter. One on fewer folds is hollow, at its gap to the winner on those."""
    labels, places = levels_of(result, name)
    ax, outcomes = axes(ax), result.outcomes
    scores = np.array([outcome.score + fold_offset(result, outcome) for outcome in outcomes])
    statuses = np.array([outcome.status for outcome in outcomes])
    stopped, partial = statuses == "stopped", np.array([is_partial(result, each) for each in outcomes])
    jitter = places + np.random.default_rng(0).uniform(-0.1, 0.1, len(places))
    for label, chosen, style in (
        ("stopped*", stopped & partial, _HOLLOW | {"color": ORANGE}),
        ("stopped", stopped & ~partial, {"marker": "x", "linestyle": "none", "color": ORANGE}),
        ("completed", statuses == "completed", {"marker": "o", "linestyle": "none", "color": BLUE}),
    ):
        if (shown := chosen & np.isfinite(scores)).any():
            ax.plot(jitter[shown], scores[shown], alpha=0.7, markersize=5, label=label, **style)
    best = np.full(len(labels), np.nan)
    for at in reversed(result.ranking):
        best[places[at]] = scores[at]
    ax.plot(
        best,
        color=GREEN,
        linestyle="-" if joined else "none",
        marker="_",
        markersize=18,
        markeredgewidth=2,
        label="best completed",
    )
    _count_unfitted(ax, places[[is_unfitted(outcome) for outcome in outcomes]], len(labels), result.maximize)
    label_categories(ax, labels)
    note = "\n* on fewer folds, at its gap to the best on those" * bool(
        result.ranking and any(stopped & partial)
    )
    ax.set(xlabel=literal(name) + note, ylabel=literal(result.metric), xlim=(-0.5, len(labels) - 0.5))
    legend_above(ax, ncols=4 if room(ax)[0] > 330 else 2, columnspacing=1.0)
    return fit_y_title(ax)


def by_learner(result: SearchResult, ax: Axes | None) -> Axes:
    """Every point's score by its learner, and a line for the blend that a search with no grid has chosen."""
    ax = effect(result, LEARNER, ax, joined=False)
    if result.is_blended:
        ax.axhline(result.best_score, color=GREEN, linestyle="--", linewidth=1.2, label="blend")
        legend_above(ax, ncols=4, columnspacing=1.0)
    return ax


def _count_unfitted(ax: Axes, places: np.ndarray, levels: int, maximize: bool) -> None:
    """They have no score, so they stand in a margin at the worse end of the axis."""
    if not len(places):
        return
    ax.margins(y=0.2)
    at, counts = np.unique(places, return_counts=True)
    edge, frame = 0.04 if maximize else 0.96, ax.get_xaxis_transform()
    marker = "v" if maximize else "^"
    ax.plot(at, np.full(len(at), edge), marker, color=GREY, transform=frame, label="not fitted")
    for place, count in zip(at, counts, strict=True) if levels <= 12 else ():
        ax.text(place, edge, f"  {count:,}", transform=frame, va="center", color=GREY, fontsize=9)
