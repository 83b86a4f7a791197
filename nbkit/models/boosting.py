"""XGBoost through its native API, giving the same trees as its scikit-learn wrapper."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xgboost
from scipy.special import expit

from nbkit.data.distributions import plain
from nbkit.errors import InputError, listing, warn
from nbkit.models.fitted import Fitted
from nbkit.models.predictions import Rows
from nbkit.models.xgboost_params import booster_params

if TYPE_CHECKING:
    from nbkit.models.problem import Problem


@contextmanager
def plain_errors(lead: str) -> Iterator[None]:
    """Turn XGBoost's errors, which bring a time stamp and a stack trace, into a plain `InputError`."""
    try:
        yield
    except xgboost.core.XGBoostError as error:
        cause = re.sub(r"^\[[\d:]+\] \S+:\d+: ", "", str(error).partition("Stack trace")[0])
        raise InputError(f"{lead}: {' '.join(cause.split())}") from None


def feature_array(prepared: pd.DataFrame, categories: dict[int, list[Any]] | None = None) -> np.ndarray:
    """The frame as 32-bit floats, with categories as their codes, by default those of its own dtypes.

    XGBoost gets positions in place of names, and codes in place of categories, because it refuses some
    names, and takes an unseen category for a known one.
    """
    array = np.empty(prepared.shape, dtype=np.float32, order="F")
    for position, (name, column) in enumerate(prepared.items()):
        if categories and position in categories:
            codes = _codes(column, categories[position])
        elif isinstance(column.dtype, pd.CategoricalDtype) and categories is None:
            codes = column.array.codes
        elif column.dtype.kind in "biuf" or column.isna().all():
            array[:, position] = column.to_numpy(dtype=np.float32, na_value=np.nan)
            continue
        else:
            raise InputError(
                f"XGBoost needs numbers or pandas categoricals, but the column {name!r} holds {column.dtype}. "
                "Leave out prepare=, and nbkit will encode it."
            )
        array[:, position] = np.where(codes < 0, np.float32("nan"), codes)
    return array


def _codes(column: pd.Series, categories: list[Any]) -> np.ndarray:
    own = column.astype("category").array
    return np.append(pd.Index(categories).get_indexer(_plain(own.categories)), -1)[own.codes]


def _plain(categories: pd.Index) -> list[Any]:
    return [plain(value) for value in categories.tolist()]


def categories_of(prepared: pd.DataFrame) -> dict[int, list[Any]]:
    """The categories of each categorical column, by position."""
    dtypes = enumerate(prepared.dtypes)
    return {i: _plain(dtype.categories) for i, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)}


def training_matrix(estimator: Any, rows: Rows) -> xgboost.DMatrix:
    """The matrix that `estimator` would build. It can serve any estimator with an equal `matrix_key`."""
    options = matrix_options(estimator, rows) | {"feature_weights": estimator.feature_weights}
    with plain_errors("XGBoost cannot use these rows"):
        if is_quantized(estimator):
            return xgboost.QuantileDMatrix(feature_array(rows.prepared), max_bin=estimator.max_bin, **options)
        return xgboost.DMatrix(feature_array(rows.prepared), **options)


def scoring_matrix(
    estimator: Any, rows: Rows, categories: dict[int, list[Any]] | None = None
) -> xgboost.DMatrix:
    """A plain matrix of held-out rows, which is the quickest kind to predict round after round."""
    options = matrix_options(estimator, rows)
    if categories is not None:
        options["feature_types"] = ["c" if i in categories else "q" for i in range(rows.prepared.shape[1])]
    with plain_errors("XGBoost cannot use these rows"):
        return xgboost.DMatrix(feature_array(rows.prepared, categories), **options)


def matrix_key(estimator: Any) -> str:
    """Equal for estimators that can share their matrices."""
    weights = None if estimator.feature_weights is None else list(estimator.feature_weights)
    return repr(
        (is_quantized(estimator), estimator.max_bin, estimator.missing, estimator.feature_types, weights)
    )


def is_quantized(estimator: Any) -> bool:
    own_updater = (getattr(estimator, "kwargs", None) or {}).get("updater")
    return (
        estimator.tree_method in (None, "auto", "hist")
        and estimator.booster != "gblinear"
        and not own_updater
    )


def matrix_options(estimator: Any, rows: Rows) -> dict[str, Any]:
    types = ["c" if isinstance(dtype, pd.CategoricalDtype) else "q" for dtype in rows.prepared.dtypes]
    return {
        "label": rows.truth,
        "weight": rows.weights,
        "missing": estimator.missing,
        "nthread": estimator.n_jobs,
        "feature_types": estimator.feature_types or types,
        "enable_categorical": True,
    }


def rounds_are_final(estimator: Any) -> bool:
    """Whether later rounds leave earlier ones alone, so that a long fit holds every shorter one."""
    extra = getattr(estimator, "kwargs", None) or {}
    return estimator.booster in (None, "gbtree") and not extra.get("rate_drop") and not extra.get("one_drop")


