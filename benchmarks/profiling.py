"""How fast `profile` is beside skrub's ``TableReport``, and how it and the `Preparer` scale.

The table is generated, and takes about 100 MB as CSV: floats, whole numbers, categories, a date and a text
id, with gaps. Both sides get the same frame in memory and must produce their HTML. nbkit also relates every
column to a target. skrub runs with its defaults, and again without plots and associations, its cheapest
report. Scaling compares a table with one of ten times the rows, or ten times the columns. Each time is the
best of several runs, taken in turn.
"""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from skrub import TableReport

import nbkit as nk
from benchmarks.common import best_seconds

ROWS = 950_000


def generated(rows: int, blocks: int = 2) -> pd.DataFrame:
    """An id, a date, a target, and `blocks` times six other columns."""
    random = np.random.default_rng(0)
    columns = {
        "order": pd.Series(random.permutation(rows)).astype("str").radd("A"),
        "placed": pd.to_datetime(random.integers(18_000, 20_000, rows), unit="D"),
    }
    for block in range(blocks):
        towns = np.array([f"Town {number}" for number in range(300)])
        columns |= {
            f"price{block}": random.lognormal(3, 1, rows).round(2),
            f"score{block}": np.where(random.random(rows) < 0.05, np.nan, random.normal(size=rows).round(6)),
            f"age{block}": random.integers(18, 90, rows),
            f"views{block}": random.integers(1_000_000, size=rows),
            f"plan{block}": random.choice(["basic", "standard", "premium"], rows),
            f"town{block}": towns[random.zipf(1.3, rows) % 300],
        }
    columns["target"] = np.where(columns["age0"] + random.normal(0, 20, rows) > 60, "yes", "no")
    return pd.DataFrame(columns)


def profile_html(table: pd.DataFrame) -> str:
    return nk.profile(table, "target")._repr_html_()


def prepare(table: pd.DataFrame) -> pd.DataFrame:
    return nk.Preparer(encode="native").fit_transform(table)


def beside_skrub(table: pd.DataFrame) -> None:
    megabytes = len(table.head(20_000).to_csv(index=False)) * len(table) / 20_000 / 1e6
    ours, default, cheapest = best_seconds(
        lambda: profile_html(table),
        lambda: TableReport(table, verbose=0).html(),
        lambda: TableReport(table, verbose=0, plot_distributions=False, compute_associations=False).html(),
        repeats=2,
    )
    print(f"{len(table):,} rows × {table.shape[1]} columns, {megabytes:.0f} MB as CSV: profile {ours:.2f} s")
    print(f"  TableReport {default:.2f} s: profile is {default / ours:.1f}× as fast (target: 3×)")
    print(f"  without plots and associations {cheapest:.2f} s: {cheapest / ours:.1f}×")


def scaling(work: Callable[[pd.DataFrame], object], small: pd.DataFrame, large: pd.DataFrame) -> None:
    before, after = best_seconds(partial(work, small), partial(work, large))
    shapes = " to ".join(f"{len(table):,} × {table.shape[1]}" for table in (small, large))
    print(f"{work.__name__}, {shapes}: {before:.3f} s to {after:.3f} s, {after / before:.1f}× (limit: 12×)")


def main() -> None:
    warnings.simplefilter("ignore", nk.NbkitWarning)
    long, wide = generated(ROWS), generated(20_000, blocks=83).iloc[:, 1:]
    beside_skrub(long)
    for work in (profile_html, prepare):
        scaling(work, generated(ROWS // 10), long)
        scaling(work, wide.iloc[:, -50:], wide)


if __name__ == "__main__":
    main()
