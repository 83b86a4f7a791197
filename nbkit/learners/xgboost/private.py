"""Every private name of XGBoost that nbkit relies on. After an upgrade, look here first."""

from typing import Any

import xgboost


def skip_feature_checks(booster: xgboost.Booster) -> None:
    """After one update, spare the others from decoding the features' types: a third of a small table's round."""
    vars(booster)["_assign_dmatrix_features"] = _already_assigned


def _already_assigned(matrix: xgboost.DMatrix) -> None:
    """Replaces the booster's check of a matrix that it has seen."""


def set_booster(estimator: Any, booster: xgboost.Booster) -> None:
    """Give one of XGBoost's scikit-learn estimators other trees."""
    estimator._Booster = booster


def swap_models(first: xgboost.Booster, second: xgboost.Booster) -> None:
    """Exchange two boosters' trees without copying them."""
    first.handle, second.handle = second.handle, first.handle
