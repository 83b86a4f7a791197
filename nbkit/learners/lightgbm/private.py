"""Every private name of LightGBM that nbkit relies on. After an upgrade, look here first."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def spellings() -> dict[str, list[str]]:
    """All the names of each native parameter, the main one first."""
    from lightgbm.basic import _ConfigAliases

    return _ConfigAliases._get_all_param_aliases()


def drop_param(estimator: Any, name: str) -> None:
    """Take from an estimator a parameter that its class does not declare."""
    del estimator._other_params[name]
    vars(estimator).pop(name, None)


def watched_outputs(booster: Any, position: int) -> np.ndarray:
    """The running outputs for the training rows (0) or a validation set. The next round overwrites them."""
    return booster._Booster__inner_predict(data_idx=position)


def native_objective(function: Callable[..., Any]) -> Callable[..., Any]:
    """An estimator's objective function, in the form that a booster calls."""
    from lightgbm.sklearn import _ObjectiveFunctionWrapper

    return _ObjectiveFunctionWrapper(function)


def booster_of(text: str) -> Any:
    """A booster from its text, with its ``params``, which LightGBM 4.6 leaves empty."""
    from lightgbm import Booster

    booster = Booster(model_str=text)
    booster.params = booster.params or booster._get_loaded_param()
    return booster


def set_booster(estimator: Any, booster: Any) -> None:
    """Give one of LightGBM's estimators other trees."""
    estimator._Booster = booster


def with_own_params(estimator: Any) -> Any:
    """A shallow copy of an estimator, made safe for ``set_params``."""
    estimator._other_params = dict(estimator._other_params)
    return estimator


def rows_for_booster(booster: Any, X: Any) -> Any:
    """The rows with their categories recoded, as the booster does for each prediction."""
    from lightgbm.basic import _data_from_pandas

    is_frame = isinstance(X, pd.DataFrame)
    return _data_from_pandas(X, "auto", "auto", booster.pandas_categorical)[0] if is_frame else X


def stored_attributes(estimator: Any) -> dict[str, Any]:
    """An estimator's attributes, without the records of its fit, whose types are not plain data."""
    return vars(estimator) | {"_best_score": {}, "_evals_result": {}, "_class_map": None}
