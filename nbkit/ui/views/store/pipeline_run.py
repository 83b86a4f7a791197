"""One run of a pipeline: its graph, its steps with the reason for each, and what they logged."""

import base64
from collections.abc import Iterator
from itertools import islice
from typing import Any

from markupsafe import Markup

from nbkit.store.runs import Run
from nbkit.ui.colours import GREEN
from nbkit.ui.html import card, frame_table, heading, join, notes, soft, table, tag
from nbkit.ui.views.store.graph import beside_graph, draw
from nbkit.ui.views.store.graph_layout import STATUS_COLOURS

_MOST_ROWS = 40
_MOST_LOGS = 6


def html(run: Run) -> Markup:
    steps = run.to_frame()
    rows = [
        (
            _name(step),
            status_badge(step.status),
            step.reason,
            tag("span", _duration(step.seconds), style="white-space:nowrap"),
        )
        for step in steps.head(_MOST_ROWS).itertuples()
    ]
    rest = len(steps) - _MOST_ROWS
    errors = [f"{step.step}: {step.error}" for step in steps.dropna(subset="error").head(3).itertuples()]
    parts = [
        table(["step", "status", "why", "time"], rows) if rows else soft("No steps."),
        soft(f"… and {rest:,} more" if rest > 0 else None),
        tag("div", notes(errors or filter(None, [run.error])), style="white-space:pre-line"),
    ]
    if scores := run.scores:
        parts.append(table(["logged", "value"], islice(scores.items(), _MOST_ROWS)))
    logs = tag("div", *_logs(run), style="display:flex;flex-wrap:wrap;gap:0 28px")
    parameters = ", ".join(f"{name}={value}" for name, value in run.parameters.items())
    subtitle = " · ".join(filter(None, [run.status, _duration(run.seconds), parameters]))
    return card(f"Run {run.id} of {run.name}", beside_graph(*run.graph(), *parts), logs, subtitle=subtitle)


def plot(run: Run, ax: Any) -> Any:
    return draw(*run.graph(), ax)


def status_badge(status: str) -> Markup:
    """A status with a dot in its colour."""
    dot = tag("span", "● ", style=f"color:{STATUS_COLOURS.get(status, GREEN)}")
    return tag("span", dot, status, style="white-space:nowrap")


def _name(step: Any) -> Markup:
    arguments = step.arguments if len(step.arguments) <= 40 else step.arguments[:39] + "…"
    return join(["\u2003" * step.depth, step.step, " ", tag("span", arguments, class_="nk-soft")])


def _duration(seconds: float | None) -> str:
    return f"{seconds:.2f} s" if seconds is not None and seconds >= 0 else ""


def _logs(run: Run) -> Iterator[Markup]:
    tables, figures = run.tables, run.figures
    for name, frame in islice(tables.items(), _MOST_LOGS):
        has_labels = frame.index.name is not None or frame.index.dtype.kind != "i"
        yield tag("div", heading(name), frame_table(frame.iloc[:, :12], index=has_labels, limit=8))
    for name, figure in islice(figures.items(), _MOST_LOGS):
        source = f"data:image/png;base64,{base64.b64encode(figure.png).decode()}"
        image = tag("img", src=source, alt=name, style="max-width:min(100%,400px);margin-top:4px")
        yield tag("div", heading(name), image)
    if max(len(tables), len(figures)) > _MOST_LOGS:
        yield soft("The rest is in the run's tables and figures.")
