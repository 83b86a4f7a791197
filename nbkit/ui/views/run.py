"""A search or an experiment under way: a live widget in a notebook, a text bar elsewhere."""

import sys
from typing import Any

from markupsafe import Markup

from nbkit.errors import counted
from nbkit.progress import in_notebook
from nbkit.tuning.run import Run
from nbkit.ui.html import card, join, notes

_SECONDS_BEFORE_SHOWING = 1.0


def duration(seconds: float) -> str:
    """A time as a person would say it.

    >>> duration(4.2), duration(200), duration(7500)
    ('4 s', '3 min 20 s', '2 h 5 min')
    """
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def status_line(run: Run[Any]) -> str:
    """Where the run stands, in one line."""
    now, state = run.progress, run.state
    points = ", ".join(
        f"{now.statuses[name]:,} {name}"
        for name in ("completed", "stopped", "failed", "pending")
        if now.statuses[name]
    )
    if run.done:
        return f"{state.capitalize()} after {duration(now.seconds)} · {points}"
    if state == "stopping" or not now.engines:
        return "Stopping…" if state == "stopping" else f"Waiting for engines… {duration(now.seconds)}"
    left = "timing the first fits" if now.seconds_left is None else f"about {duration(now.seconds_left)} left"
    return f"{left} · {counted(now.engines, 'engine')} · {points}"


def html(run: Run[Any]) -> Markup:
    problem = notes([str(run.error)] if run.error else [])
    return join([card(None, problem, subtitle=status_line(run)), Markup(run.snapshot()._repr_html_())])


def display(run: Run[Any]) -> None:
    if not in_notebook():
        print(repr(run))
        return
    from nbkit.ui.widgets.live import show_live

    show_live(run)


def watch(run: Run[Any]) -> None:
    if run.wait(_SECONDS_BEFORE_SHOWING):
        return
    if in_notebook():
        from nbkit.ui.widgets.live import watch_live

        watch_live(run)
        return
    from tqdm import tqdm

    # A log file gets a line now and then; a terminal gets a moving bar.
    seconds = 0.25 if sys.stderr.isatty() else 5
    with tqdm(total=1000, bar_format="{percentage:3.0f}%|{bar:24}| {desc}", desc=status_line(run)) as bar:
        is_over = False
        while not is_over:
            is_over = run.wait(seconds)
            bar.n = int(1000 * run.progress.share)
            bar.set_description_str(status_line(run))
