"""Caps the threads of BLAS and OpenMP while batches run, on however many threads they do."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_blas_users: set[int] = set()
_blas_limit = ExitStack()


class PoolLimit:
    """Make it before the threads start: finding the libraries can deadlock with another thread's import."""

    def __init__(self, threads: int) -> None:
        self._threads, found = threads, ThreadpoolController()
        self._blas, self._openmp = found.select(user_api="blas"), found.select(user_api="openmp")

    @contextmanager
    def applied(self) -> Iterator[None]:
        """OpenMP's limit is each thread's own. That of BLAS is the process's, so the last to leave lifts it."""
        try:
            with _lock:
                if not _blas_users:
                    _blas_limit.enter_context(self._blas.limit(limits=self._threads))
                _blas_users.add(threading.get_ident())
            with self._openmp.limit(limits=self._threads):
                yield
        finally:
            with _lock:
                _blas_users.discard(threading.get_ident())
                if not _blas_users:
                    _blas_limit.close()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return PoolLimit, (self._threads,)
