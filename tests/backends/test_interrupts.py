"""An interrupted thread ends, and leaves the process as it was."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy  # noqa: F401  # It loads BLAS.
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from nbkit.backends.interrupts import interrupt
from nbkit.backends.pools import PoolLimit


def ends_when_interrupted(step):
    """Whether a thread that repeats `step` ends."""
    ready = threading.Event()

    def repeat():
        with suppress(KeyboardInterrupt):
            ready.set()
            while True:
                step()
                time.sleep(0.0001)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    ready.wait()
    time.sleep(0.001)
    interrupt(thread.ident)
    thread.join(10)
    return not thread.is_alive()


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


def test_a_thread_that_has_ended_or_never_began_is_left_alone():
    thread = threading.Thread(target=int)
    interrupt(thread.ident)
    thread.start()
    thread.join()
    interrupt(thread.ident)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(int, "7").result() == 7
