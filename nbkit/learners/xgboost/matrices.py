"""Prepared rows as XGBoost's matrices, in memory or on disk."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from nbkit.errors import InputError
from nbkit.files import once_free
from nbkit.learners.arrays import feature_array
from nbkit.learners.base import FitData
from nbkit.learners.predictions import Rows, own_categories
from nbkit.learners.scaling import TargetScale, scaled
from nbkit.learners.xgboost.params import is_quantized, matrix_settings
from nbkit.process.interrupts import shielded

_UNUSABLE = "XGBoost cannot use these rows"


@contextmanager
def plain_errors(lead: str) -> Iterator[None]:
    """Turn XGBoost's errors, which bring a time stamp and a stack trace, into a plain `InputError`."""
    try:
        yield
    except xgboost.core.XGBoostError as error:
        cause = re.sub(r"^\[[\d:]+\] \S+:\d+: ", "", str(error).partition("Stack trace")[0])
        raise InputError(f"{lead}: {' '.join(cause.split())}") from None


def training_matrix(estimator: Any, data: FitData, scale: TargetScale | None) -> xgboost.DMatrix:
    """The matrix to train on. Estimators that bin alike share it."""
    if (key := ("training", matrix_settings(estimator), repr(scale))) not in data.cache:
        with plain_errors(_UNUSABLE):
            data.cache[key] = (_paged_matrix if data.pages else _whole_matrix)(estimator, data, scale)
    return data.cache[key]


def scoring_matrices(estimator: Any, data: FitData, scale: TargetScale | None) -> dict[str, xgboost.DMatrix]:
    """A matrix for each of ``data.scored``, shared likewise."""
    if (key := ("scored", matrix_settings(estimator), repr(scale))) not in data.cache:
        with plain_errors(_UNUSABLE):
            data.cache[key] = {
                name: training_matrix(estimator, data, scale)
                if rows is data.training and not data.pages
                else _scoring_matrix(estimator, data, name, scale)
                for name, rows in data.scored.items()
            }
    return data.cache[key]


def _options(estimator: Any, rows: Rows) -> dict[str, Any]:
    types = ["c" if isinstance(dtype, pd.CategoricalDtype) else "q" for dtype in rows.prepared.dtypes]
    shared = {"missing": estimator.missing, "nthread": estimator.n_jobs, "enable_categorical": True}
    return shared | {"feature_types": estimator.feature_types or types}


@shielded  # XGBoost calls back for the rows, and would take an interrupt there for their end.
def _whole_matrix(estimator: Any, data: FitData, scale: TargetScale | None) -> xgboost.DMatrix:
    rows, options = data.training, _options(estimator, data.training)
    options |= {"weight": rows.weights, "feature_weights": estimator.feature_weights}
    features, truth = feature_array(rows.prepared), scaled(rows.truth, scale)
    if is_quantized(estimator):
        return xgboost.QuantileDMatrix(features, truth, max_bin=estimator.max_bin, **options)
    return xgboost.DMatrix(features, truth, **options)


def _scoring_matrix(estimator: Any, data: FitData, name: str, scale: TargetScale | None) -> xgboost.DMatrix:
    """A plain matrix, which is the quickest kind to predict round after round."""
    rows, options = data.scored[name], _options(estimator, data.training)
    features = feature_array(rows.prepared, own_categories(data.training))
    return xgboost.DMatrix(features, scaled(rows.truth, scale), weight=rows.weights, **options)


def _paged_matrix(estimator: Any, data: FitData, scale: TargetScale | None) -> xgboost.DMatrix:
    """Bin the pages into XGBoost's own cache beside them, and delete them."""
    options = _options(estimator, data.training)
    types, weights = options.pop("feature_types"), estimator.feature_weights
    pages = _PageIterator(data.pages, scale, feature_types=types, feature_weights=weights)
    matrix = xgboost.ExtMemQuantileDMatrix(pages, max_bin=estimator.max_bin, **options)
    for file in data.pages:
        once_free(file.unlink)
    return matrix


class _PageIterator(xgboost.DataIter):
    def __init__(self, files: Sequence[Path], scale: TargetScale | None, **options: Any) -> None:
        self._files, self._options, self._position, self._scale = files, options, 0, scale
        super().__init__(cache_prefix=str(files[0].with_name("cache")), on_host=False)

    def reset(self) -> None:
        self._position = 0

    def next(self, input_data: Callable[..., None]) -> bool:
        if self._position == len(self._files):
            return False
        with np.load(self._files[self._position]) as page:
            input_data(**{**page, "label": scaled(page["label"], self._scale)}, **self._options)
        self._position += 1
        return True
