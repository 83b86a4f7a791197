"""Follows a search or an experiment: with a live widget in a notebook, and a text bar elsewhere."""

import sys
from typing import Any

from nbkit.progress import in_notebook
from nbkit.tuning.run import BackgroundRun
from nbkit.ui.views.tuning.run import status_line, troubles

_SECONDS_BEFORE_SHOWING = 1.0


def display(run: BackgroundRun[Any]) -> None:
    if not in_notebook():
        print(repr(run))
        return
    from nbkit.ui.widgets.live import show_live

    show_live(run)


def watch(run: BackgroundRun[Any]) -> None:
    if run.wait(_SECONDS_BEFORE_SHOWING):
        return
    if in_notebook():
        from nbkit.ui.widgets.live import watch_live

        watch_live(run)
        return
    from tqdm import tqdm

    # A log file gets a line now and then; a terminal gets a moving bar.
    seconds = 0.25 if sys.stderr.isatty() else 5
    layout, done = "{percentage:3.0f}%|{bar:24}| {desc}", int(1000 * run.progress.share)
    with tqdm(total=1000, initial=done, bar_format=layout, desc=status_line(run)) as bar:
        is_over, told = False, set[str]()
        while not is_over:
            is_over = run.wait(seconds)
            bar.n = int(1000 * run.progress.share)
            now = run.progress
            for note in [note for note in now.notes if note not in told]:
                told.add(note)
                bar.write(note, file=sys.stderr)
            # The slow fit comes first, since a terminal cuts the line short.
            slowest = troubles(run)[:1] if now.slow else []
            bar.set_description_str(" ".join([*slowest, status_line(run)]))
