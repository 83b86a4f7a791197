"""The learners that have names, and the preparation that each learner needs."""

from importlib import import_module
from typing import Any

import numpy as np

from nbkit.errors import InputError, unknown

# For each name and task: the class, and the settings that differ from its own defaults.
_LEARNERS: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "xgboost": {
        "classification": ("xgboost.XGBClassifier", {"enable_categorical": True}),
        "regression": ("xgboost.XGBRegressor", {"enable_categorical": True}),
    },
    "linear": {
        "classification": ("sklearn.linear_model.LogisticRegression", {"max_iter": 1000}),
        "regression": ("sklearn.linear_model.Ridge", {}),
    },
    "forest": {
        "classification": ("sklearn.ensemble.RandomForestClassifier", {}),
        "regression": ("sklearn.ensemble.RandomForestRegressor", {}),
    },
    "mlp": {
        "classification": ("sklearn.neural_network.MLPClassifier", {"max_iter": 500}),
        "regression": ("sklearn.neural_network.MLPRegressor", {"max_iter": 500}),
    },
    "svm": {"classification": ("sklearn.svm.SVC", {}), "regression": ("sklearn.svm.SVR", {})},
    "bayes": {"classification": ("nbkit.models.bayes.NaiveBayes", {})},
    "kmeans": {"clustering": ("sklearn.cluster.KMeans", {"n_init": 10})},
}
_TASK_BY_TAG = {
    "classifier": "classification",
    "regressor": "regression",
    "clusterer": "clustering",
    "density_estimator": "clustering",
}


def learner_name(learner: Any) -> str:
    """The learner's name, or the name of an estimator's class."""
    return learner if isinstance(learner, str) else type(learner).__name__


def task_of_learner(learner: Any) -> str | None:
    """The one task that `learner` can do, or ``None``. Anything that is no learner is an error."""
    if learner is None:
        return None
    if isinstance(learner, str):
        if learner not in _LEARNERS:
            raise unknown("learner", learner, _LEARNERS)
        tasks = list(_LEARNERS[learner])
        return tasks[0] if len(tasks) == 1 else None
    if isinstance(learner, type):
        raise InputError(f"The learner is a class. Pass an instance of it: {learner.__name__}().")
    if missing := [name for name in ("get_params", "fit", "predict") if not hasattr(type(learner), name)]:
        raise InputError(
            f"The learner {learner_name(learner)} has no {missing[0]} method. Pass a scikit-learn estimator "
            f"that can predict new rows, or one of {', '.join(_LEARNERS)}."
        )
    tags = learner.__sklearn_tags__() if hasattr(learner, "__sklearn_tags__") else None
    if getattr(tags, "estimator_type", "") == "outlier_detector":
        raise InputError(
            f"{learner_name(learner)} finds outliers, which is none of nbkit's tasks. "
            "Pass a classifier, a regressor or a clusterer."
        )
    return _TASK_BY_TAG.get(getattr(tags, "estimator_type", ""))


def named_estimator(name: str, task: str) -> Any:
    """A new estimator of the learner called `name`."""
    task_of_learner(name)
    if task not in _LEARNERS[name]:
        fix = "It needs a target: name the column to predict." if task == "clustering" else "Choose another."
        raise InputError(f"The learner {name} does {' and '.join(_LEARNERS[name])}, not {task}. {fix}")
    path, settings = _LEARNERS[name][task]
    module, _, class_name = path.rpartition(".")
    return getattr(import_module(module), class_name)(**settings)


def completed(name: str, estimator: Any, task: str, y: np.ndarray) -> Any:
    """Wrap a named learner in what it lacks: probabilities for an SVM, a standardized target for regression."""
    if name in ("svm", "mlp") and task == "regression":
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.preprocessing import StandardScaler

        return TransformedTargetRegressor(estimator, transformer=StandardScaler(), check_inverse=False)
    if name == "svm":
        from sklearn.calibration import CalibratedClassifierCV

        rarest = int(np.unique(y, return_counts=True)[1].min())
        every_row = np.arange(len(y))
        folds = min(5, rarest) if rarest > 1 else [(every_row, every_row)]
        return CalibratedClassifierCV(estimator, cv=folds, ensemble=False)
    return estimator


def tidy(name: str, estimator: Any) -> None:
    """Take from a fitted, named learner what it holds for each training row, and its threads."""
    if name == "forest":
        estimator._sample_weight = None
        estimator.n_jobs = None  # Threads would add up the trees' votes in any order.
    elif name == "kmeans":
        del estimator.labels_


def is_xgboost(estimator: Any) -> bool:
    """Whether `estimator` is one of XGBoost's scikit-learn wrappers, without importing XGBoost."""
    return hasattr(type(estimator), "get_xgb_params")


def parts_of(estimator: Any) -> list[Any]:
    """The estimator, and the values of its settings at every depth."""
    return [estimator] if is_xgboost(estimator) else [estimator, *estimator.get_params(deep=True).values()]


def seed_unseeded(estimator: Any, seed: int) -> None:
    """Give `seed` to every part whose ``random_state`` is ``None``, so that each fit repeats."""
    for part in parts_of(estimator):
        draws = hasattr(part, "get_params") or getattr(part, "shuffle", hasattr(part, "split"))
        if draws and getattr(part, "random_state", seed) is None:
            part.random_state = seed


def prepares_itself(estimator: Any) -> bool:
    """Whether the estimator is a pipeline, or wraps something that picks raw columns."""
    from sklearn.pipeline import Pipeline

    names = {type(part).__name__ for part in parts_of(estimator)}
    return isinstance(estimator, Pipeline) or bool(names & {"ColumnTransformer", "Preparer"})


def preparation_for(name: str, estimator: Any) -> dict[str, Any]:
    """The `Preparer` settings that suit a learner."""
    if is_xgboost(estimator):
        if estimator.booster == "gblinear":
            return {"scale": True, "encode": "onehot"}
        native = estimator.tree_method != "exact"
        native = native and (estimator.enable_categorical or is_plain_xgboost(estimator))
        return {"impute": None, "scale": False, "encode": "native" if native else "onehot"}
    if name == "bayes":
        return {"impute": None, "scale": False, "discretize": "mdlp", "encode": "native"}
    tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
    counts_only = tags is not None and tags.input_tags.positive_only
    return {"scale": name != "forest" and not counts_only, "encode": "onehot"}


def is_plain_xgboost(estimator: Any) -> bool:
    """Whether nbkit can step `estimator` through XGBoost's native API and get the very same trees."""
    return (
        type(estimator).__name__ in ("XGBClassifier", "XGBRegressor")
        and type(estimator).__module__.startswith("xgboost.")
        and not estimator.callbacks
    )
