"""Plain data that stands for those parts of an estimator whose own pickled form changes between releases."""

import copy
import functools
import inspect
import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields
from sklearn.base import BaseEstimator

from nbkit.errors import FormatError
from nbkit.models.estimator_parts import parts
from nbkit.preparation.preparer import Preparer

KIND = "stands for"
_WRAPPERS = ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor")
# What a tree estimator of scikit-learn 1.10 expects, and one of 1.9 lacks.
_CATEGORY_ATTRIBUTES = ("is_categorical_", "_categorical_encoder", "_preprocessor", "_categorical_counts")


def stand_in(part: Any) -> dict[str, Any] | None:
    """The data for a preparer, a decision tree, a booster or one of XGBoost's estimators; else ``None``."""
    name, library = type(part).__name__, str(type(part).__module__).partition(".")[0]
    if type(part) is Preparer:
        return {KIND: "preparer", **_preparer_data(part)}
    if (library, name) == ("sklearn", "Tree"):
        state = part.__getstate__()
        categories = getattr(part, "_n_categories", np.zeros(0))
        return {
            KIND: "tree",
            "n_features": part.n_features,
            "n_classes": part.n_classes.copy(),
            "n_categories": categories.copy() if (categories > 0).any() else None,
            "max_depth": part.max_depth,
            "nodes": repack_fields(state["nodes"]),  # The gaps between fields hold whatever was in memory.
            "values": state["values"],
        }
    if (library, name) == ("xgboost", "Booster"):
        return {KIND: "booster", "ubj": bytes(part.save_raw("ubj"))}
    if library == "xgboost" and name in _WRAPPERS:
        return {KIND: "xgboost", "class": name, "attributes": dict(vars(part))}
    return None


def original(data: dict[str, Any]) -> Any:
    """Undo `stand_in`, with the libraries that are installed now."""
    if data[KIND] == "preparer":
        return _preparer(data)
    if data[KIND] == "tree":
        return _tree(data)
    import xgboost

    if data[KIND] == "booster":
        return xgboost.Booster(model_file=bytearray(data["ubj"]))
    if data[KIND] != "xgboost" or data["class"] not in _WRAPPERS:
        raise FormatError("it names an unknown kind of part")
    wrapper = getattr(xgboost, data["class"])()
    vars(wrapper).update(data["attributes"])
    return wrapper


def with_stand_ins(whole: Any) -> Any:
    """`whole`, or a copy of it in which data stands for each such part, at any depth."""
    return _swapped(whole, lambda part: (data := stand_in(part)) and with_stand_ins(data))


def with_originals(whole: Any) -> Any:
    """Undo `with_stand_ins`."""

    def rebuilt(part: Any) -> Any:
        if type(part) is dict and KIND in part:
            return original({key: with_originals(value) for key, value in part.items()})
        return None

    return _swapped(whole, rebuilt)


def bring_up_to_date(whole: Any) -> None:
    """Give scikit-learn's estimators what its newer versions expect, with the values that change nothing."""
    for part in parts(whole):
        if isinstance(part, BaseEstimator) and type(part).__module__.startswith("sklearn."):
            kind: Any = type(part)
            expected = _defaults(kind)
            if hasattr(vars(part).get("tree_"), "_n_categories"):
                expected = expected | dict.fromkeys(_CATEGORY_ATTRIBUTES)
            vars(part).update({name: value for name, value in expected.items() if not hasattr(part, name)})


@functools.cache
def _defaults(kind: Any) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _swapped(whole: Any, swap: Callable[[Any], Any]) -> Any:
    swaps = {id(part): new for part in parts(whole) if (new := swap(part)) is not None}
    return copy.deepcopy(whole, swaps) if swaps else whole


def _preparer_data(preparer: Preparer) -> dict[str, Any]:
    output = {"output": getattr(preparer, "_sklearn_output_config", {}).get("transform")}
    if not hasattr(preparer, "plan_"):
        return output | {"params": preparer.get_params(deep=False)}
    return output | {"state": json.dumps(preparer.to_state()), "imputer": preparer.imputer_}


def _preparer(data: dict[str, Any]) -> Preparer:
    if "params" in data:
        preparer = Preparer(**data["params"])
    else:
        preparer = Preparer.from_state(json.loads(data["state"]), data["imputer"])
    preparer.set_output(transform=data["output"])
    return preparer


def _tree(data: dict[str, Any]) -> Any:
    from sklearn.tree._tree import NODE_DTYPE, Tree

    width, classes, categories = data["n_features"], data["n_classes"], data["n_categories"]
    sizes = [width, classes.astype(np.intp), len(classes)]
    if hasattr(Tree, "_n_categories"):
        sizes.append(np.broadcast_to(-1 if categories is None else categories, width).astype(np.intp))
    elif categories is not None:
        raise FormatError("its trees split on categories, which needs scikit-learn 1.10")
    nodes = np.zeros(len(data["nodes"]), NODE_DTYPE)
    for field in set(NODE_DTYPE.names) & set(data["nodes"].dtype.names):
        nodes[field] = data["nodes"][field]
    tree = Tree(*sizes)
    tree.__setstate__(
        {"max_depth": data["max_depth"], "node_count": len(nodes), "nodes": nodes, "values": data["values"]}
    )
    return tree
