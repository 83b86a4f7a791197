"""An evaluation's card, and its pictures for classes, values and clusters."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve, roc_curve

from nbkit.models.evaluation.evaluation import Evaluation
from nbkit.ui import html as h
from nbkit.ui.colours import BLUE, GREEN, GREY, ORANGE, RED
from nbkit.ui.plots import SHADES, label_categories, literal
from nbkit.ui.views.models import decisions
from nbkit.ui.views.models.model import cluster_sizes
from nbkit.ui.views.models.panels import Picture, draw, titled

_CARD_CLASSES, _PLOT_CLASSES, _CURVES, _POINTS = 8, 20, 8, 5000
_COLOURS = [BLUE, ORANGE, GREEN, RED, *(colormaps["tab10"](i) for i in (4, 5, 6, 9))]
_GUIDE: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1, "zorder": 1}
_IDEAL: dict[str, Any] = {"color": ORANGE, "linestyle": "--", "linewidth": 1.2, "zorder": 3}
_LEGEND: dict[str, Any] = {"edgecolor": "none", "framealpha": 0.8, "labelspacing": 0.2, "handlelength": 1}
_UNIT = (-0.02, 1.02)


def html(evaluation: Evaluation) -> Markup:
    parts = [
        h.notes(evaluation.notes),
        h.frame_table(evaluation.scores_with_intervals(), index=True, limit=60),
    ]
    parts += [h.soft(evaluation.intervals_line), h.soft(evaluation.holdout)]
    if evaluation.threshold is not None:
        parts.append(h.soft(f"The threshold is {evaluation.threshold:.3g}."))
    if evaluation.baseline:
        says = "mean" if evaluation.problem.task == "regression" else "class shares"
        parts.append(h.soft(f"The baseline gives every row the training {says}."))
    if evaluation.segments is not None:
        parts += [h.heading("Segments"), h.scores_table(evaluation.segments)]
    if evaluation.problem.task == "classification":
        parts.append(_classes(evaluation))
    return h.card(f"Evaluation of {evaluation.title}", *parts, subtitle=evaluation.problem.description)


def _classes(evaluation: Evaluation) -> Markup:
    if len(evaluation.labels) > _CARD_CLASSES:
        weakest = evaluation.by_class().query("rows > 0").sort_values("f1", kind="stable").rename(index=str)
        return h.join([h.heading("Weakest classes"), h.frame_table(weakest, index=True, limit=_CARD_CLASSES)])
    matrix, recalls = evaluation.confusion_matrix(), evaluation.by_class()["recall"]
    rows = [
        [
            h.join([label]),
            *(_shaded(count, counts.sum()) for count in counts),
            recall if counts.any() else None,
        ]
        for label, counts, recall in zip(evaluation.labels, matrix.to_numpy(), recalls, strict=True)
    ]
    names = (h.tag("div", str(label), style="text-align:right") for label in evaluation.labels)
    header = ["actual ↓  predicted →", *names, "recall"]
    return h.join([h.heading("Confusion matrix"), h.table(header, rows)])


def _shaded(count: float, total: float) -> Markup:
    """A count on a ground whose shade is its share of the actual class."""
    style = f"background:{BLUE}{round(150 * count / (total or 1)):02x};margin:-3px -8px;padding:3px 8px"
    return h.tag("div", h.cell_text(count), class_="nk-num", style=style)


def plot(
    evaluation: Evaluation,
    ax: Axes | None,
    kind: str | None = None,
    costs: Mapping[str, float] | None = None,
    label: Hashable = None,
    metric: str | None = None,
) -> Axes:
    """Draw one picture, or the task's usual ones."""
    drawers = {"predicted": _predicted, "residuals": _residuals}
    if evaluation.problem.task == "clustering":
        drawers = {"sizes": _sizes}
    elif evaluation.problem.task == "classification":
        drawers = {"confusion": _confusion}
        if evaluation.probabilities is not None or evaluation.ranking is not None:
            drawers |= {"roc": _roc, "precision_recall": _precision_recall}
        if evaluation.probabilities is not None:
            drawers["calibration"] = _calibration
    pictures: dict[str, Picture] = {name: partial(drawer, evaluation) for name, drawer in drawers.items()}
    if kind is not None and evaluation.problem.task == "classification":
        pictures["lift"] = partial(decisions.lift, evaluation, label)
        pictures["gains"] = partial(decisions.gains, evaluation, label)
        pictures["cost"] = partial(decisions.cost, evaluation, costs)
    if kind is not None or evaluation.segments is not None:
        pictures["segments"] = partial(decisions.segments, evaluation, metric)
    return draw(pictures, ax, kind, (4.1, 3.5))


