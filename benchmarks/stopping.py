"""How often each stopping rule loses the exhaustive winner, and how much work it saves.

A grid is fitted in full on ten public tables, five seeds each, five folds; on three tables with folds by time and
one with folds by patient, with three, five and six folds; and an SVM's grid on four tables. The rules are then
replayed on the recorded scores. A loss is counted in standard errors of the exhaustive winner's folds. Work is CPU
time, against fitting each point alone and in full. Recording takes about a quarter of an hour of one core, once.
"""

import warnings

import pandas as pd
from scipy.stats import gmean

from benchmarks.recording import Recording
from nbkit.tuning.curves import standard_error
from nbkit.tuning.execution.studies.study import Study

BOOSTING = {
    "max_depth": [2, 4, 6],
    "learning_rate": [0.03, 0.1, 0.3],
    "min_child_weight": [1, 10],
    "n_estimators": [50, 100, 200],
}
SVM = {"C": [0.1, 1, 10, 100], "gamma": [0.001, 0.01, 0.1, 1]}
SHUFFLED = {"time": False, "groups": False}
TEN = ["credit", "concrete", "vote", "mpg", "glass", "heart", "bank", "bikes", "ames", "stores"]
SETS = {
    "shuffled": [
        Recording(name, BOOSTING, SHUFFLED | {"seeds": seed}) for seed in range(5, 10) for name in TEN
    ],
    "time, groups": [
        Recording(name, BOOSTING, {"cv": folds})
        for folds in (3, 5, 6)
        for name in ("bikes", "stores", "air", "parkinsons")
    ],
    "svm": [
        Recording(name, SVM, SHUFFLED | {"seeds": seed, "learner": "svm"})
        for seed in range(5)
        for name in TEN[1:4] + TEN[5:6]
    ],
}


def replay(recording: Recording, metric: str, stopping: object, full: Study) -> dict:
    study = recording.replay(metric, stopping)
    best, found = full.outcomes[full.winner()], study.outcomes[study.winner()]
    return {
        "kept": study.winner() == full.winner(),
        "loss": abs(found.score - best.score) / (standard_error(best.folds[:, 0]) or 1e-12),
        "saving": recording.seconds_alone(study) / recording.seconds_needed(study),
    }


def main() -> None:
    warnings.simplefilter("ignore")
    rows = []
    for folds, recordings in SETS.items():
        for recording in recordings:
            for metric in recording.metrics:
                full, kind = (
                    recording.replay(metric, None),
                    "losses" if metric in ("logloss", "rmse") else metric,
                )
                for rule in ("auto", "median"):
                    rows.append(
                        {"rule": rule, "set": folds, "metric": kind} | replay(recording, metric, rule, full)
                    )
    figures = {"runs": ("kept", "size"), "winner_kept": ("kept", "sum"), "worst_loss": ("loss", "max")}
    summary = (
        pd.DataFrame(rows).groupby(["rule", "set", "metric"]).agg(**figures, less_work=("saving", gmean))
    )
    print(summary.round(2).to_string())


if __name__ == "__main__":
    main()
