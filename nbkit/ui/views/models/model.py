"""A model's card, learning curves and feature importance."""

from functools import partial

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nbkit.errors import InputError, unknown
from nbkit.models.model import Model
from nbkit.ui import html as h
from nbkit.ui.colours import BLUE, GREY, ORANGE
from nbkit.ui.plots import literal
from nbkit.ui.views.models.panels import Picture, draw, titled

_CARD_FEATURES = 8


def html(model: Model) -> Markup:
    settings = ", ".join(f"{name}={value!r}" for name, value in model.params.items())
    return h.card(
        f"{model.learner} · {model.problem.description}",
        h.soft(settings),
        h.notes(model.notes),
        h.frame_table(model.to_frame(), index=True),
        h.soft(model.holdout),
        _members(model) if model.blend else None,
        _clusters(model) if model.clusters else _importance(model),
        subtitle=model.summary,
    )


def _members(model: Model) -> Markup:
    members = model.members
    rows = [
        (
            h.tag("div", learner) + h.settings(params),
            h.stacked(f"{weight:.0%}", h.bar(weight, 80)),
            h.right_aligned(f"{time:,.0f}"),
        )
        for learner, weight, time, params in members.itertuples(index=False)
    ]
    header = ["learner", "weight", h.right_aligned(members.columns[2])]
    return h.heading("Members") + h.table(header, rows)


def _importance(model: Model) -> Markup:
    if model.known_importance is None:
        return Markup()
    shares = model.importance()
    top = shares.head(_CARD_FEATURES)
    rows = [(str(name), f"{share:.0%}", h.bar(share / (top.max() or 1), 120)) for name, share in top.items()]
    shown = h.table(["feature", "share", ""], rows)
    return h.heading(f"Importance, by {shares.name}") + shown + h.and_more(len(shares) - len(top))


def _clusters(model: Model) -> Markup:
    """A column per cluster and a row per feature, starting with the features that best separate them."""
    centres = model.centres if model.known_importance is None else model.centres[model.importance().index]
    shown = model.sizes.sort_values(ascending=False, kind="stable").head(10).sort_index()
    rows = [["rows", *shown]]
    for name, column in centres.iloc[shown.index, :20].items():
        if column.dtype.kind == "M" and column.max() - column.min() > pd.Timedelta(days=2):
            column = column.dt.round("D")
        cells = [h.shortened(value, 20) if isinstance(value, str) else value for value in column]
        rows.append([str(name), *cells])
    hidden = centres.shape != (len(shown), len(rows) - 1)
    rest = h.soft("The rest is in .centres and .sizes." if hidden else None)
    return h.heading("Cluster centres") + h.table(["cluster", *shown.index], rows) + rest


def plot(
    model: Model,
    ax: Axes | None,
    kind: str | None = None,
    metric: str | None = None,
    top: int = 15,
    data: pd.DataFrame | None = None,
) -> Axes:
    """Draw the ``curves`` of `metric`, the ``importance`` of the `top` features, or the clusters' ``sizes``."""
    pictures: dict[str, Picture] = {}
    if model.history.curves:
        pictures["curves"] = partial(_curves, model, metric)
    elif kind == "curves":
        raise InputError(f"{model.learner} is fitted in one go, so it has no learning curves.")
    if model.clusters:
        pictures["sizes"] = partial(cluster_sizes, model.clusters.sizes)
    if model.known_importance or data is not None or kind == "importance" or not pictures:
        pictures["importance"] = partial(_bars, model.importance(data), top)
    return draw(pictures, ax, kind, (4.4, 3.6))


def _curves(model: Model, metric: str | None, ax: Axes) -> None:
    curves = model.curves
    names = list(dict.fromkeys(column.partition("-")[2] for column in curves))
    if metric is not None and metric not in names:
        raise unknown("recorded metric", metric, names)
    metric = metric or names[-1]
    for segment, colour in (("train", BLUE), ("validation", ORANGE)):
        if (column := f"{segment}-{metric}") in curves:
            marker = "o" if len(curves) < 15 else None
            ax.plot(curves.index, curves[column], color=colour, label=segment, marker=marker, markersize=3)
    if model.best_round:
        ax.axvline(model.best_round, color=GREY, linestyle=":", label=f"best round, {model.best_round:,}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend(frameon=False)
    titled(ax, "Learning curves", "epoch" if metric == "loss" else "round", literal(metric))


def _bars(shares: pd.Series, top: int, ax: Axes) -> None:
    shown = shares.head(top)
    places = np.arange(len(shown))
    ax.barh(places, shown, color=BLUE, height=0.7)
    ax.set_yticks(places, [literal(name, 26) for name in shown.index])
    ax.set_ylim(max(len(shown), 6) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0 if shown.max() > 0.05 else 1))
    cut = f" (top {len(shown)} of {len(shares):,})" if len(shown) < len(shares) else ""
    titled(ax, f"Feature importance{cut}", f"share of {literal(shares.name, 60)}")


def cluster_sizes(sizes: list[int], ax: Axes) -> None:
    """A bar for each cluster."""
    ax.bar(range(len(sizes)), sizes, color=BLUE, width=0.7)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlim(-0.6, len(sizes) - 0.4)
    titled(ax, "Cluster sizes", "cluster", "rows")
