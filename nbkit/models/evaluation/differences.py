"""Whether models' scores on the same rows differ by more than noise. Each row is paired with itself."""

from collections.abc import Mapping
from dataclasses import replace
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import listing
from nbkit.models.evaluation.dependence import Dependence
from nbkit.models.evaluation.evaluation import Evaluation
from nbkit.models.evaluation.noise import LEVEL, widest_noise

_COLUMNS = ["metric", "model", "best", "difference", "low", "high", "significant"]


def differences(evaluations: Mapping[Any, Evaluation]) -> pd.DataFrame:
    """Each model against the best, by metric. Any pair could have been shown, so the level allows for all."""
    own = [each.dependence for each in evaluations.values()]
    times = next((each.times for each in own if each.times is not None), None)
    groups = next((each.groups for each in own if each.groups is not None), None)
    paired = {name: replace(each, dependence=Dependence(times, groups)) for name, each in evaluations.items()}
    metrics = {name: up for each in paired.values() for name, up in each.maximize.items()}
    lines = []
    for metric, maximize in metrics.items() if len(paired) > 1 else ():
        scores = {name: each.scores[metric] for name, each in paired.items() if _is_measured(each, metric)}
        if len(scores) < 2:
            continue
        best = (max if maximize else min)(scores, key=scores.__getitem__)
        for name in (name for name in scores if name != best):
            pairs = zip(paired[name].left_out_scores, paired[best].left_out_scores, strict=True)
            gaps = [one[metric] - other[metric] for one, other in pairs]
            margin = np.prod(widest_noise(gaps, 1 - (1 - LEVEL) / comb(len(scores), 2)))
            gap = scores[name] - scores[best]
            lines.append((metric, name, best, gap, gap - margin, gap + margin, bool(abs(gap) > margin)))
    return pd.DataFrame(lines, columns=_COLUMNS).set_index(_COLUMNS[:2])


def _is_measured(evaluation: Evaluation, metric: str) -> bool:
    return evaluation.problem.task != "clustering" and bool(
        np.isfinite(evaluation.scores.get(metric, np.nan))
    )


def verdicts(table: pd.DataFrame, asked: str | None, evaluations: Mapping[Any, Evaluation]) -> list[str]:
    """The `differences` in words, for the metric that was `asked` for, or else the most telling one."""
    counts = table.index.get_level_values("metric").value_counts()
    has_thresholds = any(each.threshold is not None for each in evaluations.values())
    usual = ["cost", *["f1"] * has_thresholds, "logloss", "auc", "accuracy", "rmse"]
    metric = asked or next((name for name in usual if counts.get(name, 0) == len(evaluations) - 1), None)
    lines = []
    for name, best, gap, low, high, is_significant in (
        table.loc[metric].itertuples() if metric in counts else ()
    ):
        ends = sorted([low * np.sign(gap or 1), high * np.sign(gap or 1)])
        lead = f"By {metric}, {listing([best])} leads {listing([name])} by {abs(gap):.3g}"
        if not gap:
            lines.append(f"By {metric}, {listing([best])} and {listing([name])} tie.")
        elif np.isnan(low):
            lines.append(f"{lead}, but there are too few rows, groups or periods to measure the noise.")
        else:
            verdict = "more than noise" if is_significant else "within noise"
            lines.append(f"{lead} ({ends[0]:.3g} to {ends[1]:.3g}), which is {verdict}.")
    return lines
