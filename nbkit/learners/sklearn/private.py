"""Every private name of scikit-learn that nbkit relies on. After an upgrade, look here first."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import repack_fields
from sklearn.base import BaseEstimator
from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection import GridSearchCV, _validation
from sklearn.utils import metaestimators, validation

from nbkit.errors import FormatError
from nbkit.learners.inspection import nested_settings, parts

# What GridSearchCV is made of. The methods take the search as their first argument.
MultimetricScorer, PassthroughScorer = _MultimetricScorer, _PassthroughScorer
score, report_failures = _validation._score, _validation._warn_or_raise_about_fit_failures
take_rows, take_params = metaestimators._safe_split, validation._check_method_params
count_rows = validation._num_samples
get_scorers, route_params = GridSearchCV._get_scorers, GridSearchCV._get_routed_params_for_fit
check_refit, validate_params = GridSearchCV._check_refit_for_multimetric, GridSearchCV._validate_params
format_results, select_best = GridSearchCV._format_results, GridSearchCV._select_best_index

# For each ensemble: the parameter that counts its trees, and the attribute that holds them.
ENSEMBLES = {
    **dict.fromkeys(["RandomForest", "ExtraTrees", "GradientBoosting"], ("n_estimators", "estimators_")),
    "HistGradientBoosting": ("max_iter", "_predictors"),
}
# Where estimators keep training rows.
ROW_ATTRIBUTES = ["support_vectors_", "subcluster_centers_", "x_scores_", "X_fit_", "X_train_", "X_"]
ROW_ATTRIBUTES += ["_fit_X", "_X"]
# Classes that only hold data, which skops may build besides the public estimators that it trusts itself.
DATA_CLASSES = [
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
]
# In an array of text, each name takes the room of the longest.
_MANY_NAMES, _LONGEST_NAME = 100, 200
# scikit-learn 1.6 gives its compiled losses a module name that later versions lack. Files have the later
# name, which skops trusts only there.
MODULE_NAMES = {"_loss": "sklearn._loss._loss"}
_LOSSES = ["AbsoluteError", "ExponentialLoss", "HalfBinomialLoss", "HalfGammaLoss", "HalfMultinomialLoss"]
_LOSSES += [
    "HalfPoissonLoss",
    "HalfSquaredError",
    "HalfTweedieLoss",
    "HalfTweedieLossIdentity",
    "HuberLoss",
    "PinballLoss",
]
DATA_CLASSES += [f"sklearn._loss._loss.Cy{name}" for name in _LOSSES]
# What a tree estimator of scikit-learn 1.10 expects, and one of 1.9 lacks.
_CATEGORY_ATTRIBUTES = ("is_categorical_", "_categorical_encoder", "_preprocessor", "_categorical_counts")


class ScorerParts(NamedTuple):
    """What ``make_scorer`` was given. `task` is known for scikit-learn's own functions."""

    function: Callable[..., float]
    sign: int
    response: Any
    options: dict[str, Any]
    task: str | None


def scorer_parts(scorer: Any) -> ScorerParts | None:
    """Take apart a ``make_scorer`` result. Any other callable gives ``None``."""
    if not hasattr(scorer, "_score_func"):
        return None
    tasks = {f"sklearn.metrics._{task}": task for task in ("classification", "regression")}
    task = tasks.get(getattr(scorer._score_func, "__module__", ""))
    return ScorerParts(scorer._score_func, scorer._sign, scorer._response_method, scorer._kwargs, task)


def named_scorers(scorer: Any) -> Any:
    """The dict of scorers behind several metrics, or the one scorer."""
    return scorer._scorers if isinstance(scorer, MultimetricScorer) else scorer


def sees_only_predictions(scorer: Any) -> bool:
    """Whether it only asks the estimator about the rows that it was given. A plain function may do anything."""
    if isinstance(scorer, MultimetricScorer):
        return all(map(sees_only_predictions, scorer._scorers.values()))
    return type(scorer) in (_Scorer, PassthroughScorer)


