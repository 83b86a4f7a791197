"""`nk.load` beside pandas on large, wide, packed and scattered files, and what a refusal costs.

Three CSV files of 100 MB are generated from a fixed seed: a mix of numbers, dates, categories and free text with
gaps, quotes and emoji; floats alone; and short categories and whole numbers. pandas reads each with its defaults,
which leave dates as text. Each other shape is timed at two sizes, ten times apart. Times are the best of several
runs, taken in turn, with the file in the page cache. Peak memory is that of a fresh process; for the large files,
its growth during one load.

Run with ``python -m benchmarks.loading [large] [shapes] [limits]``.
"""

import bz2
import gzip
import lzma
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa

import nbkit as nk
from benchmarks.common import best_seconds
from nbkit.data.csv_output import write_csv
from nbkit.data.reading.threads import thread_count

Maker = Callable[[np.random.Generator, int], pd.DataFrame]

# VmHWM, unlike getrusage's peak, does not start from the size of the parent process.
PEAK = """
import re, sys, time, warnings, pandas, nbkit.data.loading
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
reader, path = sys.argv[1:]
if reader == "lazy":
    import dask.dataframe
warnings.simplefilter("ignore")
before, start, refused = peak(), time.perf_counter(), 0
try:
    len(getattr(pandas, reader)(path) if "read_" in reader else nbkit.load(path, lazy=reader == "lazy"))
except nbkit.NbkitError as error:
    refused = "limit" in str(error)
print(before, peak(), time.perf_counter() - start, int(refused))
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


def write(path: Path, frame: pd.DataFrame) -> Path:
    with path.open("wb") as file:
        write_csv(frame, file)
    return path


def sized(make: Maker, megabytes: float) -> pd.DataFrame:
    row_bytes = len(make(np.random.default_rng(0), 1000).to_csv(index=False)) / 1000
    return make(np.random.default_rng(0), int(megabytes * 1e6 / row_bytes))


def in_a_fresh_process(reader: str, path: Path) -> list[float]:
    """The bytes before and at the peak, the seconds, and whether a limit refused the file."""
    output = subprocess.run([sys.executable, "-c", PEAK, reader, path], capture_output=True, check=True)
    return list(map(float, output.stdout.split()))


def large(folder: Path) -> None:
    for make in (mixed, floats, categories):
        path = write(folder / "large.csv", sized(make, 100))
        calls = partial(nk.load, path), partial(pd.read_csv, path), nk.load(path, lazy=True).compute
        ours, theirs, lazy = best_seconds(*calls, repeats=5)
        peaks = [in_a_fresh_process(reader, path) for reader in ("eager", "read_csv")]
        our_peak, their_peak = ((peak - before) / path.stat().st_size for before, peak, *_ in peaks)
        print(
            f"{make.__name__:<11} nbkit {ours:.2f} s, pandas {theirs:.2f} s: {ours / theirs:.2f}× the time "
            f"(target: 1.3×), lazily {lazy / theirs:.2f}×; "
            f"peak {our_peak:.1f}× the file (pandas {their_peak:.1f}×)"
        )


def gzip_members(path: Path, scale: float) -> Callable[[], object]:
    lines = write(path, sized(floats, 80 * scale)).read_bytes().splitlines(keepends=True)
    members = (gzip.compress(b"".join(lines[start : start + 20]), 1) for start in range(0, len(lines), 20))
    path.write_bytes(b"".join(members))
    return partial(pd.read_csv, path, compression="gzip")


def many_columns(path: Path, scale: float) -> Callable[[], object]:
    return partial(pd.read_csv, write(path, floats(np.random.default_rng(0), 200, int(5000 * scale))))


def one_line(path: Path, scale: float) -> Callable[[], object]:
    path.write_text(",".join(map(str, np.random.default_rng(0).normal(size=int(100_000 * scale)).round(6))))
    return partial(pd.read_csv, path, header=None)


def small_files(path: Path, scale: float) -> Callable[[], object]:
    path.mkdir()
    frame, count = mixed(np.random.default_rng(0), int(100_000 * scale)), int(1000 * scale)
    for number in range(count):
        frame[number::count].to_csv(path / f"{number}.csv", index=False)
    return lambda: pd.concat(map(pd.read_csv, path.iterdir()), ignore_index=True)


def json_lines(path: Path, scale: float) -> Callable[[], object]:
    frame = mixed(np.random.default_rng(0), int(100_000 * scale)).astype({"day": str})
    frame.to_json(path, orient="records", lines=True)
    return partial(pd.read_json, path, lines=True)


def shapes(folder: Path) -> None:
    for make in (gzip_members, many_columns, one_line, small_files, json_lines):
        small, path = folder / f"{make.__name__}-tenth", folder / make.__name__
        make(small, 0.1)
        calls = partial(nk.load, path), make(path, 1), partial(nk.load, small)
        ours, theirs, tenth = best_seconds(*calls, repeats=1 if make is one_line else 3)
        print(
            f"{make.__name__:<13} nbkit {ours:.2f} s, pandas {theirs:.2f} s: {ours / theirs:.2f}× the time "
            f"(target: 2×); {ours / tenth:.1f}× the time of a tenth (target: 12×)"
        )
    book, path = openpyxl.Workbook(), folder / "stray.xlsx"
    for row in [["a", "b"], *([number, number / 4] for number in range(20))]:
        book.active.append(row)
    book.create_sheet()["Z1048576"] = "x"
    book.save(path)
    ours, theirs = best_seconds(partial(nk.load, path), partial(pd.read_excel, path))
    our_peak, their_peak = (in_a_fresh_process(reader, path)[1] / 1e6 for reader in ("eager", "read_excel"))
    print(f"stray_cell    {ours / theirs:.2f}× the time; peak {our_peak:.0f} MB (pandas {their_peak:.0f} MB)")


def limits(folder: Path) -> None:
    rows = b"1,2\n" * 10_000_000
    contents = {
        "40 GB in zstd": pa.compress(rows, "zstd", asbytes=True) * 1000,
        "40 GB in gzip": gzip.compress(rows) * 1000,
        "40 GB in bzip2": bz2.compress(bytes(len(rows))) * 1000,
        "40 GB in xz": lzma.compress(rows, preset=1) * 1000,
        "20 million columns": b"1," * 20_000_000 + b"\n",
        "a line of 300 MB": b"a,b\n" + b"1,2\n" * 100 + b"3," + b"x" * 300_000_000,
    }
    for name, content in contents.items():
        (path := folder / "refused").write_bytes(content)
        for reader in ("eager", "lazy"):
            _, peak, seconds, refused = in_a_fresh_process(reader, path)
            verdict = "refused" if refused else "NOT REFUSED"
            print(
                f"{name:<19} {reader:<6}{verdict} in {seconds:.1f} s, {peak / 1e9:.2f} GB (target: 5 s, 1 GB)"
            )


def main(*parts: str) -> None:
    print(f"{thread_count()} cores; pandas {pd.__version__}")
    for part in (large, shapes, limits):
        if not parts or part.__name__ in parts:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
