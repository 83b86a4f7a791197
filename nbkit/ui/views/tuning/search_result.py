"""A search's leaderboard, learning curves and parameter plots."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from nbkit.errors import counted
from nbkit.redaction import redacted
from nbkit.tuning.curves import Outcome, score_text
from nbkit.tuning.result import SearchResult
from nbkit.tuning.trial import LEARNER
from nbkit.ui.colours import BLUE, GREEN, GREY, ORANGE, RED
from nbkit.ui.html import (
    and_more,
    card,
    frame_table,
    heading,
    join,
    notes,
    right_aligned,
    settings,
    soft,
    soft_span,
    table,
    tag,
    unbroken,
)
from nbkit.ui.views.tuning.gaps import gap, gap_text, is_partial, is_unfitted

_MOST_COLUMNS = 6
_STATUS_COLOURS = {"completed": BLUE, "stopped": ORANGE, "failed": RED, "pending": GREY}


def html(result: SearchResult) -> Markup:
    first, *rest = result.summary()
    outer = [heading("Outer folds"), frame_table(result.outer_folds, limit=10)] if result.is_nested else []
    sentences = join(tag("div", line) for line in rest) + soft(result.holdout)
    return card("Search", sentences, notes(result.notes), leaderboard(result), *outer, subtitle=first)


def leaderboard(result: SearchResult, limit: int = 8) -> Markup:
    """The best completed points, then those under way, stopped or failed, those on most folds first."""
    order = list(result.ranking[:limit])
    started = [at for at, each in enumerate(result.outcomes) if each.steps or each.reason]
    for status in ("pending", "stopped", "failed"):
        others = [at for at in started if result.outcomes[at].status == status]
        if status != "failed":
            others.sort(key=lambda at: _standing(result, result.outcomes[at]))
        order += others[: max(limit - len(order), status == "failed")]
    if not order:
        return Markup()
    # The score comes first, so that a narrow page cuts off only parameters.
    columns = _own_columns(result)
    header = ["#", right_aligned(result.metric), "std", "status", *(columns or ["settings"])]
    rows = [_row(result, at, rank, columns) for rank, at in enumerate(order, 1)]
    key = None
    if any(is_partial(result, result.outcomes[at]) for at in order):
        shown = "the gap to the best on those folds" if result.ranking else "a score that may yet move far"
        key = f"In brackets, for a point on fewer folds: {shown}."
    return table(header, rows) + soft(key) + and_more(len(result.points) - len(order), " in to_frame()")


def _own_columns(result: SearchResult) -> list[str]:
    """The parameters, those that vary first; or none, if several learners bring too many to stand side by side."""
    if LEARNER in result.parameters and len(result.parameters) > _MOST_COLUMNS:
        return []
    return sorted(
        result.parameters, key=lambda name: len({str(each.get(name)) for each in result.points}) == 1
    )


def _standing(result: SearchResult, outcome: Outcome) -> tuple[int, float]:
    """Scores are compared only among points on the same folds."""
    loss = -outcome.score if result.maximize else outcome.score
    return -outcome.fold_count, float("inf") if pd.isna(loss) else loss


def _row(result: SearchResult, at: int, rank: int, columns: list[str]) -> list[Any]:
    outcome, point = result.outcomes[at], redacted(result.points[at])
    values = ["None" if (value := point.get(name, "")) is None else value for name in columns]
    if not columns and LEARNER in point:
        values = [tag("div", point[LEARNER]) + settings({k: v for k, v in point.items() if k != LEARNER})]
    score, std = "" if pd.isna(outcome.score) else score_text(outcome.score), outcome.std
    if is_partial(result, outcome):
        score = soft_span(f"({gap_text(gap(result, outcome))})" if result.ranking else f"({score})")
        std = float("nan")
    place = rank if outcome.status == "completed" else None
    return [place, right_aligned(score), std, _status(result, at), *(values or [""])]


def _status(result: SearchResult, at: int) -> Markup:
    """Where a point stands and, unless it is completed, how far it has come or why it failed."""
    outcome = result.outcomes[at]
    label = "best" if result.ranking[:1] == [at] else "tie" if at in result.tied else outcome.status
    dot = tag("span", "● ", style=f"color:{GREEN if label in ('best', 'tie') else _STATUS_COLOURS[label]}")
    below = []
    if label == "failed":
        below.append(tag("div", f"{outcome.reason:.120}", class_="nk-prose"))
    elif outcome.status != "completed":
        if is_partial(result, outcome):
            below.append(unbroken(f"{outcome.fold_count} of {result.fold_count} folds"))
        if result.criteria.by_rounds and outcome.steps:
            below.append(unbroken(counted(outcome.steps, "round")))
    name = unbroken(dot, "not fitted" if is_unfitted(outcome) else label)
    detail = tag("div", Markup(", ").join(below), class_="nk-soft nk-small") if below else None
    return tag("div", name, detail, title=outcome.reason or None)


def plot(result: SearchResult, ax: Any = None, x: str | None = None, y: str | None = None) -> Any:
    from nbkit.ui.views.tuning import plots
    from nbkit.ui.views.tuning.heat_map import heat_map

    if x is None and y is None and LEARNER in result.parameters and not result.criteria.by_rounds:
        return plots.by_learner(result, ax)
    if x is None and y is None:
        return plots.curves(result, ax)
    if x is None or y is None:
        return plots.effect(result, x or y or "", ax)
    return heat_map(result, x, y, ax)
