"""A million rows with ``budget=60``, beside LightGBM's default, on all cores.

The table is synthetic: 17 numbers, some with gaps, and three categories, with bends and interactions. Another
200,000 rows are held out.
"""

import os
import tempfile
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.metrics import log_loss

import nbkit as nk


def table(rows: int, seed: int) -> pd.DataFrame:
    random, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(3, 60))
    x, codes = random.normal(size=(17, rows)), [random.integers(count, size=rows) for count in (4, 12, 60)]
    logit = x[0] + np.sin(2 * x[1]) + x[2] * x[3] + np.abs(x[4]) * (x[5] > 0) + 0.2 * x[6:12].sum(axis=0) - 1
    logit += effects[0, codes[0]] * x[12] + 0.5 * effects[1, codes[1]] + 0.5 * effects[2, codes[2]]
    x[:2][random.random((2, rows)) < 0.05] = np.nan
    columns = {f"x{at}": each for at, each in enumerate(x)}
    columns |= {
        f"c{at}": pd.Categorical.from_codes(each, [f"k{n}" for n in range(60)])
        for at, each in enumerate(codes)
    }
    return pd.DataFrame(columns | {"y": (random.random(rows) < expit(logit)).astype(int)})


def main() -> None:
    train, test = table(1_000_000, 1), table(200_000, 2)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as os.environ["NBKIT_HOME"]:
        result = nk.search(train, "y", budget=60, progress=False)
    model, seconds = result.best_model, time.perf_counter() - start
    print(
        result, f"nk.search {seconds:.1f} s, {log_loss(test['y'], model.predict_proba(test)):.4f}", sep="\n"
    )
    start = time.perf_counter()
    peer = LGBMClassifier(verbose=-1).fit(train.drop(columns="y"), train["y"])
    seconds = time.perf_counter() - start
    print(f"LightGBM {seconds:.1f} s, {log_loss(test['y'], peer.predict_proba(test.drop(columns='y'))):.4f}")


if __name__ == "__main__":
    main()
