"""Looks inside fitted estimators: for training rows, and for trees that point outside themselves."""

from collections.abc import Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import FormatError

# Where scikit-learn's estimators keep training rows.
_ROW_ATTRIBUTES = (
    "support_vectors_",
    "_fit_X",
    "X_fit_",
    "X_train_",
    "X_",
    "_X",
    "subcluster_centers_",
    "x_scores_",
)
_ROW_HOLDERS = ("KDTree", "BallTree", "Nystroem", "AffinityPropagation")


def parts(whole: Any) -> Iterator[Any]:
    """Yield `whole` and every object that its attributes and containers lead to, once each."""
    seen, waiting = {}, [whole]
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, str | int | float | type | ModuleType | FunctionType | None):
            continue
        seen[id(part)] = part
        yield part
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple | set):
            waiting += part
        elif isinstance(part, np.ndarray):
            waiting += part.ravel().tolist() if part.dtype == object else []
        elif not isinstance(part, pd.DataFrame | pd.Series | pd.Index):
            waiting += getattr(part, "__dict__", {}).values()


def row_holder(whole: Any, rows: int, with_code: Sequence[Any] = ()) -> str | None:
    """Name a part of `whole` that keeps some of its `rows` training rows, if there is one.

    `with_code` is all that is stored along with its functions and classes.
    """
    for part in parts([whole, [each for each in with_code if hasattr(type(each), "predict")]]):
        kind, attributes = type(part), getattr(part, "__dict__", {})
        if kind.__name__ in _ROW_HOLDERS or any(
            np.size(attributes.get(name, ())) for name in _ROW_ATTRIBUTES
        ):
            return kind.__name__
        foreign = hasattr(part, "fit") and not kind.__module__.startswith(("sklearn.", "nbkit.", "xgboost."))
        if foreign and any(_is_table(inner, rows) for inner in parts(attributes)):
            return kind.__name__
    own = {id(part): part for part in parts(whole)}
    if any(id(part) not in own and (_is_table(part, rows) or _height(part) > rows) for part in with_code):
        return "code uses a variable that"
    return None


def _is_table(value: Any, rows: int) -> bool:
    if isinstance(value, list):
        return len(value) == rows and isinstance(value[0], list | tuple | dict | np.ndarray)
    return isinstance(value, pd.DataFrame) or _height(value) == rows


def _height(value: Any) -> int:
    shape = None if isinstance(value, type) else getattr(value, "shape", None)
    return shape[0] if isinstance(shape, tuple) and len(shape) == 2 else 0


def check_trees(whole: Any) -> None:
    """Refuse a tree whose nodes point outside it: scikit-learn's compiled code would follow them blindly."""
    for owner in parts(whole):
        attributes = getattr(owner, "__dict__", {})
        tree: Any = attributes.get("tree_")
        if type(tree).__name__ == "Tree":
            if not 0 < tree.node_count <= tree.capacity or tree.n_features > attributes.get(
                "n_features_in_", 0
            ):
                raise FormatError("a tree's sizes do not agree")
            inner = tree.children_left != -1
            _check_nodes(inner, tree.children_left, tree.children_right, tree.feature, tree.n_features)
        for predictor in parts(attributes.get("_predictors")):
            if type(predictor).__name__ == "TreePredictor":
                nodes = predictor.nodes
                width = attributes.get("n_features_in_", 0)
                _check_nodes(
                    nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"], width
                )


def _check_nodes(
    inner: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: int
) -> None:
    own = np.flatnonzero(inner)
    forwards = all(((own < child[own]) & (child[own] < len(inner))).all() for child in (left, right))
    if not len(inner) or not forwards or ((feature[own] < 0) | (feature[own] >= width)).any():
        raise FormatError("a tree points outside itself")
