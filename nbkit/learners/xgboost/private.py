"""Every private name of XGBoost that nbkit relies on. After an upgrade, look here first."""

import ctypes
import json
from typing import Any

import numpy as np
import xgboost
from xgboost.core import _LIB, _check_call

_ALL_TREES = json.dumps(
    {"type": 0, "training": False, "iteration_begin": 0, "iteration_end": 0, "strict_shape": False}
).encode()


def predict(booster: xgboost.Booster, matrix: xgboost.DMatrix) -> np.ndarray:
    """``booster.predict(matrix)`` by the C API. The wrapper holds the GIL for longer than ten new trees take."""
    values, shape = ctypes.POINTER(ctypes.c_float)(), ctypes.POINTER(ctypes.c_uint64)()
    answers = map(ctypes.byref, (shape, dimensions := ctypes.c_uint64(), values))
    _check_call(_LIB.XGBoosterPredictFromDMatrix(booster.handle, matrix.handle, _ALL_TREES, *answers))
    outputs = np.empty(shape[: dimensions.value], np.float32)
    ctypes.memmove(outputs.ctypes.data, values, outputs.nbytes)
    return outputs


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
