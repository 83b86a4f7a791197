"""Fitted estimators as archive members: skops where a fixed allow-list suffices, and otherwise dill."""

import copy
import hashlib
import json
from pathlib import PurePath
from typing import Any

from nbkit.errors import InputError, listing
from nbkit.models.archives import unzipped, zipped
from nbkit.models.estimator_parts import check_trees, parts
from nbkit.models.stand_ins import bring_up_to_date, with_originals, with_stand_ins

# Beyond what skops trusts itself, which includes scikit-learn's public estimators. These only hold data.
_ALLOWED = [
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
]


class UntrustedError(InputError):
    """A model file that can be opened only by running code in it."""


def estimator_member(stem: str, estimator: Any, with_code: list[Any] | None = None) -> dict[str, bytes]:
    """The member ``<stem>.skops``; or ``<stem>.dill`` if that would not load back without trust.

    The objects that dill stores, among them the globals that functions use, are added to `with_code`.
    """
    from skops.io import dumps

    estimator = without_indexes(estimator)
    try:
        content = _without_addresses(dumps(with_stand_ins(estimator)))
        _from_skops(content)
    except Exception:  # skops has no one error for an object that it cannot take.
        from nbkit.models.code_files import dilled

        content, met = dilled(estimator)
        if with_code is not None:
            with_code += met
        return {f"{stem}.dill": content}
    return {f"{stem}.skops": content}


def estimator_from(members: dict[str, bytes], stem: str, trusted: bool) -> Any:
    """Undo `estimator_member`."""
    if f"{stem}.dill" not in members:
        estimator = _from_skops(members[f"{stem}.skops"], trusted)
    elif trusted:
        from nbkit.models.code_files import undilled

        estimator = undilled(members[f"{stem}.dill"])
    else:
        raise UntrustedError(f"its {stem} is stored as Python code")
    bring_up_to_date(estimator)
    for part in _indexed(estimator):
        from sklearn.neighbors import BallTree, KDTree

        index = KDTree if part._fit_method == "kd_tree" else BallTree
        part._tree = index(
            part._fit_X, part.leaf_size, part.effective_metric_, **part.effective_metric_params_
        )
    return estimator


def without_indexes(estimator: Any) -> Any:
    """Leave out nearest neighbours' search trees, which change with each query and are quick to rebuild."""
    if _indexed(estimator):
        estimator = copy.deepcopy(estimator)
        for part in _indexed(estimator):
            part._tree = None
    return estimator


def _indexed(estimator: Any) -> list[Any]:
    kinds = ("kd_tree", "ball_tree")
    return [part for part in parts(estimator) if getattr(part, "__dict__", {}).get("_fit_method") in kinds]


def _from_skops(content: bytes, trusted: bool = False) -> Any:
    from skops.io import get_untrusted_types, loads

    types = get_untrusted_types(data=content)
    if (others := sorted(set(types).difference(_ALLOWED))) and not trusted:
        raise UntrustedError(f"it uses {listing(others)}")
    estimator = with_originals(loads(content, trusted=types))
    check_trees(estimator)
    return estimator


def _without_addresses(content: bytes) -> bytes:
    """skops names objects and files by their addresses in memory. Drop the first, and name files by content."""
    members, files = unzipped(content), {}

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__loader__"), str):
            node.pop("__id__", None)
            if isinstance(node.get("file"), str):
                held = members[node["file"]]
                node["file"] = hashlib.sha256(held).hexdigest()[:32] + PurePath(node["file"]).suffix
                files[node["file"]] = held
        return node

    schema = json.loads(members["schema.json"], object_hook=rename)
    return zipped({"schema.json": json.dumps(schema).encode(), **files}, packed=False)
