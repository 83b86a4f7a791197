"""Caps the threads of BLAS and OpenMP while batches run, on however many threads they do."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

from nbkit.compat.threadpoolctl import disown_blas
from nbkit.process.interrupts import shielded

_lock = threading.Lock()
_blas_users: set[object] = set()
_blas_limit = ExitStack()


class PoolLimit:
    """Make it before the threads start: finding the libraries can deadlock with another thread's import."""

    def __init__(self, threads: int) -> None:
        self._threads, found = threads, ThreadpoolController()
        self._blas, self._openmp = found.select(user_api="blas"), found.select(user_api="openmp")

    @contextmanager
    @shielded
    def applied(self) -> Iterator[None]:
        """OpenMP's limit is each thread's own. That of BLAS is the process's, so the last to leave lifts it."""
        user = object()
        try:
            with _lock:
                if not _blas_users:
                    _limit_blas(self._blas, self._threads)
                _blas_users.add(user)
            with self._openmp.limit(limits=self._threads):
                yield
        finally:
            with _lock:
                _blas_users.discard(user)
                if not _blas_users:
                    _blas_limit.close()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return PoolLimit, (self._threads,)


def _limit_blas(blas: ThreadpoolController, threads: int) -> None:
    """Until `_blas_limit` is closed, which another thread may do."""
    disown_blas()
    restore = blas.limit(limits=threads).restore_original_limits
    for step in (disown_blas, restore, disown_blas):
        _blas_limit.callback(step)
