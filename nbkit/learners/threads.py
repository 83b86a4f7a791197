"""Limits OpenMP for one fit. The limit is kept for each calling thread, so other fits are left alone."""

import functools
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

import joblib
import numpy as np

# Below this, one more thread costs a round more than it saves.
_CELLS_PER_THREAD = 100_000


def useful_threads(allowed: int | None, X: Any) -> int:
    """How many threads pay on the rows `X`. `allowed` is an ``n_jobs``, where ``None`` means every core."""
    useful = max(int(np.prod(np.shape(X))) // _CELLS_PER_THREAD, 1)
    if 1 in (useful, allowed):
        return 1
    return min(useful, joblib.effective_n_jobs(allowed or joblib.cpu_count(only_physical_cores=True)))


def openmp_limit(module: str, threads: int) -> AbstractContextManager[Any]:
    """A block in which the compiled code of `module` uses so many threads."""
    return _openmp(module).limit(limits=threads)


@functools.cache
def _openmp(module: str) -> Any:
    from threadpoolctl import ThreadpoolController

    import_module(module)  # The controller finds only the libraries that are loaded.
    return ThreadpoolController().select(user_api="openmp")
