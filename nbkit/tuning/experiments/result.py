"""What an experiment found."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from nbkit.display import Plottable
from nbkit.errors import counted
from nbkit.tuning.curves import shown
from nbkit.tuning.experiments.report import report_frame
from nbkit.tuning.result import SearchResult


class ExperimentResult(Plottable, Mapping[str, SearchResult]):
    """A `SearchResult` for each data set that this run finished, by name.

    Attributes
    ----------
    report : dict
        The content of the JSON report, earlier runs' data sets included.
    path : Path
        Where the report is.
    errors : dict
        Why each data set that failed in this run did.

    Examples
    --------
    >>> import nbkit as nk
    >>> results = nk.experiment({"iris": (nk.example("iris"), "target")}, {"C": [0.01, 100]}, learner="linear")
    >>> results["iris"].best_params == results.report["results"]["iris"]["hyperparameters"]
    True
    """

    _view = "tuning.experiment_result"

    def __init__(
        self, results: dict[str, SearchResult], errors: dict[str, str], report: dict[str, Any], path: Path
    ) -> None:
        self._results, self.errors, self.report, self.path = results, errors, report, path

    def __getitem__(self, name: str) -> SearchResult:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def to_frame(self) -> pd.DataFrame:
        """A row per data set in the report: ``metric, score, std, hyperparameters, duration, error``."""
        return report_frame(self.report)

    def __repr__(self) -> str:
        return report_text(self.report)


def report_title(report: dict[str, Any]) -> str:
    """The learner and how it was validated, in one line."""
    folds = report.get("n_folds")
    folds = f"{folds} outer × {report['nested']} inner folds" if report.get("nested") else f"{folds} folds"
    tables = counted(len(report["results"]), "data set")
    return f"{report.get('model')} on {tables}, {folds}, seeds {report.get('seeds')}"


def holdout_lines(report: dict[str, Any]) -> list[str]:
    """How the folds were held out: one line if that is the same for all data sets, and else one for each."""
    lines = {name: entry["holdout"] for name, entry in report["results"].items() if "holdout" in entry}
    if len(lines) == len(report["results"]) and len(set(lines.values())) == 1:
        return list(lines.values())[:1]
    return [f"{name}: {line}" for name, line in lines.items()]


def report_text(report: dict[str, Any]) -> str:
    """The report as a table for a terminal."""
    frame = report_frame(report)
    failures = [f"{name} failed: {error}" for name, error in frame.pop("error").items() if error]
    scored = frame.dropna(subset="score").drop(columns="duration").rename_axis(None)
    table = [scored.to_string(float_format=shown)] if len(scored) else []
    return "\n".join([report_title(report), *table, *holdout_lines(report), *failures])
