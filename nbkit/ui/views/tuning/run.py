"""A search or an experiment under way, as it stands at one moment."""

from typing import Any

from markupsafe import Markup

from nbkit.errors import counted
from nbkit.tuning.run import BackgroundRun
from nbkit.ui.html import card, join, notes

_MOST_SLOW = 2


def duration(seconds: float) -> str:
    """A time as a person would say it.

    >>> duration(4.2), duration(200), duration(7500)
    ('4 s', '3 min 20 s', '2 h 5 min')
    """
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def status_line(run: BackgroundRun[Any]) -> str:
    """Where the run stands, in one line."""
    now, state = run.progress, run.state
    names = ("completed", "stopped", "failed", "pending")
    points = ", ".join(f"{now.statuses[name]:,} {name}" for name in names if now.statuses[name])
    if run.done:
        return f"{state.capitalize()} after {duration(now.seconds)} · {points}"
    if state == "stopping" or not now.engines:
        waiting = f"{now.waiting or 'Waiting for engines'}… {duration(now.seconds)}"
        return "Stopping…" if state == "stopping" else waiting
    left = "timing the first fits" if now.seconds_left is None else f"about {duration(now.seconds_left)} left"
    return f"{left} · {counted(now.engines, 'engine')} · {points}"


def troubles(run: BackgroundRun[Any]) -> list[str]:
    """The slowest fits, and what has happened to engines. Once the run is over, its result has the latter."""
    now = run.progress
    slow = sorted(now.slow, key=lambda fit: -fit.seconds)
    lines = [f"Slow: {fit.name} has run for {duration(fit.seconds)}." for fit in slow[:_MOST_SLOW]]
    if len(slow) > _MOST_SLOW:
        lines[-1] += f" Other slow fits: {len(slow) - _MOST_SLOW:,}."
    return [] if run.done else [*lines, *now.notes]


def html(run: BackgroundRun[Any]) -> Markup:
    problem = notes([str(run.error)] if run.error else troubles(run))
    return join([card(None, problem, subtitle=status_line(run)), Markup(run.snapshot()._repr_html_())])
