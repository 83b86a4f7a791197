"""Cached steps beside joblib.Memory, and the time to list 10,000 runs.

Small steps: a function of one number, called outside any pipeline, so that each call is a recorded run. Each
figure is the mean of 2,000 calls, which takes in a move of recent rows to the index, and the best of three.

Hits: a step takes a 100 MB frame, of numbers or of mixed types, and returns either one number or a frame of
the same size. Both caches are warm, in the same temporary folder, and joblib has its default settings (no
compression, no memory map, since a hit must be safe to change). Each figure is the best of five, taken in
turn. nbkit's time includes recording the run and checking the result's SHA-256; joblib does neither.

Runs: one pipeline with two steps, parameters and scores runs 100 times, and its rows are copied to make
10,000 runs. The time is that of ``Workspace().runs.list()``.
"""

import itertools
import os
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial

import joblib
import numpy as np
import pandas as pd

import nbkit as nk
from benchmarks.common import best_seconds

BYTES = 100_000_000
SMALL_CALLS = 2000


def frames() -> dict[str, pd.DataFrame]:
    random = np.random.default_rng(0)
    rows = 1_500_000
    words = np.array([f"customer-{n}" for n in range(50_000)])
    mixed = pd.DataFrame(
        {
            **{f"x{n}": random.normal(size=rows) for n in range(4)},
            "count": random.integers(0, 1000, rows),
            "day": pd.to_datetime(random.integers(0, 3000, rows), unit="D"),
            "name": random.choice(words, rows),
            "plan": pd.Categorical(random.choice(["free", "plus", "pro"], rows)),
        }
    )
    kept = int(rows * BYTES / mixed.memory_usage(deep=True).sum())
    return {"numbers": pd.DataFrame(random.normal(size=(BYTES // 160, 20))), "mixed": mixed[:kept].copy()}


def count(table: pd.DataFrame) -> int:
    return len(table)


def reverse(table: pd.DataFrame) -> pd.DataFrame:
    return table[::-1].reset_index(drop=True)


def increment(number: int) -> int:
    return number + 1


def compare_small(memory: joblib.Memory) -> None:
    ours, theirs, numbers = nk.step(increment, cache=True), memory.cache(increment), itertools.count(1)
    ours(0), theirs(0)

    def many(function: Callable, is_hit: bool) -> None:
        for _ in range(SMALL_CALLS):
            function(0 if is_hit else next(numbers))

    for kind in ("hit", "miss"):
        seconds = best_seconds(*(partial(many, each, kind == "hit") for each in (ours, theirs)))
        mine, peer = (1000 * each / SMALL_CALLS for each in seconds)
        print(f"small {kind:<4}  nbkit {mine:.2f} ms  joblib {peer:.2f} ms  ratio {mine / peer:.1f}")
    (seconds,) = best_seconds(partial(many, nk.step(increment), False))
    print(f"small, not cached  nbkit {1000 * seconds / SMALL_CALLS:.2f} ms")
    runs = nk.Workspace().runs.list()
    assert (runs["reused"].sum(), runs["ran"].sum()) == (3 * SMALL_CALLS, 6 * SMALL_CALLS + 1)


def compare_hits(function: Callable, name: str, table: pd.DataFrame, memory: joblib.Memory) -> None:
    ours, theirs = nk.step(function, cache=True), memory.cache(function)
    ours(table), theirs(table)
    mine, peer = best_seconds(partial(ours, table), partial(theirs, table), repeats=5)
    assert ours.last_run.steps["status"].tolist() == ["reused"] and theirs.check_call_in_cache(table)
    result = "a number" if function is count else "a frame"
    print(f"hit, {name:<7} -> {result:<8}  nbkit {mine:.3f} s  joblib {peer:.3f} s  ratio {mine / peer:.2f}")


def list_runs() -> None:
    @nk.step
    def fit(depth: int, rate: float) -> None:
        nk.log(rmse=depth * rate, mae=depth + rate)

    @nk.pipeline
    def study(source: str, depth: int, rate: float) -> None:
        fit(depth, rate), fit(depth + 1, rate)

    for n in range(100):
        study(f"part-{n}.csv", n % 7, n / 100)
    assert len(nk.Workspace().runs) == 100  # Reading them moves the recent rows to the index.
    with closing(sqlite3.connect(nk.Workspace().path / "workspace.sqlite")) as connection, connection:
        for table, key in (("runs", "id"), ("steps", "run"), ("logs", "run")):
            rest = ", ".join(
                row[1] for row in connection.execute(f"PRAGMA table_info({table})") if row[1] != key
            )
            for copy in range(100, 10_000, 100):
                connection.execute(
                    f"INSERT INTO {table} SELECT {key} + {copy}, {rest} FROM {table} WHERE {key} <= 100"
                )
    (seconds,) = best_seconds(lambda: nk.Workspace().runs.list())
    rows, columns = nk.Workspace().runs.list().shape
    print(f"listing {rows:,} runs ({columns} columns): {seconds:.3f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NBKIT_HOME"] = f"{folder}/hits"
        memory = joblib.Memory(f"{folder}/joblib", verbose=0)
        compare_small(memory)
        for name, table in frames().items():
            for function in (count, reverse):
                compare_hits(function, name, table, memory)
        os.environ["NBKIT_HOME"] = f"{folder}/runs"
        list_runs()


if __name__ == "__main__":
    main()
