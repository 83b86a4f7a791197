"""Prepared rows as LightGBM's binned datasets, which fits only read and so can share."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from nbkit.learners.arrays import feature_array
from nbkit.learners.base import FitData, Params
from nbkit.learners.predictions import Rows, own_categories
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale, scaled

_BINNING = (
    *("max_bin", "max_bin_by_feature", "min_data_in_bin", "subsample_for_bin", "forcedbins_filename"),
    *("use_missing", "zero_as_missing", "enable_bundle", "is_enable_sparse", "feature_pre_filter"),
    *("linear_tree", "categorical_feature", "device_type"),
)
_MOST_BINNINGS = 4


def features_of(prepared: pd.DataFrame, categories: dict[int, list[Any]] | None) -> np.ndarray:
    """The frame as an array. LightGBM splits on 64-bit values where it is given those."""
    return feature_array(prepared, categories, np.float32 if (prepared.dtypes == np.float32).all() else float)


def build_datasets(
    params: Params, class_weight: Any, problem: Problem, data: FitData, scale: TargetScale | None
) -> tuple[lightgbm.Dataset, dict[str, lightgbm.Dataset]]:
    """The dataset to train on, and one for each of ``data.scored``. Parameters that bin alike share them."""
    rows, names = data.training, list(_BINNING)
    if params.get("feature_pre_filter", True):  # Drops the features that no leaf of this size could split.
        names.append("min_child_samples")
    if len(rows.truth) > params["subsample_for_bin"]:
        names += ["random_state", "data_random_seed"]
    binning = {name: params[name] for name in names if name in params}
    weights = sorted(class_weight.items(), key=str) if isinstance(class_weight, dict) else class_weight
    key = repr(({name: np.asarray(value).tolist() for name, value in binning.items()}, weights, scale))
    with data.building:
        kept = data.cache.setdefault("lightgbm", {})
        if key not in kept:
            if len(kept) == _MOST_BINNINGS:
                del kept[next(iter(kept))]
            binning["verbosity"] = params["verbosity"]
            training = _training_set(binning, rows, _weights(class_weight, problem, rows), scale)
            scored = {name: _scored_set(training, rows, each) for name, each in data.scored.items()}
            kept[key] = training, scored
        return kept[key]


def _weights(class_weight: Any, problem: Problem, rows: Rows) -> np.ndarray | None:
    if class_weight is None or problem.task != "classification":
        return rows.weights
    by_class = compute_sample_weight(class_weight, problem.estimator_labels()[rows.truth])
    return by_class if rows.weights is None else by_class * rows.weights


def _training_set(
    binning: dict[str, Any], rows: Rows, weights: np.ndarray | None, scale: TargetScale | None
) -> lightgbm.Dataset:
    dtypes = enumerate(rows.prepared.dtypes)
    unordered = {i for i, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered}
    categorical = sorted(unordered.union(binning.pop("categorical_feature", ())))
    features, truth = features_of(rows.prepared, None), scaled(rows.truth, scale)
    options: dict[str, Any] = {"weight": weights, "categorical_feature": categorical, "params": binning}
    return lightgbm.Dataset(features, truth, **options).construct()


def _scored_set(training: lightgbm.Dataset, trained_on: Rows, rows: Rows) -> lightgbm.Dataset:
    if rows is trained_on:
        return training
    features = features_of(rows.prepared, own_categories(trained_on))
    return training.create_valid(features, np.zeros(len(features)), params=training.params).construct()
