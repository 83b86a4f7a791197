"""Passes over a dask frame that hold only a few partitions at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from nbkit.data.frames import as_rows
from nbkit.data.reading.threads import thread_count
from nbkit.process.waiting import result_of
from nbkit.progress import progress_bar

Result = TypeVar("Result")

_MOST_IN_FLIGHT = 64


def header(data: Any) -> pd.DataFrame:
    """The columns and dtypes of a dask frame, as a pandas frame with no rows."""
    return as_rows(data._meta)


def load_notes(data: Any) -> list[str]:
    """What `load` guessed. A frame that was derived from the loaded one has no notes."""
    return list(vars(data).get("attrs", {}).get("load_notes", ()))


def with_attrs(data: Any, attrs: dict[str, Any]) -> Any:
    """Give a dask frame the `attrs` that a pandas frame would have."""
    vars(data)["attrs"] = attrs
    return data


def mapped(data: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
    """Apply `function` lazily. It runs at once on the header, so that a missing column is found now."""
    return data.map_partitions(function, meta=function(header(data)), enforce_metadata=False)


@contextmanager
def own_dtypes() -> Iterator[None]:
    """Keep dask from giving text another dtype, in the frames that are made inside the block."""
    import dask

    with dask.config.set({"dataframe.convert-string": False}):
        yield


def results(
    data: Any,
    function: Callable[[pd.DataFrame, int], Result],
    description: str,
    random: np.random.Generator | None = None,
) -> Iterator[Result]:
    """Yield ``function(partition, number)`` in order, or in a `random` one, computed where dask is set to.

    `data` is a dask frame, or the list of its delayed partitions.
    """
    import dask

    parts, (width, options) = data if isinstance(data, list) else data.to_delayed(), _scheduling()
    numbers = iter(range(len(parts)) if random is None else random.permutation(len(parts)).tolist())
    task = dask.delayed(partial(function), name="nbkit-pass")
    pool = ThreadPoolExecutor(width)

    def start(number: int) -> Any:
        return pool.submit(task(parts[number], number).compute, **options)

    try:
        running = deque(map(start, islice(numbers, width + 1)))
        with progress_bar(description, len(parts), "part") as bar:
            while running:
                yield result_of(running.popleft())
                running.extend(map(start, islice(numbers, 1)))
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)


def merged(parts: Iterable[Result], merge: Callable[[Result, Result], Result]) -> Result:
    """Merge neighbours in a balanced tree, so that few merges, each of which may round, touch any part.

    >>> merged("abcde", lambda left, right: f"({left}{right})")
    '(((ab)(cd))e)'
    """
    stack: list[Result] = []
    for count, part in enumerate(parts, 1):
        while count % 2 == 0:
            part, count = merge(stack.pop(), part), count // 2
        stack.append(part)
    whole = stack.pop()
    while stack:
        whole = merge(stack.pop(), whole)
    return whole


def _scheduling() -> tuple[int, dict[str, Any]]:
    """How many partitions to compute at once, and how. With no scheduler set, each gets one of our threads."""
    import dask

    scheduler = dask.base.get_scheduler()
    if scheduler is None:
        return dask.config.get("num_workers", None) or thread_count(), {"scheduler": "sync"}
    client: Any = getattr(scheduler, "__self__", None)
    threads = sum(client.nthreads().values()) if hasattr(client, "nthreads") else 1
    return min(max(threads, 1), _MOST_IN_FLIGHT), {"scheduler": scheduler}
