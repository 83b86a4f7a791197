"""An experiment's JSON report, which grows by one data set at a time. docs/formats.md has the format."""

import datetime
import json
import platform
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from nbkit.errors import FormatError, InputError, StorageError, warn
from nbkit.files import PathLike, check_format_version, existing_file, is_full_or_read_only, write_text
from nbkit.plain import plain_setting
from nbkit.redaction import redacted
from nbkit.tuning.result import SearchResult
from nbkit.tuning.sampling.grid import Line

FORMAT = 1
_ONLY_IF_GIVEN = dict.fromkeys(["time", "sample_weight"])


def read_report(path: PathLike) -> dict[str, Any]:
    """Read a report, or say why the file is not one."""
    try:
        report = json.loads(existing_file(path).read_bytes())
    except ValueError as error:
        raise FormatError(f"{path} is not an experiment's report: {error}.") from error
    if not isinstance(report, dict) or not isinstance(report.get("results"), dict):
        raise FormatError(f'{path} is not an experiment\'s report: it has no "results".')
    check_format_version(report.get("format", FORMAT), FORMAT, str(path))
    return report


def report_frame(report: dict[str, Any]) -> pd.DataFrame:
    """A row per data set: ``metric, score, std, hyperparameters, duration, error``."""
    rows = {name: dict(entry) for name, entry in report["results"].items()}
    for name, error in report.get("errors", {}).items():
        rows.setdefault(name, {})["error"] = error
    columns = ["metric", "score", "std", "hyperparameters", "duration", "error"]
    frame = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="dataset"), columns)
    return frame.astype({"error": object}).fillna({"error": ""})


def entry_for(result: SearchResult, lines: list[Line]) -> dict[str, Any]:
    """What the report says of one data set. With nested folds, `score` is their mean, never the best of them."""
    entry = {
        "score": result.nested_score if result.is_nested else result.best_score,
        "std": result.nested_std if result.is_nested else result.outcomes[result.best_index].std,
        "metric": result.metric,
        "hyperparameters": result.best_params,
        "holdout": result.holdout,
        "date": _now(),
        "grid": lines,
        "duration": round(result.seconds, 3),
    }
    if result.is_nested:
        entry["outer_folds"] = result.outer_folds.to_dict("records")
    return redacted(plain_setting(entry))


class ReportFile:
    """The file at `path`, for a run with `settings`. Other runs may add to it at the same time.

    `content` has all results, also those that could not be written. `problem` says why they could not.
    """

    def __init__(self, path: PathLike, settings: dict[str, Any]) -> None:
        self.path, self._settings = Path(path).expanduser().absolute(), redacted(plain_setting(settings))
        self.content, self.problem = self._current(), ""
        self._unwritten: list[tuple[str, dict[str, Any] | None, str | None]] = []
        # Finding out that the file cannot be written must not wait until the work is done.
        try:
            if not self.path.exists():
                write_text(self.path, json.dumps(self.content, indent=2) + "\n")
        except StorageError as error:
            if not is_full_or_read_only(error):
                raise
            warn(f"The experiment goes on, but its report may not be saved. {error}")

    def add(self, name: str, entry: dict[str, Any] | None = None, error: str | None = None) -> None:
        """Record a data set's result or its error. An error leaves an earlier result in place."""
        self._unwritten.append((name, entry, error))
        self.content = _extended(self.content, name, entry, error)
        try:
            with FileLock(self.path.with_name(f".{self.path.name}.lock")):
                self.content = self._current()
                for change in self._unwritten:
                    self.content = _extended(self.content, *change)
                write_text(self.path, json.dumps(self.content, indent=2, ensure_ascii=False) + "\n")
            self._unwritten, self.problem = [], ""
        except OSError as failure:
            self.problem = f"The results are in this call's value, but not all in its report. {failure}"

    def _current(self) -> dict[str, Any]:
        earlier = read_report(self.path) if self.path.exists() else {"results": {}}
        changed = [
            key
            for key, value in (_ONLY_IF_GIVEN | self._settings).items()
            if redacted(earlier.get(key)) != value
        ]
        if changed and earlier["results"]:
            raise InputError(
                f"{self.path} has results with {changed[0]} {earlier.get(changed[0])!r}, not "
                f"{self._settings.get(changed[0])!r}. They would not compare with this run's: name another report "
                "file, or delete this one."
            )
        empty = {"score": "", "duration": 0, "results": {}, "errors": {}}
        kept = {key: earlier.get(key, value) for key, value in empty.items()}
        return {"format": FORMAT, **self._settings, "date": _now(), "platform": platform.node(), **kept}


def _extended(report: dict[str, Any], name: str, entry: Any, error: str | None) -> dict[str, Any]:
    results = report["results"] | ({name: entry} if entry else {})
    errors = {key: text for key, text in (report["errors"] | {name: error}).items() if text}
    return report | {
        "score": ",".join(sorted({each["metric"] for each in results.values()})),
        "duration": round(sum(each["duration"] for each in results.values()), 3),
        "results": dict(sorted(results.items())),
        "errors": dict(sorted(errors.items())),
    }


def _now() -> str:
    return datetime.datetime.now().astimezone().isoformat(timespec="seconds")
