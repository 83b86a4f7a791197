"""Pictures of a search."""

import math
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from nbkit.errors import InputError, unknown
from nbkit.redaction import redacted
from nbkit.tuning.curves import Measure, Outcome
from nbkit.tuning.result import SearchResult
from nbkit.tuning.stopping.rule import running_average
from nbkit.tuning.trial import LEARNER
from nbkit.ui.colours import BLUE, GREEN, GREY, ORANGE
from nbkit.ui.html import cell_text
from nbkit.ui.plots import LETTER, SHADES, axes, label_categories, legend_above, literal, room
from nbkit.ui.views.tuning.gaps import fold_offset, gap, gap_text, is_partial, is_unfitted

_MOST_CURVES = 150
_MOST_LEVELS, _BANDS = 12, 6
_SMALLEST_TEXT = 7
_Cell = tuple[int, int]
_STYLES = {"pending": (GREY, "under way"), "stopped": (ORANGE, "stopped"), "completed": (BLUE, "completed")}
_HOLLOW: dict[str, Any] = {"marker": "o", "markerfacecolor": "none", "linestyle": "none"}
_HATCHING: dict[str, Any] = {"fill": False, "edgecolor": ORANGE, "linewidth": 0}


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
    return ax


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
    labels, places = _levels(result, name)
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
    return ax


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


def heat_map(result: SearchResult, x: str, y: str, ax: Axes | None) -> Axes:
    """The best completed score for each pair of values; or else, hatched, the nearest stopped point's gap."""
    if x == y:
        raise InputError(f"A heat map needs two different parameters, not {x!r} twice.")
    (x_labels, columns), (y_labels, rows) = _levels(result, x), _levels(result, y)
    ax, behind = axes(ax), np.full((len(y_labels), len(x_labels)), np.nan)
    ordered = sorted(range(len(rows)), key=lambda at: _claim(result, result.outcomes[at]), reverse=True)
    cells = {(rows[at], columns[at]): result.outcomes[at] for at in ordered}
    for cell, outcome in cells.items():
        behind[cell] = _behind(result, outcome)
    norm = PowerNorm(0.5, 0, np.nanmax(behind, initial=0) or 1, clip=True)  # Small gaps matter most.
    ax.imshow(behind, cmap=SHADES.reversed(), norm=norm, aspect="auto", origin="lower")
    hatched = [cell for cell, each in cells.items() if each.status == "stopped" and np.isfinite(behind[cell])]
    for row, column in hatched:
        ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, alpha=0.6, hatch="//", **_HATCHING))
    every = (len(y_labels) - 1) // _MOST_LEVELS + 1
    ax.set_yticks(range(0, len(y_labels), every), y_labels[::every], fontsize=9)
    label_categories(ax, x_labels)
    ax.set(xlabel=literal(x), ylabel=literal(y))
    scored = {cell: each for cell, each in cells.items() if np.isfinite(behind[cell])}
    scores = {
        cell: cell_text(each.score) if each.status == "completed" else gap_text(gap(result, each))
        for cell, each in scored.items()
    }
    keys = [] if _write_cells(ax, scores, behind) else _shade_keys(ax, result, scored, behind)
    rest = {
        cell: "not fitted" if is_unfitted(each) else str(each.status)
        for cell, each in cells.items()
        if cell not in scored
    }
    if not _write_cells(ax, rest, behind):
        keys += ax.plot(*np.array(list(rest)).T[::-1], "x", color=GREY, markersize=4, label="no score")
    if hatched:
        name = "stopped" if keys else "stopped: gap to the best on the same folds"
        keys.append(Patch(label=name, hatch="////", **_HATCHING))
    title = f"Best {literal(result.metric, 20)} for each pair; bluer is better"
    across = 4 if room(ax)[0] > 330 else 2
    ax.set_title(title, loc="left", fontsize=10, pad=6 + 15 * math.ceil(len(keys) / across))
    if keys:
        legend_above(
            ax,
            handles=keys,
            ncols=across,
            borderpad=0.1,
            columnspacing=0.8,
            handlelength=1,
            handletextpad=0.4,
        )
    return ax


def _write_cells(ax: Axes, texts: dict[_Cell, str], behind: np.ndarray) -> bool:
    """Write the `texts` in their cells if all fit in a legible size, and say whether they do."""
    width, height = np.divide(room(ax), behind.shape[::-1])
    size = min(9, width / (LETTER * (max(map(len, texts.values()), default=0) + 0.5)), height / 2)
    if texts and size < _SMALLEST_TEXT:
        return False
    for (row, column), text in texts.items():
        box = {"facecolor": ax.images[-1].to_rgba(behind[row, column]), "linewidth": 0, "pad": 1}
        colour = "black" if np.isfinite(behind[row, column]) else GREY
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size, bbox=box)
    return True


def _shade_keys(
    ax: Axes, result: SearchResult, cells: dict[_Cell, Outcome], behind: np.ndarray
) -> list[Artist]:
    """For cells too small for numbers: a star on the winner, and keys that give the shades their scale."""
    winner = result.outcomes[result.best_index]
    row, column = min(cells, key=lambda cell: (cells[cell] is not winner, _claim(result, cells[cell])))
    star = ax.plot(column, row, "*", color="black", label=f"best, {cell_text(winner.score)}")
    palest = f"{gap_text(np.nanmax(behind))[1:]} worse"
    return [*star, Patch(facecolor=SHADES(0.0), edgecolor=GREY, linewidth=0.5, label=palest)]


def _behind(result: SearchResult, outcome: Outcome) -> float:
    """How much worse than the winner a completed or stopped point is on the same folds."""
    sign = -1 if result.maximize else 1
    return np.nan if outcome.status == "pending" else sign * gap(result, outcome)


def _claim(result: SearchResult, outcome: Outcome) -> tuple[bool, float, bool]:
    """Sorts first the point that should stand for its cell."""
    behind = _behind(result, outcome)
    return outcome.status != "completed", behind if np.isfinite(behind) else np.inf, is_unfitted(outcome)


def _levels(result: SearchResult, name: str) -> tuple[list[str], np.ndarray]:
    """A parameter's values as labels, numbers in order, and each point's place among them."""
    if name not in result.parameters:
        raise unknown("parameter", name, result.parameters)
    values = [redacted(point).get(name, "(default)") for point in result.points]
    values = _banded(values) if result.is_drawn else values
    by_label = {str(value): value for value in values}
    numbers = {label: value for label, value in by_label.items() if isinstance(value, Real)}
    labels = sorted(by_label, key=lambda label: numbers.get(label, np.inf))
    place = {label: position for position, label in enumerate(labels)}
    shown = [f"{by_label[label]:.4g}" if isinstance(by_label[label], float) else label for label in labels]
    return [literal(label, 20) for label in shown], np.array([place[str(value)] for value in values])


def _banded(values: list[Any]) -> list[Any]:
    """Draws from a distribution hardly repeat, so each stands for the median of its band of neighbours."""
    numbers = np.sort([value for value in values if isinstance(value, Real)])
    if len(set(numbers)) <= max(_MOST_LEVELS, len(numbers) // 2):
        return values
    bands = np.array_split(numbers, _BANDS)
    middle = {number: band[len(band) // 2].item() for band in bands for number in band}
    return [middle.get(value, value) if isinstance(value, Real) else value for value in values]