def has_callbacks(estimator: Any, deep: bool = True) -> bool:
    """Whether ``set_callbacks`` gave it any; if `deep`, or any estimator inside it."""
    found = nested_settings(estimator) if deep else [estimator]
    return any(getattr(part, "_skl_callbacks", None) for part in found)


def rows_for_trees(forest: Any, X: Any) -> Any:
    """The rows as a forest hands them to its trees."""
    return forest._validate_X_predict(X)


@contextmanager
def trees_copied(forest: Any) -> Iterator[None]:
    """Within, a forest copies its unfitted trees, since cloning them takes a fifth of a small table's fit."""
    plain = forest._make_estimator
    first = functools.cache(lambda: plain(append=False))

    def make(append: bool = True, random_state: Any = None) -> Any:
        if append or random_state is None:
            return plain(append, random_state)
        tree = copy.copy(first())
        tree.random_state = random_state.randint(np.iinfo(np.int32).max)
        return tree

    forest._make_estimator = make
    try:
        yield
    finally:
        del forest._make_estimator


def output_setting(transformer: Any) -> str | None:
    """What ``set_output(transform=...)`` was given."""
    return getattr(transformer, "_sklearn_output_config", {}).get("transform")


def forget_weights(forest: Any) -> None:
    """Drop the weight that a fitted forest keeps for each training row."""
    if hasattr(forest, "_sample_weight"):
        forest._sample_weight = None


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


def with_packed_names(whole: Any) -> Any:
    """`whole`, or a copy whose long lists of column names are arrays of text. skops stores objects one by one."""
    swaps: dict[int, Any] = {}
    for names in (own["feature_names_in_"] for own in _named(whole, "O")):
        if len(names) > _MANY_NAMES and max(len(str(name)) for name in names) <= _LONGEST_NAME:
            packed = names.astype(np.str_)
            swaps |= {id(names): packed} if packed.tolist() == names.tolist() else {}
    return copy.deepcopy(whole, swaps) if swaps else whole


def unpack_names(whole: Any) -> None:
    """Undo `with_packed_names`."""
    for own in _named(whole, "U"):
        own["feature_names_in_"] = own["feature_names_in_"].astype(object)


def _named(whole: Any, kind: str) -> list[dict[str, Any]]:
    """The attributes of scikit-learn's estimators whose column names are an array of this `kind`."""
    found = (vars(part) for part in parts(whole) if _is_own_estimator(part))
    return [own for own in found if np.asarray(own.get("feature_names_in_", 0)).dtype.kind == kind]


def _is_own_estimator(part: Any) -> bool:
    return isinstance(part, BaseEstimator) and type(part).__module__.startswith("sklearn.")


def stops_itself(ensemble: Any, rows: int) -> bool:
    """Whether an ensemble that is fitted on so many rows chooses its own number of trees."""
    if not hasattr(ensemble, "early_stopping"):
        return bool(getattr(ensemble, "n_iter_no_change", None))
    return rows > 10_000 if ensemble.early_stopping == "auto" else bool(ensemble.early_stopping)


def first_iterations(hist: Any, count: int) -> Any:
    """A copy of fitted histogram boosting with its first trees, and no trace of how many threads grew them."""
    cut = copy.copy(hist)
    cut._predictors, cut._bin_mapper = hist._predictors[:count], copy.copy(hist._bin_mapper)
    cut._bin_mapper.n_threads, cut._loss = None, copy.copy(hist._loss)
    return cut


def replayed_iterations(hist: Any, X: Any, threads: int) -> Callable[[int], np.ndarray]:
    """Predicts `X` with ever more of the trees of histogram boosting, which may gain trees meanwhile."""
    rows, done = hist._preprocess_X(X, reset=False), 0
    sums = np.zeros((len(rows), hist.n_trees_per_iteration_), order="F") + hist._baseline_prediction

    def outputs(count: int) -> np.ndarray:
        nonlocal done
        hist._predict_iterations(rows, hist._predictors[done:count], sums, False, threads)
        done, loss = count, hist._loss
        return loss.predict_proba(sums) if hasattr(hist, "classes_") else loss.link.inverse(sums.ravel())

    return outputs


