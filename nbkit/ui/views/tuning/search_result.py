"""A search's leaderboard, learning curves and parameter plots."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from nbkit.redaction import redacted
from nbkit.tuning.curves import Outcome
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
)
from nbkit.ui.views.tuning.gaps import gap, is_partial, is_unfitted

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
    rounds = ["rounds"] * result.criteria.by_rounds
    header = [
        "#",
        *_own_columns(result),
        *["settings"] * _is_crowded(result),
        right_aligned(result.metric),
        "std",
        right_aligned("folds"),
        *rounds,
        "status",
    ]
    rows = [_row(result, at, rank) for rank, at in enumerate(order, 1)]
    key = None
    if any(is_partial(result, result.outcomes[at]) for at in order):
        shown = "the gap to the best on those folds" if result.ranking else "a score that may yet move far"
        key = f"In brackets, for a point on fewer folds: {shown}."
    return table(header, rows) + soft(key) + and_more(len(result.points) - len(order), " in to_frame()")


def _is_crowded(result: SearchResult) -> bool:
    """Whether several learners bring more parameters than would fit side by side."""
    return LEARNER in result.parameters and len(result.parameters) > _MOST_COLUMNS


def _own_columns(result: SearchResult) -> list[str]:
    return [LEARNER] if _is_crowded(result) else result.parameters


def _standing(result: SearchResult, outcome: Outcome) -> tuple[int, float]:
    """Scores are compared only among points on the same folds."""
    loss = -outcome.score if result.maximize else outcome.score
    return -outcome.fold_count, float("inf") if pd.isna(loss) else loss


def _row(result: SearchResult, at: int, rank: int) -> list[Any]:
    outcome, point = result.outcomes[at], redacted(result.points[at])
    label = "best" if result.ranking[:1] == [at] else "tie" if at in result.tied else outcome.status
    dot = tag("span", "● ", style=f"color:{GREEN if label in ('best', 'tie') else _STATUS_COLOURS[label]}")
    failure = f": {outcome.reason:.120}" if label == "failed" else None
    values = ["None" if (value := point.get(name, "")) is None else value for name in _own_columns(result)]
    if _is_crowded(result):
        values.append(settings({name: value for name, value in point.items() if name != LEARNER}))
    score, std = "" if pd.isna(outcome.score) else f"{outcome.score:#.5g}".rstrip("."), outcome.std
    folds = str(outcome.fold_count or "")
    if is_partial(result, outcome):
        score = soft_span(f"({gap(result, outcome):+.2g})" if result.ranking else f"({score})")
        folds, std = f"{folds} of {result.fold_count}", float("nan")
    rounds = [outcome.steps or None] * result.criteria.by_rounds
    status = tag(
        "span", dot, "not fitted" if is_unfitted(outcome) else label, failure, title=outcome.reason or None
    )
    place = rank if outcome.status == "completed" else None
    return [place, *values, right_aligned(score), std, right_aligned(folds), *rounds, status]


def plot(result: SearchResult, ax: Any = None, x: str | None = None, y: str | None = None) -> Any:
    from nbkit.ui.views.tuning import plots

    if x is None and y is None and LEARNER in result.parameters and not result.criteria.by_rounds:
        return plots.by_learner(result, ax)
    if x is None and y is None:
        return plots.curves(result, ax)
    if x is None or y is None:
        return plots.effect(result, x or y or "", ax)
    return plots.heat_map(result, x, y, ax)
