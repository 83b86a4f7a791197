"""A search's leaderboard, learning curves and parameter plots."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from nbkit.tuning.result import SearchResult
from nbkit.ui.colours import BLUE, GREEN, GREY, ORANGE, RED
from nbkit.ui.html import card, frame_table, heading, join, notes, soft, table, tag

_STATUS_COLOURS = {"completed": BLUE, "stopped": ORANGE, "failed": RED, "pending": GREY}


def html(result: SearchResult) -> Markup:
    first, *rest = result.summary()
    outer = [heading("Outer folds"), frame_table(result.outer_folds, limit=10)] if result.is_nested else []
    sentences = join(tag("div", line) for line in rest)
    return card("Search", sentences, notes(result.notes), leaderboard(result), *outer, subtitle=first)


def leaderboard(result: SearchResult, limit: int = 8) -> Markup:
    """The best completed points, then those under way, stopped or failed."""
    sign = -1 if result.maximize else 1
    order = list(result.ranking[:limit])
    for status in ("pending", "stopped", "failed"):
        others = [
            at
            for at, each in enumerate(result.outcomes)
            if each.status == status and (each.steps or each.reason)
        ]
        if status != "failed":
            others.sort(key=lambda at: (-result.outcomes[at].steps, sign * result.outcomes[at].score))
        order += others[: max(limit - len(order), status == "failed")]
    if not order:
        return Markup()
    header = [
        "#",
        *result.parameters,
        tag("div", result.metric, class_="nk-num"),
        "std",
        f"{result.criteria.step_name}s",
        "status",
    ]
    rest = len(result.points) - len(order)
    rows = [_row(result, at, rank) for rank, at in enumerate(order, 1)]
    return join([table(header, rows), soft(f"… and {rest:,} more in to_frame()" if rest else None)])


def _row(result: SearchResult, at: int, rank: int) -> list[Any]:
    outcome, point = result.outcomes[at], result.points[at]
    label = "best" if result.ranking[:1] == [at] else "tie" if at in result.tied else outcome.status
    dot = tag("span", "● ", style=f"color:{GREEN if label in ('best', 'tie') else _STATUS_COLOURS[label]}")
    failure = f": {outcome.reason:.120}" if label == "failed" else None
    values = [
        "" if name not in point else "None" if point[name] is None else point[name]
        for name in result.parameters
    ]
    score = tag("div", "" if pd.isna(outcome.score) else f"{outcome.score:#.5g}".rstrip("."), class_="nk-num")
    status = tag("span", dot, label, failure, title=outcome.reason or None)
    return [
        rank if outcome.status == "completed" else None,
        *values,
        score,
        outcome.std,
        outcome.steps,
        status,
    ]


def plot(result: SearchResult, ax: Any = None, x: str | None = None, y: str | None = None) -> Any:
    from nbkit.ui.views.tuning import plots

    if x is None and y is None:
        return plots.curves(result, ax)
    if x is None or y is None:
        return plots.effect(result, x or y or "", ax)
    return plots.heat_map(result, x, y, ax)