def _sizes(evaluation: Evaluation, ax: Axes) -> None:
    cluster_sizes(np.bincount(evaluation.predicted, minlength=len(evaluation.labels)).tolist(), ax)


def _confusion(evaluation: Evaluation, ax: Axes) -> None:
    """Each cell's shade is its share of the actual class, so that a rare class's mistakes show too."""
    matrix = evaluation.confusion_matrix().to_numpy()
    sizes = matrix.sum(axis=1)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_PLOT_CLASSES])
    counts = matrix[np.ix_(kept, kept)]
    shares = counts / np.where(sizes[kept] > 0, sizes[kept], 1)[:, None]
    ax.imshow(shares, cmap=SHADES, vmin=0, vmax=1, aspect="auto")
    few, size = len(kept) <= 4, "medium" if len(kept) <= 6 else "x-small" if len(kept) <= 12 else 5
    for (row, column), count in np.ndenumerate(counts):
        if count or few:
            text = h.cell_text(count) + (f"\n{shares[row, column]:.0%}" if few else "")
            ax.text(column, row, text, ha="center", va="center", color="black", fontsize=size)
    names = [literal(evaluation.labels[code], 18) for code in kept]
    ax.set_yticks(range(len(kept)), names, fontsize=9 if len(kept) <= 12 else "x-small")
    label_categories(ax, names)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    cut = f" ({len(kept)} largest classes)" if len(kept) < len(matrix) else ""
    titled(ax, f"Confusion matrix{cut}", "predicted", "actual")


def _one_vs_rest(evaluation: Evaluation) -> Iterator[tuple[str, np.ndarray, np.ndarray, object]]:
    """Yield the name, row mask, scores and colour of the positive class, or of each of the largest classes."""
    sizes = np.bincount(evaluation.truth, minlength=len(evaluation.labels))
    codes = [1] if evaluation.ranking is not None else np.sort(np.argsort(-sizes, kind="stable")[:_CURVES])
    for code, colour in zip(codes, _COLOURS, strict=False):
        if 0 < sizes[code] < sizes.sum():
            ranking = evaluation.ranking
            if ranking is None:
                assert evaluation.probabilities is not None
                ranking = evaluation.probabilities[:, code]
            yield literal(evaluation.labels[code], 22), evaluation.truth == code, ranking, colour


def _legend(evaluation: Evaluation, ax: Axes, lines: list, names: list[str], place: Any, area: str) -> None:
    """Lines are passed with their names, because matplotlib would hide a label that starts with ``_``."""
    if not lines:
        ax.text(0.5, 0.5, "needs rows of two classes", ha="center", color=GREY, transform=ax.transAxes)
    else:
        title = area + f", {_CURVES} largest classes" * (len(evaluation.labels) > _CURVES)
        size = "small" if len(lines) <= 3 else "x-small"
        ax.legend(lines, names, loc=place, title=title, fontsize=size, title_fontsize=size, **_LEGEND)
    ax.set(xlim=_UNIT, ylim=_UNIT)


