"""The score that a search with no grid reports on German credit with shuffled labels, beside chance."""

import os
import tempfile

import numpy as np

import nbkit as nk
from benchmarks.recording import table


def main() -> None:
    data, target, _ = table("credit")
    shares = data[target].value_counts(normalize=True)
    chance = {"logloss": float(-(shares * np.log(shares)).sum()), "auc": 0.5}
    for metric, arguments in (("logloss", {}), ("auc", {}), ("auc", {"trials": 30})):
        scores = []
        for seed in range(4):
            shuffled = data.assign(**{target: np.random.default_rng(seed).permutation(data[target])})
            with tempfile.TemporaryDirectory() as os.environ["NBKIT_HOME"]:
                scores.append(
                    nk.search(shuffled, target, metric=metric, progress=False, **arguments).best_score
                )
        print(
            metric, arguments, np.round(scores, 3), f"mean {np.mean(scores):.4f}, chance {chance[metric]:.4f}"
        )


if __name__ == "__main__":
    main()
