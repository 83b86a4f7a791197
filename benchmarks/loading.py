"""`nk.load` beside `pandas.read_csv` on CSV files of 100 MB, and how its time grows.

Three files are generated from a fixed seed: a mix of numbers, dates, categories and free text with gaps, quotes
and emoji; floats alone; and short categories and whole numbers. pandas reads each with its defaults, which
leave dates as text. Times are the best of three runs, taken in turn, with the file in the page cache. Peak
memory is the growth of the peak resident size of a fresh process during one load, after its imports. Growth
compares the mixed file with a tenth of its rows, and a table of 2,000 columns with one of 200.

Run with ``python -m benchmarks.loading [megabytes]``.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import nbkit as nk
from benchmarks.common import best_seconds
from nbkit.data.reading.threads import thread_count

Maker = Callable[[np.random.Generator, int], pd.DataFrame]

# VmHWM, unlike getrusage's peak, does not start from the size of the parent process.
PEAK = """
import re, sys, pandas, nbkit.data.loading
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = peak()
frame = (nbkit.load if sys.argv[1] == "nbkit" else pandas.read_csv)(sys.argv[2])
print(peak() - before)
"""


def mixed(random: np.random.Generator, rows: int) -> pd.DataFrame:
    words = np.array(
        ["late", "paid", "call back", "moved, see file", "ok 👍", "refund", "new address"], object
    )
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "day": np.datetime64("2020-01-01") + random.integers(0, 1500, rows),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "product": random.choice([f"item-{number}" for number in range(300)], rows),
            "quantity": random.integers(1, 50, rows),
            "price": random.lognormal(3, 1, rows).round(2),
            "score": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows).round(6)),
            "visits": random.integers(0, 1_000_000, rows),
            "member": random.random(rows) < 0.3,
            "remark": random.choice(words, rows) + " #" + random.integers(0, 10**6, rows).astype(str),
        }
    )


def floats(random: np.random.Generator, rows: int, columns: int = 20) -> pd.DataFrame:
    return pd.DataFrame(random.normal(size=(rows, columns)).round(6)).add_prefix("x")


def categories(random: np.random.Generator, rows: int) -> pd.DataFrame:
    labels = ["private", "state", "self-employed", "none of these", "federal", "local"]
    columns = {f"kind{number}": random.choice(labels, rows) for number in range(8)}
    return pd.DataFrame(columns | {f"count{number}": random.integers(0, 100, rows) for number in range(6)})


def write(path: Path, make: Maker, megabytes: float) -> Path:
    row_bytes = len(make(np.random.default_rng(0), 1000).to_csv(index=False)) / 1000
    make(np.random.default_rng(0), int(megabytes * 1e6 / row_bytes)).to_csv(path, index=False)
    return path


def peak_ratio(reader: str, path: Path) -> float:
    output = subprocess.run([sys.executable, "-c", PEAK, reader, path], capture_output=True, check=True)
    return int(output.stdout) / path.stat().st_size


def compare(path: Path) -> None:
    ours, theirs = best_seconds(partial(nk.load, path), partial(pd.read_csv, path))
    print(
        f"{path.stem:<11}{path.stat().st_size / 1e6:4.0f} MB  nbkit {ours:.2f} s, pandas {theirs:.2f} s: "
        f"{ours / theirs:.2f}× the time (target: at most 2×)  "
        f"peak {peak_ratio('nbkit', path):.1f}× the file (at most 5×; pandas {peak_ratio('pandas', path):.1f}×)"
    )


def growth(what: str, small: Path, large: Path) -> None:
    short, long = best_seconds(partial(nk.load, small), partial(nk.load, large))
    print(
        f"10× the {what}: {short:.2f} s to {long:.2f} s, {long / short:.1f}× the time (target: at most 12×)"
    )


def main(megabytes: float = 100) -> None:
    print(f"{thread_count()} cores; pandas {pd.__version__}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for make in (mixed, floats, categories):
            compare(write(folder / f"{make.__name__}.csv", make, megabytes))
        growth("rows", write(folder / "tenth.csv", mixed, megabytes / 10), folder / "mixed.csv")
        narrow = write(folder / "narrow.csv", partial(floats, columns=200), megabytes / 20)
        growth("columns", narrow, write(folder / "wide.csv", partial(floats, columns=2000), megabytes / 2))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
