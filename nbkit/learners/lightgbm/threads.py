"""Sets LightGBM's threads for one fit, and leaves alone the fits on other threads.

LightGBM keeps ``num_threads`` in one variable for the whole process, and sizes buffers by it. So nbkit always
passes 0, which defers to OpenMP's limit. That is kept for each calling thread.
"""

import functools
from contextlib import AbstractContextManager
from typing import Any

import joblib
import lightgbm  # noqa: F401 (loads its OpenMP, which the controller must find)
from threadpoolctl import ThreadpoolController

from nbkit.learners.lightgbm.params import depends_on_threads

# Below this, one more thread costs a round more than it saves.
_CELLS_PER_THREAD = 100_000
LAYOUTS = ("force_row_wise", "force_col_wise")


def thread_count(estimator: Any, cells: int) -> int:
    """How many threads are worth using, within the estimator's ``n_jobs``."""
    useful = 1 if depends_on_threads(estimator) else max(cells // _CELLS_PER_THREAD, 1)
    if 1 in (useful, estimator.n_jobs):
        return 1
    return min(
        useful, joblib.effective_n_jobs(estimator.n_jobs or joblib.cpu_count(only_physical_cores=True))
    )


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


def limited(threads: int) -> AbstractContextManager[Any]:
    """A block in which LightGBM's work for this thread uses so many."""
    return _openmp().limit(limits=threads)


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
