"""A search's scores by two parameters."""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.patches import Patch, Rectangle

from nbkit.errors import InputError
from nbkit.tuning.curves import Outcome
from nbkit.tuning.result import SearchResult
from nbkit.ui.colours import GREY, ORANGE
from nbkit.ui.html import cell_text
from nbkit.ui.plots import SHADES, axes, label_categories, legend_above, literal, room
from nbkit.ui.ticks import LETTER
from nbkit.ui.views.tuning.gaps import gap, gap_text, is_unfitted
from nbkit.ui.views.tuning.levels import levels_of

_MOST_ROW_LABELS, _SMALLEST_TEXT = 12, 7
_HATCHING: dict[str, Any] = {"fill": False, "edgecolor": ORANGE, "linewidth": 0}
_TIGHT = {"borderpad": 0.1, "columnspacing": 0.8, "handlelength": 1, "handletextpad": 0.4}
_Cell = tuple[int, int]


def heat_map(result: SearchResult, x: str, y: str, ax: Axes | None) -> Axes:
    """The best completed score for each pair of values; or else, hatched, the nearest stopped point's gap."""
    if x == y:
        raise InputError(f"A heat map needs two different parameters, not {x!r} twice.")
    (x_labels, columns), (y_labels, rows) = levels_of(result, x), levels_of(result, y)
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
    every = (len(y_labels) - 1) // _MOST_ROW_LABELS + 1
    ax.set_yticks(range(0, len(y_labels), every), y_labels[::every], fontsize=9)
    label_categories(ax, x_labels)
    ax.set(xlabel=literal(x), ylabel=literal(y))
    keys = _label_cells(ax, result, cells, behind)
    if hatched:
        name = "stopped" if keys else "stopped: gap to the best on the same folds"
        keys.append(Patch(label=name, hatch="////", **_HATCHING))
    title = f"Best {literal(result.metric, 20)} for each pair; bluer is better"
    across = 4 if room(ax)[0] > 330 else 2
    ax.set_title(title, loc="left", fontsize=10, pad=6 + 15 * math.ceil(len(keys) / across))
    if keys:
        legend_above(ax, handles=keys, ncols=across, **_TIGHT)
    return ax


def _label_cells(
    ax: Axes, result: SearchResult, cells: dict[_Cell, Outcome], behind: np.ndarray
) -> list[Artist]:
    """Say what each cell holds, in words where they fit and else by marks. Return the marks' keys."""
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
    return keys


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
