"""The limit on BLAS, which all of a process's threads share."""

from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401  # It loads BLAS.
from threadpoolctl import ThreadpoolController, threadpool_limits

from nbkit.backends.pools import PoolLimit


def blas_threads():
    return {each["num_threads"] for each in ThreadpoolController().select(user_api="blas").info()}


def test_one_thread_sets_the_limit_and_the_last_to_leave_lifts_it():
    limit = PoolLimit(1)
    first, second = limit.applied(), limit.applied()
    with threadpool_limits(2), ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert blas_threads() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == {2}
