"""What the benchmarks share."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path


def tables() -> Path:
    """The folder of real public tables."""
    if not os.environ.get("NBKIT_TEST_DATA"):
        sys.exit("Set NBKIT_TEST_DATA to the folder of public tables (see docs/contributing.md).")
    return Path(os.environ["NBKIT_TEST_DATA"]).absolute()


def best_seconds(*calls: Callable[[], object], repeats: int = 3) -> list[float]:
    """Time the calls in turn, so that a noisy moment hits them alike, and keep each one's best time."""
    best = [float("inf")] * len(calls)
    for _ in range(repeats):
        for position, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[position] = min(best[position], time.perf_counter() - start)
    return best
