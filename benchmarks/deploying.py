"""Drift's false alarms and its power, and ``nbkit predict`` beside pandas and XGBoost.

``drift``: a model is trained on a random half of each table. 200 samples of 500 rows from the other half count the
false alarms. Then one column of such a sample is changed, ten times for each column that the change applies to,
and it counts as found if that column is flagged.

``predict MEGABYTES``: Adult's rows, with an id, are repeated to that size. Each contender is a process
that writes id, class and both probabilities as CSV, from XGBoost's 100 trees of depth 6. The peer reads the
whole file with ``read_csv``, given the columns' types. Then every row of nbkit's output is compared with
``Model.predict``. Further arguments name the engines of ``read_csv`` to try; ``c`` was the quicker on 100 MB.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import nbkit as nk
from benchmarks.common import tables

TARGETS = {
    "adult.data": None,
    "bank-full.csv": "deposit",
    "housing.csv": "median_house_value",
    "salaries.csv": "current_annual_salary",
}
PEER = """
import json, sys, numpy as np, pandas as pd, xgboost
categories, features, labels = json.load(open("peer.json"))
dtypes = {name: pd.CategoricalDtype(values) for name, values in categories.items()}
rows = pd.read_csv("rows.csv", dtype=dtypes, engine=sys.argv[1])
chance = xgboost.Booster(model_file="peer.ubj").inplace_predict(rows[features], validate_features=False)
answers = {"id": rows["id"], "prediction": pd.Categorical.from_codes((chance > 0.5).astype("int8"), labels)}
pd.DataFrame(answers | {"no": 1 - chance, "yes": chance}).to_csv("peer.csv", index=False)
"""


def adult() -> pd.DataFrame:
    return nk.load(tables() / "adult.data", names=tables() / "adult.columns")


def changes(column: pd.Series) -> Iterator[tuple[str, object]]:
    yield "emptied", np.nan
    if column.dtype.kind in "if":
        yield "mean + 0.25 sd", column + 0.25 * column.std()
        yield "mean + 0.5 sd", column + 0.5 * column.std()
        yield "unit × 2.2", column * 2.2
    elif column.dtype.kind == "O":
        yield "2% new category", column.mask(np.arange(len(column)) < 0.02 * len(column), "brand-new")
        yield "10% new category", column.mask(np.arange(len(column)) < 0.1 * len(column), "brand-new")


def drift(repeats: int = 10) -> None:
    for file, target in TARGETS.items():
        table = nk.load(tables() / file, drop=["is_eval"] * (file == "salaries.csv")) if target else adult()
        target, table = target or table.columns[-1], table.sample(frac=1, random_state=0)
        train, rest = table.iloc[: len(table) // 2], table.iloc[len(table) // 2 :]
        model = nk.train(train, target, params={"n_estimators": 100}, time=False, groups=False)
        alarms = sum(model.drift(rest.sample(500, random_state=seed)).drifted for seed in range(200))
        found, missed = defaultdict(list), defaultdict(set)
        for seed in range(repeats):
            rows, by_change = rest.sample(500, random_state=seed), defaultdict(dict)
            for name in model.features:
                for change, column in changes(rows[name]):
                    by_change[change][name] = column
            # Columns are judged one by one, so all can be changed at once.
            for change, columns in by_change.items():
                flagged = model.drift(rows.assign(**columns)).columns
                found[change] += [name in flagged for name in columns]
                missed[change] |= set(columns) - set(flagged)
        print(f"{file}: {alarms} of 200 false alarms; all {len(rest):,} rows: {model.drift(rest).drifted}")
        for change, hits in found.items():
            print(f"  {change}: {np.mean(hits):.0%} found", sorted(missed[change]) or "", flush=True)


def measured(command: list[str]) -> tuple[float, float]:
    """A process's seconds, and its peak memory in GB. A launcher keeps this one's memory out of that."""
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, peak = subprocess.check_output(
        [sys.executable, "-c", launcher, sys.executable, *command]
    ).split()
    return float(seconds), int(peak) * 1024 / 1e9


def predict(megabytes: int) -> None:
    table = adult()
    target = table.columns[-1]
    model = nk.train(table, target, params={"n_estimators": 100, "max_depth": 6})
    rows = table.drop(columns=target).assign(id=np.arange(len(table)) + 10**7)
    header, body = rows.to_csv(index=False).encode().split(b"\n", 1)
    prepared = model.preparer.transform(rows)
    categories = {
        name: list(column.cat.categories) for name, column in prepared.select_dtypes("category").items()
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        model.save("model.nbkit")
        model.estimator.save_model("peer.ubj")
        Path("peer.json").write_text(json.dumps([categories, model.features, model.labels]))
        copies = round(megabytes * 1e6 / len(body))
        with Path("rows.csv").open("wb") as file:
            file.writelines([header + b"\n", *[body] * copies])
        print(f"{Path('rows.csv').stat().st_size / 1e9:.2f} GB, {copies * len(rows):,} rows")
        contenders = {"nbkit predict": ["-m", "nbkit", "predict", "model.nbkit", "rows.csv", "-o", "out.csv"]}
        contenders |= {f"read_csv(engine={name!r})": ["-c", PEER, name] for name in sys.argv[3:] or ["c"]}
        for name, command in contenders.items():
            print("{}: {:.1f} s, {:.2f} GB".format(name, *measured(command)), flush=True)
        found = pd.read_csv("out.csv", engine="pyarrow", dtype={"prediction": "category"})
        expected = [
            rows["id"],
            pd.Categorical(model.predict(rows)).codes,
            *model.predict_proba(rows).T.to_numpy(),
        ]
        found["prediction"] = found["prediction"].cat.codes
        for name, column in zip(found, map(np.asarray, expected), strict=True):
            assert (found[name].to_numpy().astype(column.dtype).reshape(copies, -1) == column).all(), name
        print("Every row equals Model.predict and Model.predict_proba.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", nk.NbkitWarning)
    if sys.argv[1:2] != ["predict"]:
        drift()
    if sys.argv[1:2] != ["drift"]:
        predict(int(sys.argv[2]) if sys.argv[2:] else 2000)
