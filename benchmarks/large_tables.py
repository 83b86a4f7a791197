"""Peak memory and time of the lazy path on one large CSV file, and on a tenth of its rows.

The file is generated from a fixed seed in a temporary folder, which needs about three times its size. It has
20 columns, about 160 bytes a row: a row id, a date, categories, whole numbers, near-unique floats with gaps,
quoted text, a constant and a noisy target. A fresh process profiles it, cleans it into Parquet parts, and
trains 5 rounds of XGBoost on those, with dask's local scheduler. The peak is that process's peak resident size,
imports included; the times leave the imports out. Linux only.

Run with ``python -m benchmarks.large_tables [gigabytes]``.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nbkit.data.reading.threads import in_order, thread_count

BLOCK_ROWS = 50_000

JOB = """
import json, re, sys, time, warnings
import dask.dataframe, xgboost, nbkit as nk
nk.load, nk.profile, nk.clean, nk.train
warnings.filterwarnings("ignore", "Not used as features")
steps = {}
def step(name, call):
    start = time.perf_counter()
    result = call()
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
    steps[name] = time.perf_counter() - start, peak
    return result
data = step("load", lambda: nk.load(sys.argv[1], lazy=True))
report = step("profile", lambda: nk.profile(data, "label"))
cleaned = step("clean", lambda: nk.clean(data, target="label", to=sys.argv[1] + ".clean"))
model = step("train", lambda: nk.train(cleaned, "label", params={"n_estimators": 5}))
assert report.rows == model.rows["train"]
print(json.dumps([report.rows, model.scores["train-logloss"], steps]))
"""


def block(number: int) -> pa.Buffer:
    random, rows = np.random.default_rng(number), BLOCK_ROWS

    def pick(labels: list[str]) -> pa.Array:
        return pa.array(labels).take(random.integers(0, len(labels), rows))

    x = random.normal(size=(10, rows)).round(6)
    ticket = pa.array(random.integers(0, 10**9, rows)).cast(pa.string())
    columns = {
        "id": np.arange(rows) + number * rows,
        "day": np.datetime64("2020-01-01") + random.integers(0, 1500, rows),
        "region": pick(["north", "south", "east", "west"]),
        "product": pick([f"item-{item}" for item in range(40)]),
        "quantity": random.integers(1, 50, rows),
        "visits": random.integers(0, 1_000_000, rows),
        "price": random.lognormal(3, 1, rows).round(2),
        **{f"x{i}": pa.array(x[i], mask=random.random(rows) < 0.02 * (i % 3)) for i in range(10)},
        "remark": pc.binary_join_element_wise(pick(["paid", "late, see", "call back"]), ticket, " "),
        "version": np.ones(rows, int),
        "label": pa.array(["no", "yes"]).take((x[0] + x[1] * x[2] > random.logistic(size=rows)).astype(int)),
    }
    sink = pa.BufferOutputStream()
    csv.write_csv(pa.table(columns), sink, csv.WriteOptions(include_header=not number))
    return sink.getvalue()


def run(blocks: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        with path.open("wb") as file:
            file.writelines(in_order(block, range(blocks), threaded=True))
        output = subprocess.run([sys.executable, "-c", JOB, path], stdout=subprocess.PIPE, check=True).stdout
        rows, loss, steps = json.loads(output)
        print(f"{path.stat().st_size / 1e9:.2f} GB, {rows:,} rows; logloss {loss:.3f}")
    for name, (seconds, peak) in steps.items():
        print(f"  {name:<8}{seconds:7.1f} s, peak so far {peak / 1e9:.2f} GB", flush=True)
    return sum(seconds for seconds, _ in steps.values()), steps["train"][1]


def main(gigabytes: float = 4) -> None:
    print(f"{thread_count()} cores")
    tenth = int(np.ceil(gigabytes * 1e8 / block(1).size))
    (short, _), (long, peak) = run(tenth), run(10 * tenth)
    print(f"Peak {peak / 1e9:.2f} GB (target: under 2 GB for 4 GB of CSV)")
    print(f"10× the rows: {short:.1f} s to {long:.1f} s, {long / short:.1f}× the time (target: at most 12×)")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
