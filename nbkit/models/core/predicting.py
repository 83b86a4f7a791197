"""From raw rows to a model's answers."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nbkit.annotations import RowsLike
from nbkit.data.frames import as_rows, is_lazy, require_columns
from nbkit.data.lazy.passes import header, mapped
from nbkit.errors import InputError, warn
from nbkit.learners.predictions import Predictions, Rows
from nbkit.models.core.attributes import ModelAttributes
from nbkit.models.decisions.adjusted import Adjusted
from nbkit.models.decisions.conformal import NOT_GUARANTEED
from nbkit.models.inputs import feature_columns, rows_for
from nbkit.models.unprepared import as_in_training
from nbkit.preparation.preparer import Preparer


class PredictingModel(ModelAttributes):
    """The methods of `Model` that take rows with no target."""

    def predict(self, data: RowsLike) -> pd.Series:
        """Predict a label, a value or a cluster for each row.

        Parameters
        ----------
        data : DataFrame, dask frame, or one row as a Series or a dict
            Raw rows with the model's `features`. Other columns are ignored. A dask frame gives a lazy result.
        """
        if is_lazy(data):
            require_columns(header(data), self.features)
            return mapped(data, self.predict)
        return self._predict(self._rows(data))

    def _predict(self, rows: pd.DataFrame, quiet: bool = False) -> pd.Series:
        """Explanations take each row's label from here."""
        predicted = self._predictions(rows, quiet).predicted if len(rows) else np.zeros(0, dtype=np.intp)
        values = predicted.astype(float) if self.task == "regression" else self.problem.decode(predicted)
        return pd.Series(values, rows.index, name="cluster" if self.task == "clustering" else self.target)

    def predict_proba(self, data: RowsLike) -> pd.DataFrame:
        """Give each row's probabilities, in a column for each label. For k-means they are 0 or 1.

        Parameters
        ----------
        data : DataFrame, dask frame, or one row as a Series or a dict
            Raw rows with the model's `features`. Other columns are ignored. A dask frame gives a lazy result.
        """
        if self.task == "regression":
            raise InputError(f"This is {self.problem.description}, which has no probabilities. Use predict.")
        if self.task == "classification" and not self.fitted.has_probabilities:
            raise InputError(
                f"{self.learner} gives no probabilities. Use predict, call calibrated, or wrap it in "
                "CalibratedClassifierCV."
            )
        if is_lazy(data):
            require_columns(header(data), self.features)
            return mapped(data, self.predict_proba)
        rows = self._rows(data)
        outputs = self._predictions(rows).outputs if len(rows) else np.zeros((0, len(self.labels)))
        return pd.DataFrame(outputs, rows.index, pd.Index(self.labels, tupleize_cols=False))

    def outputs(self, rows: pd.DataFrame) -> np.ndarray:
        """The bare numbers, with no warnings: a column for each of `labels`, or a value for each row."""
        return self.fitted.outputs(self._prepared(rows, quiet=True))

    def predict_interval(self, rows: RowsLike, level: float = 0.9) -> pd.DataFrame:
        """Give each row a range, ``low`` to ``high``, wider where the model errs more. See `with_intervals`.

        Parameters
        ----------
        rows : DataFrame, dask frame, or one row as a Series or a dict
            Raw rows with the model's `features`. A dask frame gives a lazy result.
        level : float, default 0.9
            The share of new rows whose true value should lie within their range.
        """
        if self.widths is None:
            fix = "Call with_intervals first." if self.task == "regression" else "They are for regression."
            raise InputError(f"This {self.problem.description} has no intervals. {fix}")
        if self.widths.is_dated:
            warn(NOT_GUARANTEED)
        if is_lazy(rows):
            require_columns(header(rows), self.features)
            return mapped(rows, partial(self._interval, level=level))
        return self._interval(self._rows(rows), level)

    def _interval(self, rows: pd.DataFrame, level: float) -> pd.DataFrame:
        assert self.widths is not None
        return self.widths.around(feature_columns(rows, self.features), self._predict(rows).to_numpy(), level)

    @property
    def has_exact_contributions(self) -> bool:
        """Whether ``explain(method="shapley")`` is exact for it, and not sampled."""
        return bool(self.fitted.contributions(self._prepared(self.distributions.made_up_rows(), quiet=True)))

    def _rows(self, data: Any) -> pd.DataFrame:
        return rows_for(data, self._columns) if isinstance(data, np.ndarray) else as_rows(data)

    @property
    def _columns(self) -> list[Any]:
        """The training table's columns, those that the preparation dropped included."""
        preparer = self._first_preparer
        return [column.name for column in preparer.plan_.columns] if preparer else self.features

    @property
    def _first_preparer(self) -> Preparer | None:
        return self.preparer or next(filter(None, self.blend.preparers if self.blend else ()), None)

    def _predictions(self, rows: pd.DataFrame, quiet: bool = False) -> Predictions:
        return Predictions(self.fitted, Rows(self._prepared(rows, quiet), np.zeros(len(rows))))

    def _prepared(self, rows: pd.DataFrame, quiet: bool = False) -> pd.DataFrame:
        if self.preparer is not None:
            return self.preparer.transform_quietly(rows) if quiet else self.preparer.transform(rows)
        if (blend := self.blend) and all(blend.preparers):
            rows, speaker = feature_columns(rows, self.features), blend.preparers[0]
            if speaker and not quiet:
                speaker.transform(rows)  # For its warnings, which the other preparers would only repeat.
            return rows
        return as_in_training(rows, self.schema, Adjusted.of(self.fitted).learned, quiet, self.distributions)
