"""Every private name of LightGBM that nbkit relies on. After an upgrade, look here first."""

from collections.abc import Callable
from typing import Any

import numpy as np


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
