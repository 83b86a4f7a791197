"""Arrow and NumPy release the GIL, so blocks and columns are worked on side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from nbkit.process.resources import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8


def thread_count() -> int:
    return min(usable_cores(), _MOST_THREADS)


def in_order(function: Callable[[Item], Result], items: Iterable[Item], threaded: bool) -> Iterator[Result]:
    """Like `map`, and only a few items ahead. An error or an interrupt cancels the items that have not started."""
    if not threaded:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads := thread_count())
    try:
        waiting = (pool.submit(function, item) for item in items)
        running = deque(islice(waiting, threads + 1))
        while running:
            running.extend(islice(waiting, 1))
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
