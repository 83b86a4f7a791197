"""An experiment's table and plot across data sets."""

from typing import Any

import numpy as np
from markupsafe import Markup

from nbkit.errors import SearchError
from nbkit.tuning.experiments.result import ExperimentResult, holdout_lines, report_title
from nbkit.tuning.result import spelled
from nbkit.ui.colours import BLUE, GREY
from nbkit.ui.html import card, notes, soft, table


def html(result: ExperimentResult) -> Markup:
    frame = result.to_frame()
    scored = frame.dropna(subset="score").itertuples()
    rows = [(row.Index, row.metric, row.score, row.std, spelled(row.hyperparameters)) for row in scored]
    failures = notes(f"{name} failed: {error}" for name, error in frame["error"].items() if error)
    shown = table(["data set", "metric", "score", "std", "parameters"], rows) if rows else None
    lines = map(soft, holdout_lines(result.report))
    return card("Experiment", shown, *lines, failures, subtitle=report_title(result.report))


def plot(result: ExperimentResult, ax: Any = None, metric: str | None = None) -> Any:
    """Plot each data set's mean score and its spread, with a dot for each outer fold.

    Metrics differ in their units, so only data sets scored in `metric` are shown: by default the commonest one.
    """
    from nbkit.ui.plots import axes, literal

    scored = result.to_frame().dropna(subset="score")
    shown = scored[scored["metric"] == (metric or scored["metric"].mode().min())]
    if shown.empty:
        raise SearchError(f"No data set has a score{f' in {metric}' if metric else ''} to plot.")
    ax, places = axes(ax, (6.4, 1.2 + 0.35 * len(shown))), np.arange(len(shown))
    for place, name in zip(places, shown.index, strict=True):
        folds = [fold["score"] for fold in result.report["results"][name].get("outer_folds", [])]
        ax.plot(folds, np.full(len(folds), place + 0.2), ".", color=GREY, alpha=0.6)
    ax.errorbar(shown["score"], places, xerr=shown["std"], fmt="o", color=BLUE, capsize=3)
    ax.set_yticks(places, [literal(name) for name in shown.index])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    folds_name = "outer folds" if result.report.get("nested") else "folds"
    rest = f"; {len(scored) - len(shown)} with another metric not shown" if len(shown) < len(scored) else ""
    ax.set_xlabel(f"{literal(shown['metric'].iloc[0])}: mean ± deviation of the {folds_name}{rest}")
    return ax
