"""A search's leaderboard, learning curves and parameter plots."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from nbkit.tuning.result import SearchResult
from nbkit.ui.colours import BLUE, GREEN, GREY, ORANGE, RED
from nbkit.ui.html import and_more, card, frame_table, heading, join, notes, right_aligned, soft, table, tag

_STATUS_COLOURS = {"completed": BLUE, "stopped": ORANGE, "failed": RED, "pending": GREY}


def html(result: SearchResult) -> Markup:
    first, *rest = result.summary()
    outer = [heading("Outer folds"), frame_table(result.outer_folds, limit=10)] if result.is_nested else []
    sentences = join(tag("div", line) for line in rest) + soft(result.holdout)
    return card("Search", sentences, notes(result.notes), leaderboard(result), *outer, subtitle=first)


def leaderboard(result: SearchResult, limit: int = 8) -> Markup:
    """The best completed points, then those under way, stopped or failed."""
    sign = -1 if result.maximize else 1
    order = list(result.ranking[:limit])
    started = [at for at, each in enumerate(result.outcomes) if each.steps or each.reason]
    for status in ("pending", "stopped", "failed"):
        others = [at for at in started if result.outcomes[at].status == status]
        if status != "failed":
            others.sort(key=lambda at: (-result.outcomes[at].steps, sign * result.outcomes[at].score))
        order += others[: max(limit - len(order), status == "failed")]
    if not order:
        return Markup()
    steps = f"{result.criteria.step_name}s"
    header = ["#", *result.parameters, right_aligned(result.metric), "std", steps, "status"]
    rows = [_row(result, at, rank) for rank, at in enumerate(order, 1)]
    return table(header, rows) + and_more(len(result.points) - len(order), " in to_frame()")


def _row(result: SearchResult, at: int, rank: int) -> list[Any]:
    outcome, point = result.outcomes[at], result.points[at]
    label = "best" if result.ranking[:1] == [at] else "tie" if at in result.tied else outcome.status
    dot = tag("span", "● ", style=f"color:{GREEN if label in ('best', 'tie') else _STATUS_COLOURS[label]}")
    failure = f": {outcome.reason:.120}" if label == "failed" else None
    values = ["None" if (value := point.get(name, "")) is None else value for name in result.parameters]
    score = right_aligned("" if pd.isna(outcome.score) else f"{outcome.score:#.5g}".rstrip("."))
    status = tag("span", dot, label, failure, title=outcome.reason or None)
    place = rank if outcome.status == "completed" else None
    return [place, *values, score, outcome.std, outcome.steps, status]


def plot(result: SearchResult, ax: Any = None, x: str | None = None, y: str | None = None) -> Any:
    from nbkit.ui.views.tuning import plots

    if x is None and y is None:
        return plots.curves(result, ax)
    if x is None or y is None:
        return plots.effect(result, x or y or "", ax)
    return plots.heat_map(result, x, y, ax)