@dataclass(eq=False)
class FittedBooster(Fitted):
    """An XGBoost booster. With `categories`, rows are recoded to those that it was trained on."""

    booster: xgboost.Booster
    objective: str
    missing: float = np.nan
    linear: bool = False
    categories: dict[int, list[Any]] | None = field(default=None, repr=False)

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        array = feature_array(prepared, self.categories)
        with plain_errors("XGBoost cannot predict these rows"):
            if self.linear:
                return self.outputs_of(xgboost.DMatrix(array, missing=self.missing))
            return self._shaped(
                self.booster.inplace_predict(array, missing=self.missing, validate_features=False)
            )

    def outputs_of(self, matrix: xgboost.DMatrix) -> np.ndarray:
        """The outputs for a matrix. For one that the booster watches, only the new trees are evaluated."""
        return self._shaped(self.booster.predict(matrix, validate_features=False))

    def _shaped(self, raw: np.ndarray) -> np.ndarray:
        if self.problem.task == "regression" or raw.ndim == 2:
            return raw
        both = np.empty((len(raw), 2), dtype=raw.dtype, order="F")
        both[:, 1] = expit(raw) if self.objective == "binary:logitraw" else raw
        np.subtract(1, both[:, 1], out=both[:, 0])
        return both

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        if self.linear:
            return None
        gains = self.booster.get_score(importance_type="total_gain")
        return "total gain", np.array([gains.get(f"f{position}", 0.0) for position in range(columns)])

    def unseen(self, rows: pd.DataFrame) -> list[str]:
        found = []
        for position, known in (self.categories or {}).items():
            column = rows.iloc[:, position]
            if len(new := column[(_codes(column, known) < 0) & column.notna().to_numpy()].unique()):
                found.append(f"{listing(new, 5)} in {listing([column.name])}")
        return found


class Boosting:
    """A booster in training: `step` adds a round, and `fitted` predicts with the rounds so far.

    XGBoost 3.2 keeps one random stream for each thread, and restarts it whenever a booster is set up. So
    create and step a subsampling booster on a thread where no other booster is used meanwhile.

    Parameters
    ----------
    estimator
        A recipe's XGBClassifier or XGBRegressor; it is only read.
    rows, matrix
        The training rows, and their `training_matrix`.
    watched
        Other matrices that will be predicted as the rounds go by.
    start
        A booster's `raw` bytes, to go on from.
    """

    def __init__(
        self,
        estimator: Any,
        problem: Problem,
        rows: Rows,
        matrix: xgboost.DMatrix,
        watched: tuple[xgboost.DMatrix, ...] = (),
        start: bytes | None = None,
    ) -> None:
        params = booster_params(estimator, problem, rows)
        self._matrix, self._gradients = matrix, estimator.objective if callable(estimator.objective) else None
        with plain_errors("XGBoost refused its parameters"):
            self.booster = xgboost.Booster(params, [matrix, *watched], bytearray(start) if start else None)
            self.rounds = self.booster.num_boosted_rounds()
        linear = estimator.booster == "gblinear"
        self.fitted = FittedBooster(problem, self.booster, params["objective"], estimator.missing, linear)

    def step(self, rounds: int = 1) -> None:
        """Add `rounds` rounds."""
        with plain_errors("XGBoost could not train"):
            for _ in range(rounds):
                self.booster.update(self._matrix, self.rounds, self._gradients and self._own_objective)
                self.rounds += 1
                skip_feature_checks(self.booster)

    def _own_objective(self, margins: np.ndarray, matrix: xgboost.DMatrix) -> Any:
        assert self._gradients is not None
        weights = matrix.get_weight()
        return self._gradients(
            matrix.get_label(), margins, **{"sample_weight": weights} if len(weights) else {}
        )

    def raw(self, rounds: int | None = None) -> bytes:
        """The model in XGBoost's UBJ format, cut to `rounds` if `rounds_are_final`."""
        whole = rounds in (None, self.rounds)
        return bytes((self.booster if whole else self.booster[:rounds]).save_raw("ubj"))


def skip_feature_checks(booster: xgboost.Booster) -> None:
    """After one update, spare the others from decoding the features' types: a third of a small table's round."""
    vars(booster)["_assign_dmatrix_features"] = _already_assigned


def _already_assigned(matrix: xgboost.DMatrix) -> None:
    """Stands in for the booster's check of a matrix that it has seen."""


def booster_from(raw: bytes) -> xgboost.Booster:
    """A booster on the CPU, without any training state, from UBJ bytes."""
    return xgboost.Booster(model_file=bytearray(raw))


def warn_without_device(estimator: Any) -> None:
    """Warn if `estimator` asks for a GPU and XGBoost finds none."""
    if estimator.device in (None, "cpu"):
        return
    with plain_errors("XGBoost refused its parameters"), xgboost.config_context(verbosity=0):
        probe = xgboost.train(
            {"device": estimator.device, "verbosity": 0}, xgboost.DMatrix(np.eye(2), [0, 1]), 1
        )
    if json.loads(probe.save_config())["learner"]["generic_param"]["device"] == "cpu":
        warn(f"device={estimator.device!r} asks for a GPU, but XGBoost finds none, so it trains on the CPU.")
        estimator.device = "cpu"
