"""Peak memory of a search of a 300 MB table on two cores, beside scikit-learn's: summed PSS of all processes.

python -m benchmarks.search_memory [case ...]
"""

import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

ROWS, COLUMNS = 750_000, 50
GRID = {"max_depth": [3], "n_estimators": [5]}
CASES = {
    "sklearn": "scikit-learn's GridSearchCV(n_jobs=2)",
    "engines": "nk.search(cluster=2)",
    "threads": "nk.search()",
    "drop-in-engines": "nk.GridSearchCV(cluster=2)",
    "drop-in": "nk.GridSearchCV(n_jobs=2)",
}


def run(case: str) -> None:
    from sklearn.model_selection import GridSearchCV
    from xgboost import XGBClassifier

    import nbkit as nk

    values = np.random.default_rng(0).standard_normal((COLUMNS, ROWS))
    X = pd.DataFrame(values.T, columns=[f"x{n}" for n in range(COLUMNS)], copy=False)
    y = (X["x0"] + X["x1"] * X["x2"] > 0).astype(int)
    if case == "sklearn":
        GridSearchCV(XGBClassifier(), GRID, cv=3, n_jobs=2, refit=False).fit(X, y)
    elif case.startswith("drop-in"):
        cluster = 2 if case.endswith("engines") else None
        nk.GridSearchCV(XGBClassifier(), GRID, cv=3, n_jobs=2, refit=False, cluster=cluster).fit(X, y)
    else:
        cluster = 2 if case == "engines" else None
        nk.search(
            X.assign(y=y), "y", GRID, cv=3, stopping=None, cluster=cluster, resume=False, progress=False
        )


def peak_of(case: str) -> list[int]:
    """The bytes of each process, at the moment when their sum was highest."""
    child = psutil.Popen([sys.executable, "-m", "benchmarks.search_memory", "--run", case])
    peak: list[int] = []
    while child.poll() is None:
        with suppress(psutil.Error):
            now = [each.memory_full_info().pss for each in (child, *child.children(recursive=True))]
            peak = max(peak, now, key=sum)
        time.sleep(0.1)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, case)
    return peak


def main() -> None:
    size = 8 * ROWS * COLUMNS
    for case in sys.argv[1:] or CASES:
        peak = peak_of(case)
        parts = " + ".join(f"{each / 1e6:.0f}" for each in peak)
        print(f"{CASES[case]:40} {sum(peak) / size:4.1f}× the table ({parts} MB)", flush=True)


if __name__ == "__main__":
    run(sys.argv[2]) if sys.argv[1:2] == ["--run"] else main()
