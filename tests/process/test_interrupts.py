"""An interrupted thread ends, and leaves the process as it was."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits
from xgboost import XGBRegressor

from nbkit.backends.pools import PoolLimit
from nbkit.learners.xgboost import matrices
from nbkit.process.interrupts import interrupt


def ends_when_interrupted(step, after=0.001):
    """Whether a thread that repeats `step` ends with KeyboardInterrupt."""
    ready, ended = threading.Event(), threading.Event()

    def repeat():
        with suppress(KeyboardInterrupt):
            ready.set()
            while True:
                step()
                time.sleep(0.0001)
        ended.set()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    ready.wait()
    time.sleep(after)
    interrupt(thread.ident)
    thread.join(10)
    return ended.is_set()


def test_a_thread_that_starts_threads_gets_the_interrupt_itself():
    assert all(ends_when_interrupted(lambda: threading.Thread(target=int).start()) for _ in range(1000))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(int, "7").result() == 7


def test_the_limit_on_blas_is_lifted_though_the_interrupt_falls_as_it_is_set(monkeypatch):
    def slowly(controller, set_limit=ThreadpoolController.limit, **options):
        limiter = set_limit(controller, **options)
        time.sleep(0.05)
        return limiter

    def step():
        with limit.applied():
            time.sleep(0.05)

    with threadpool_limits(2):
        limit, before = PoolLimit(1), threadpool_info()
        assert "blas" in {each["user_api"] for each in before}
        monkeypatch.setattr(ThreadpoolController, "limit", slowly)
        assert ends_when_interrupted(step)
        assert threadpool_info() == before


def test_a_finalizer_does_not_swallow_the_interrupt():
    class Slow:
        def __del__(self):
            time.sleep(0.05)

    def step():
        Slow()
        time.sleep(0.05)

    assert ends_when_interrupted(step)


def test_xgboost_is_not_interrupted_while_it_bins_the_rows():
    rows = pd.DataFrame(np.random.default_rng(0).random((30_000, 10)))
    data = SimpleNamespace(training=SimpleNamespace(prepared=rows, truth=rows[0].to_numpy(), weights=None))
    estimator, built = XGBRegressor(n_jobs=1), []

    def step():
        built.append(matrices._whole_matrix(estimator, data, None).num_row())
        time.sleep(0.05)

    step()
    assert ends_when_interrupted(step, after=0.02) and set(built) == {len(rows)}


def test_a_thread_that_has_ended_or_never_began_is_left_alone():
    thread = threading.Thread(target=int)
    interrupt(thread.ident)
    thread.start()
    thread.join()
    interrupt(thread.ident)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(int, "7").result() == 7
