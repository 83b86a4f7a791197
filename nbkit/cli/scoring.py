"""Scores a file a part at a time, and keeps a sample of its rows by which to judge drift."""

from dataclasses import replace
from typing import Any

import pandas as pd

from nbkit.compat.pandas import TEXT
from nbkit.data.frames import require_column, require_columns
from nbkit.data.lazy.scanning import SAMPLE_ROWS, Sample, random_keys
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.sources.locations import Source
from nbkit.data.splitting.names import fewest_groups
from nbkit.data.streaming import TableParts, UnlikeFirstPart, part_writer
from nbkit.errors import InputError, listing
from nbkit.files import PathLike
from nbkit.models.drift import Drift
from nbkit.models.model import Model
from nbkit.preparation.fitting import ROW_ID
from nbkit.progress import progress_bar

_CELLS_AT_ONCE, _EXPLAINED_CELLS = 1 << 22, 1 << 18


class DriftRefused(Exception):
    """The rows have drifted, and the user asked for no output in that case."""

    def __init__(self, drift: Drift) -> None:
        super().__init__(drift.summary)
        self.drift = drift


class Answers:
    """The columns that a model adds to rows: its prediction, its probabilities or interval, and its reasons."""

    def __init__(self, model: Model, reasons: int, method: str | None, level: float) -> None:
        self.model, self._reasons, self._level, self.method = model, reasons, level, method or "lime"
        self._has_probabilities = model.task == "classification" and model.fitted.has_probabilities
        prepared = model.preparer.source_columns_ if model.preparer else model.features
        cells = _EXPLAINED_CELLS if reasons else _CELLS_AT_ONCE
        self.rows_at_once = max(cells // (len(prepared) + len(model.labels)), 100)
        if model.widths:
            model.predict_interval(model.distributions.made_up_rows().iloc[:0], level)  # For its checks.
        if reasons:
            from nbkit.explainers.explainer import Explainer

            self._explainer = Explainer(model)
            # Sampled contributions take a thousand times as long as LIME's shared samples.
            self.method = method or ("shapley" if model.has_exact_contributions else "lime")

    def of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A row of answers for each of the model's `rows`, under their index."""
        model, found = self.model, self.model._predictions(rows, quiet=True)
        is_number = model.task == "regression"
        columns = {
            "prediction": found.predicted.astype(float) if is_number else _labels(model, found.predicted)
        }
        if self._has_probabilities:
            columns |= {f"probability_{label}": found.outputs[:, at] for at, label in enumerate(model.labels)}
        parts = [pd.DataFrame(columns, rows.index)]
        if model.widths:
            parts.append(model.widths.around(rows, columns["prediction"], self._level))
        if self._reasons:
            explanation = self._explainer.explain(rows, method=self.method, features=len(model.features))
            parts.append(explanation.reasons(self._reasons))
        return pd.concat(parts, axis=1)


def _labels(model: Model, codes: Any) -> Any:
    """Taking from typed labels spares a Python object for each row."""
    return pd.Index(model.labels, tupleize_cols=False).array.take(codes)


class FileScorer:
    """Reads only the model's columns and those to `keep`, so no other column can fail the job."""

    def __init__(
        self, answers: Answers, sources: list[Source], options: ReadOptions, keep: list[str] | None
    ) -> None:
        self._answers, self._model = answers, answers.model
        # A file's names are text, whatever the model's are.
        self._features = [str(name) for name in self._model.features]
        try:
            first = TableParts.open(sources, options, Notes())
        except InputError:  # It may be about a column that is not needed. If not, it comes again below.
            first = TableParts.open(sources, replace(options, dtypes=TEXT), Notes())
        require_columns(first.header, self._features, sources[0].name)
        kept = _ids(self._model, list(first.header)) if keep is None else dict.fromkeys(keep)
        self._kept = [str(require_column(first.header, name, "column to keep").name) for name in kept]
        # Ids are copied as they are spelt, since the first rows need not show what later ones are like.
        spelt = [name for name in self._kept if name in first.reader.types and name not in self._features]
        self._untyped = [name for name in spelt if name not in options.dtypes]
        unused = tuple(name for name in first.header if name not in {*self._features, *self._kept})
        options = replace(options, drop=unused, dtypes=dict.fromkeys(spelt, TEXT) | options.dtypes)
        free = [name for name in self._features if name not in self._kept and name not in options.dtypes]
        self._parts = TableParts.open(sources, options, notes := Notes()).with_fractions(free)
        notes.issue_warnings()

    def write(self, path: PathLike, fail_on_drift: bool) -> Drift:
        """Write the answers, and say how the rows compare with training."""
        while True:
            try:
                with part_writer(path, self._untyped) as add:
                    sample = self._score(add)
                    self._model._prepared(sample.rows)  # For its warnings, which each part would repeat.
                    drift = self._model._drift_check.of_sample(sample)
                    if fail_on_drift and drift.drifted:
                        raise DriftRefused(drift)
                return drift
            except UnlikeFirstPart as unlike:
                self._untyped.remove(unlike.column)

    def _score(self, add: Any) -> Sample:
        sample, step = None, self._answers.rows_at_once
        names = pd.Index(self._model.features, tupleize_cols=False)
        with progress_bar("Predicting", len(self._parts.pieces), "part") as bar:
            for number, part in enumerate(self._parts):
                rows = part[self._features].set_axis(names, axis=1)
                for start in range(0, len(rows), step):
                    answers = self._answers.of(rows.iloc[start : start + step])
                    if taken := [name for name in self._kept if name in answers.columns]:
                        raise InputError(
                            f"Cannot keep {listing(taken)}: the output has a column of that name."
                        )
                    add(pd.concat([part[self._kept].iloc[start : start + step], answers], axis=1))
                sample = _with_part(sample, rows, number)
                bar.update()
        if sample is None or not sample.total:
            raise InputError("The table has no rows.")
        return sample


def _with_part(sample: Sample | None, rows: pd.DataFrame, number: int) -> Sample:
    """Only rows whose random keys are below the largest in a full sample can enter it."""
    keys = random_keys(number, len(rows))
    if sample is None or len(sample.keys) < sample.size:
        own = Sample.of(rows, number, SAMPLE_ROWS, keys)
        return sample.merge(own) if sample else own
    chosen = keys < sample.keys.max()
    return sample.merge(Sample(rows[chosen], keys[chosen], sample.size, len(rows)))


def _ids(model: Model, columns: list[str]) -> list[str]:
    """What names a row: what training took for an id, a time or a group, and unused columns named like ids."""
    preparer = model._first_preparer
    dropped = [name for name, why in preparer.dropped_.items() if why == ROW_ID] if preparer else []
    known = {str(name) for name in (*dropped, model.span.time, model.span.groups) if name is not None}
    used = {str(name) for name in (*model.features, model.target)}
    return [name for name in columns if name in known or (name not in used and fewest_groups(name))]
