"""How often each stopping rule loses the exhaustive winner, and how much work it saves.

The reference grid is fitted in full on seven public tables, five seeds each, three folds. The real rules are then
replayed on the recorded curves: by rounds, and by folds as for a learner without rounds. A loss is counted in
standard errors of the exhaustive winner's folds. Recording takes about ten minutes of one core, once.
"""

import warnings

import pandas as pd

from benchmarks.recording import REFERENCE_GRID, Recording, record
from nbkit.tuning.curves import standard_error

TABLES = [
    ("credit-g.arff", "class", [], "classification"),
    ("Concrete_Data.xls", -1, [], "regression"),
    ("vote.arff", "Class", [], "classification"),
    ("auto-mpg.data", 0, [], "regression"),
    ("bank.csv", "y", [], "classification"),
    ("day.csv", "cnt", ["casual", "registered"], "regression"),
    ("glass.arff", "Type", [], "classification"),
]


def replay(recording: Recording, metric: str, stopping: str, by_rounds: bool) -> dict:
    full, stopped = (recording.study(metric, rule, by_rounds) for rule in (None, stopping))
    full.open_next(), stopped.open_next()
    best, found = full.outcomes[full.winner()], stopped.outcomes[stopped.winner()]
    steps = [
        [each.outcomes[t.points[max(t.points)][0]].steps for t in each.trials] for each in (full, stopped)
    ]
    return {
        "kept": stopped.winner() == full.winner(),
        "loss": abs(found.score - best.score) / (standard_error(best.folds[:, 0]) or 1e-12),
        "work": sum(steps[1]) / sum(steps[0]),
    }


def main() -> None:
    warnings.simplefilter("ignore")
    rows = []
    for seed in range(5):
        for file, target, drop, task in TABLES:
            recording = record(file, target, drop, REFERENCE_GRID, seed, task)
            for metric in (measure.name for measure in recording.measures):
                for rule in ("auto", "median"):
                    for step in ("round", "fold"):
                        label = {"rule": rule, "step": step, "metric": metric}
                        rows.append(label | replay(recording, metric, rule, step == "round"))
    summary = pd.DataFrame(rows).groupby(["rule", "step", "metric"])
    figures = {"runs": ("kept", "size"), "winner_kept": ("kept", "mean"), "worst_loss": ("loss", "max")}
    print(summary.agg(**figures, work_of_exhaustive=("work", "mean")).round(2).to_string())


if __name__ == "__main__":
    main()