def _roc(evaluation: Evaluation, ax: Axes) -> None:
    lines, names = [], []
    for name, hit, ranking, colour in _one_vs_rest(evaluation):
        false, true, _ = roc_curve(hit, ranking, sample_weight=evaluation.weights)
        lines += ax.plot(false, true, color=colour)
        names.append(f"{name}: {h.cell_text(np.trapezoid(true, false))}")
    ax.plot([0, 1], [0, 1], **_GUIDE)
    _legend(evaluation, ax, lines, names, "lower right", "auc")
    titled(ax, "ROC", "false positive rate", "true positive rate")


def _precision_recall(evaluation: Evaluation, ax: Axes) -> None:
    # The two measures of the area differ a little, so a curve that the table has a score for shows that score.
    scored = evaluation.scores.get("aucpr") if evaluation.problem.kind == "binary" else None
    lines, names = [], []
    for name, hit, ranking, colour in _one_vs_rest(evaluation):
        precision, recall, _ = precision_recall_curve(hit, ranking, sample_weight=evaluation.weights)
        lines += ax.plot(recall, precision, color=colour, drawstyle="steps-post")
        area = -np.diff(recall) @ precision[:-1] if scored is None else scored
        names.append(f"{name}: {h.cell_text(area)}")
        if evaluation.problem.kind == "binary":
            ax.axhline(np.average(hit, weights=evaluation.weights), **_GUIDE)
    _legend(evaluation, ax, lines, names, "lower left", "average precision" if scored is None else "aucpr")
    titled(ax, "Precision and recall", "recall", "precision")


def _calibration(evaluation: Evaluation, ax: Axes) -> None:
    """With several classes, judges the probability of the most likely one. A dot's area follows its rows."""
    assert evaluation.probabilities is not None
    binary = evaluation.problem.kind == "binary"
    codes = np.ones_like(evaluation.truth) if binary else evaluation.probabilities.argmax(axis=1)
    confidence = evaluation.probabilities[np.arange(len(codes)), codes]
    weights = np.ones(len(confidence)) if evaluation.weights is None else evaluation.weights
    bins = np.minimum((confidence * 10).astype(int), 9)
    sizes = np.bincount(bins, weights)
    filled = sizes > 0
    means = np.bincount(bins, weights * confidence)[filled] / sizes[filled]
    shares = np.bincount(bins, weights * (codes == evaluation.truth))[filled] / sizes[filled]
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.plot(means, shares, color=BLUE, linewidth=1)
    ax.scatter(means, shares, s=12 + 130 * sizes[filled] / sizes.max(), color=BLUE, zorder=3, clip_on=False)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    about = literal(evaluation.problem.positive, 22) if binary else "the likeliest class"
    titled(ax, "Calibration", f"probability of {about}", "observed share")


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray) -> str:
    """Draw at most a few thousand dots, and return words for the title if that is not all of them."""
    shown = pd.RangeIndex(len(x)).to_series().sample(min(len(x), _POINTS), random_state=0).to_numpy()
    alpha = float(np.clip(14 / np.sqrt(len(shown)), 0.15, 0.8))
    ax.scatter(x[shown], y[shown], s=12, color=BLUE, alpha=alpha, linewidths=0, zorder=2)
    ax.locator_params(nbins=5)
    return f" ({len(shown):,} of {len(x):,} rows)" if len(shown) < len(x) else ""


def _predicted(evaluation: Evaluation, ax: Axes) -> None:
    sampled = _scatter(ax, evaluation.truth, evaluation.predicted)
    ends = [min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])]
    ax.plot(ends, ends, **_IDEAL)
    ax.set(xlim=ends, ylim=ends)
    target = literal(evaluation.problem.target)
    titled(ax, f"Predicted against actual{sampled}", f"actual {target}", "predicted")


def _residuals(evaluation: Evaluation, ax: Axes) -> None:
    sampled = _scatter(ax, evaluation.predicted, evaluation.truth - evaluation.predicted)
    ax.axhline(0, **_IDEAL)
    titled(ax, f"Residuals{sampled}", f"predicted {literal(evaluation.problem.target)}", "actual − predicted")
