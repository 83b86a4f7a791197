"""Sets LightGBM's threads for one fit, so that they change neither its trees nor the fits on other threads.

LightGBM keeps ``num_threads`` in one variable for the whole process, and sizes buffers by it. So nbkit always
passes 0, which defers to OpenMP's limit for the calling thread.
"""

from functools import partial
from typing import Any

from nbkit.learners.lightgbm.params import depends_on_threads
from nbkit.learners.threads import openmp_limit, useful_threads

LAYOUTS = ("force_row_wise", "force_col_wise")
limited = partial(openmp_limit, "lightgbm")


def thread_count(estimator: Any, X: Any) -> int:
    """How many threads to use on these rows."""
    return 1 if depends_on_threads(estimator) else useful_threads(estimator.n_jobs, X)


def layout(estimator: Any, threads: int) -> dict[str, bool]:
    """How to build histograms, unless the estimator says. Left alone, LightGBM would choose by the clock.

    Row by row is quicker on one thread. Column by column adds up in that same order on any number.
    """
    is_set = any(getattr(estimator, name, None) for name in LAYOUTS)
    return {} if is_set else {LAYOUTS[threads > 1]: True}


def without_layout(text: str) -> str:
    """A model's text, without the trace of how many threads grew it."""
    trees, heading, settings = text.rpartition("\nparameters:")
    for name in LAYOUTS:
        settings = settings.replace(f"[{name}: 1]", f"[{name}: 0]")
    return trees + heading + settings