def plain_remainder(part: Any) -> list[Any] | None:
    """The columns that a ``ColumnTransformer`` leaves, which scikit-learn 1.6 keeps in a class of its own."""
    return list(part.data) if type(part).__name__ == "_RemainderColsList" else None


def array_check_to_data(part: Any) -> dict[str, Any] | None:
    """The settings of the check that histogram boosting keeps for its numbers; ``None`` for anything else."""
    is_check = type(part) is functools.partial and part.func is validation.check_array and not part.args
    return {"options": dict(part.keywords)} if is_check else None


def array_check_from_data(data: dict[str, Any]) -> Any:
    return functools.partial(validation.check_array, **data["options"])


def tree_to_data(part: Any) -> dict[str, Any] | None:
    """A decision tree as arrays and numbers; ``None`` for anything else."""
    if type(part).__name__ != "Tree" or not type(part).__module__.startswith("sklearn."):
        return None
    state, categories = part.__getstate__(), getattr(part, "_n_categories", np.zeros(0))
    return {
        "n_features": part.n_features,
        "n_classes": part.n_classes.copy(),
        "n_categories": categories.copy() if (categories > 0).any() else None,
        "max_depth": part.max_depth,
        "nodes": repack_fields(state["nodes"]),  # The gaps between fields hold whatever was in memory.
        "values": state["values"],
    }


# The rest reads model files of format 1.


def tree_from_data(data: dict[str, Any]) -> Any:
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


def bring_up_to_date(whole: Any) -> None:
    """Give scikit-learn's estimators what its newer versions expect, with the values that change nothing."""
    for part in parts(whole):
        if _is_own_estimator(part):
            kind: Any = type(part)
            expected = _defaults(kind)
            if hasattr(vars(part).get("tree_"), "_n_categories"):
                expected = expected | dict.fromkeys(_CATEGORY_ATTRIBUTES)
            vars(part).update({name: value for name, value in expected.items() if not hasattr(part, name)})


@functools.cache
def _defaults(kind: Any) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def rebuild_indexes(estimator: Any) -> None:
    """Undo `without_indexes`."""
    for part in _indexed(estimator):
        from sklearn.neighbors import BallTree, KDTree

        index = KDTree if part._fit_method == "kd_tree" else BallTree
        part._tree = index(
            part._fit_X, part.leaf_size, part.effective_metric_, **part.effective_metric_params_
        )


def check_trees(whole: Any) -> None:
    """Refuse a tree whose nodes point outside it: scikit-learn's compiled code would follow them blindly."""
    for owner in parts(whole):
        attributes: Any = getattr(owner, "__dict__", {})
        tree, width = attributes.get("tree_", ()), attributes.get("n_features_in_", 0)
        if type(tree).__name__ == "Tree":
            if not 0 < tree.node_count <= tree.capacity or tree.n_features > width:
                raise FormatError("a tree's sizes do not agree")
            inner = tree.children_left != -1
            _check_nodes(inner, tree.children_left, tree.children_right, tree.feature, tree.n_features)
        for predictor in parts(attributes.get("_predictors")):
            if type(predictor).__name__ == "TreePredictor":
                nodes, inner = predictor.nodes, predictor.nodes["is_leaf"] == 0
                _check_nodes(inner, nodes["left"], nodes["right"], nodes["feature_idx"], width)


def _check_nodes(
    inner: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: int
) -> None:
    own = np.flatnonzero(inner)
    forwards = all(((own < child[own]) & (child[own] < len(inner))).all() for child in (left, right))
    if not len(inner) or not forwards or ((feature[own] < 0) | (feature[own] >= width)).any():
        raise FormatError("a tree points outside itself")
