"""One run of a pipeline: its graph, its steps with the reason for each, and what they logged."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from markupsafe import Markup

from nbkit.store.runs import Run
from nbkit.ui import html as h
from nbkit.ui.colours import GREEN
from nbkit.ui.views.store.graph import beside_graph, draw
from nbkit.ui.views.store.graph_layout import STATUS_COLOURS

_MOST_ROWS = 40
_MOST_LOGS = 6


def html(run: Run) -> Markup:
    steps = run.to_frame()
    rows = [_row(step) for step in steps.head(_MOST_ROWS).itertuples()]
    errors = [f"{step.step}: {step.error}" for step in steps.dropna(subset="error").head(3).itertuples()]
    parts = [
        h.table(["step", "status", "why", "time"], rows) if rows else h.soft("No steps."),
        h.and_more(len(steps) - _MOST_ROWS),
        h.tag("div", h.notes(errors or filter(None, [run.error])), style="white-space:pre-line"),
    ]
    if scores := run.scores:
        parts.append(h.table(["logged", "value"], islice(scores.items(), _MOST_ROWS)))
    logs = h.tag("div", *_logs(run), style="display:flex;flex-wrap:wrap;gap:0 28px")
    parameters = ", ".join(f"{name}={value}" for name, value in run.parameters.items())
    subtitle = " · ".join(filter(None, [run.status, _duration(run.seconds), parameters]))
    return h.card(f"Run {run.id} of {run.name}", beside_graph(*run.graph(), *parts), logs, subtitle=subtitle)


def plot(run: Run, ax: Any) -> Any:
    return draw(*run.graph(), ax)


def status_badge(status: str) -> Markup:
    """A status with a dot in its colour."""
    dot = h.tag("span", "● ", style=f"color:{STATUS_COLOURS.get(status, GREEN)}")
    return h.tag("span", dot, status, style="white-space:nowrap")


def _row(step: Any) -> list[object]:
    name = h.join(["\u2003" * step.depth, step.step, " ", h.soft_span(h.shortened(step.arguments, 40))])
    duration = h.tag("span", _duration(step.seconds), style="white-space:nowrap")
    return [name, status_badge(step.status), step.reason, duration]


def _duration(seconds: float | None) -> str:
    return f"{seconds:.2f} s" if seconds is not None and seconds >= 0 else ""


def _logs(run: Run) -> Iterator[Markup]:
    tables, figures = run.tables, run.figures
    for name, frame in islice(tables.items(), _MOST_LOGS):
        has_labels = frame.index.name is not None or frame.index.dtype.kind != "i"
        yield h.tag("div", h.heading(name), h.frame_table(frame.iloc[:, :12], index=has_labels, limit=8))
    for name, figure in islice(figures.items(), _MOST_LOGS):
        style = "max-width:min(100%,400px);margin-top:4px"
        yield h.tag("div", h.heading(name), h.tag("img", src=h.png_uri(figure.png), alt=name, style=style))
    if max(len(tables), len(figures)) > _MOST_LOGS:
        yield h.soft("The rest is in the run's tables and figures.")
