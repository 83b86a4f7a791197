"""Waits that Ctrl-C and a notebook's interrupt can end. On Windows, no wait for a lock notices either."""

import concurrent.futures
import time
from concurrent.futures import Future
from typing import Any, TypeVar

_STEP_SECONDS = 0.1

Result = TypeVar("Result")


def wait_for(future: Future[Any], timeout: float | None = None) -> bool:
    """Wait until `future` is done, or for `timeout` seconds, and say whether it is."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while not future.done() and (left := deadline - time.monotonic()) > 0:
        concurrent.futures.wait([future], min(left, _STEP_SECONDS))
    return future.done()


def result_of(future: Future[Result], timeout: float | None = None) -> Result:
    """What ``future.result(timeout)`` gives or raises."""
    wait_for(future, timeout)
    return future.result(0)
