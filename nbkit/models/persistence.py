"""The model file: a ZIP archive of ``model.json`` and the learner. The manual describes the format."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from nbkit.data.distributions import Distributions
from nbkit.data.frames import name_from_json, name_to_json
from nbkit.files import PathLike, existing_file
from nbkit.models.archives import read_archive
from nbkit.models.bayes import NaiveBayes
from nbkit.models.clusters import Clusters
from nbkit.models.estimator_files import estimator_from, without_indexes
from nbkit.models.fitted import Fitted, FittedConstant, FittedEstimator
from nbkit.models.importance import Importance
from nbkit.models.model import Model
from nbkit.models.monitoring import History
from nbkit.models.problem import Problem
from nbkit.models.saved_files import Members, answers_of, check_answers, members_of, opened
from nbkit.preparation.preparer import Preparer

FORMAT = 1
_PLAIN_FIELDS = ("versions", "params", "seed", "rows", "sampled", "baseline", "metrics", "scores")


def model_members(model: Model, include_rows: bool) -> Members:
    """The members of the model's file."""
    manifest, objects = stored_form(model)
    members, holds_rows = members_of(objects, model.rows["train"], include_rows)
    answers = answers_of(model.outputs, manifest["distributions"], members)
    manifest |= {"holds_rows": holds_rows, "answers": answers}
    return {"model.json": json.dumps(manifest, indent=1).encode(), **members}


def load_model(path: PathLike, *, trusted: bool = False) -> Model:
    """Open a file that `Model.save` wrote.

    Parameters
    ----------
    path : path
    trusted : bool
        Allow a file that holds Python code, as one with a user's own estimator class does. Without it,
        loading runs no code from the file.

    Examples
    --------
    >>> import nbkit as nk
    >>> path = nk.train(nk.example("iris"), "target").save("iris.nbkit")
    >>> nk.load_model(path).labels
    ['setosa', 'versicolor', 'virginica']
    """
    return model_from(read_archive(existing_file(path), "model"), path, trusted)


def model_from(members: Members, path: PathLike, trusted: bool) -> Model:
    """Undo `model_members`. Errors name `path`."""
    with opened(members, "model", FORMAT, path) as manifest:
        model = _model(manifest, members, trusted is True)
        check_answers(model.outputs, manifest)
    return model


def stored_form(model: Model) -> tuple[dict[str, Any], dict[str, Any]]:
    """All that makes a model: JSON data, and by name the parts that are not (a booster's bytes, estimators)."""
    objects: dict[str, Any] = {}
    problem = model.problem
    manifest = {
        "format": FORMAT,
        **{name: getattr(model, name) for name in _PLAIN_FIELDS},
        "task": problem.task,
        "target": name_to_json(problem.target),
        "labels": list(problem.labels),
        "rest": list(problem.rest),
        "schema": [[name_to_json(name), dtype] for name, dtype in model.schema.items()],
        "preparation": model.preparer and _preparer_state(model.preparer, objects),
        "learner": {"name": model.learner, **_learner_state(model.fitted, objects)},
        "distributions": model.distributions.to_state(),
        "history": asdict(model.history),
        "importance": model.known_importance and asdict(model.known_importance),
        "clusters": model.clusters and asdict(model.clusters),
    }
    return manifest, objects


def _model(manifest: dict[str, Any], members: Members, trusted: bool) -> Model:
    target = name_from_json(manifest["target"])
    problem = Problem(manifest["task"], target, tuple(manifest["labels"]), tuple(manifest["rest"]))
    return Model(
        **{name: manifest[name] for name in _PLAIN_FIELDS},
        fitted=_fitted(manifest["learner"], problem, members, trusted),
        preparer=manifest["preparation"] and _preparer(manifest["preparation"], members, trusted),
        schema={name_from_json(name): dtype for name, dtype in manifest["schema"]},
        learner=manifest["learner"]["name"],
        distributions=Distributions.from_state(manifest["distributions"]),
        history=History(**manifest["history"]),
        known_importance=manifest["importance"] and Importance(**manifest["importance"]),
        clusters=manifest["clusters"] and Clusters(**manifest["clusters"]),
    )


def _preparer_state(preparer: Preparer, objects: dict[str, Any]) -> dict[str, Any]:
    if preparer.imputer_ is not None:
        objects["imputer"] = without_indexes(preparer.imputer_)
    return preparer.to_state()


def _preparer(state: dict[str, Any], members: Members, trusted: bool) -> Preparer:
    has_imputer = any(name.startswith("imputer.") for name in members)
    return Preparer.from_state(state, estimator_from(members, "imputer", trusted) if has_imputer else None)


def _learner_state(fitted: Fitted, objects: dict[str, Any]) -> dict[str, Any]:
    if isinstance(fitted, FittedConstant):
        return {"kind": "constant", "answer": fitted.answer}
    if not isinstance(fitted, FittedEstimator):
        return _booster_state(fitted, objects)
    state = {
        "codes": fitted.codes.tolist(),
        "speaks_labels": fitted.speaks_labels,
        "decides": fitted.decides,
        "nameless": fitted.nameless,
    }
    if type(estimator := fitted.estimator) is NaiveBayes:
        return {"kind": "bayes", **state, "bayes": estimator.to_state()}
    objects["learner"] = without_indexes(estimator)
    return {"kind": "estimator", **state}


def _booster_state(fitted: Any, objects: dict[str, Any]) -> dict[str, Any]:
    objects["learner"] = bytes(fitted.booster.save_raw("ubj"))
    return {
        "kind": "booster",
        "objective": fitted.objective,
        "missing": None if math.isnan(fitted.missing) else float(fitted.missing),
        "linear": fitted.linear,
        "categories": None
        if fitted.categories is None
        else [list(pair) for pair in fitted.categories.items()],
    }


def _fitted(state: dict[str, Any], problem: Problem, members: Members, trusted: bool) -> Fitted:
    if state["kind"] == "constant":
        return FittedConstant(problem, state["answer"])
    if state["kind"] == "booster":
        from nbkit.models.boosting import FittedBooster, booster_from

        missing = np.nan if state["missing"] is None else state["missing"]
        categories = None if state["categories"] is None else dict(state["categories"])
        booster = booster_from(members["learner.ubj"])
        return FittedBooster(problem, booster, state["objective"], missing, state["linear"], categories)
    if state["kind"] == "bayes":
        estimator = NaiveBayes.from_state(state["bayes"])
    else:
        estimator = estimator_from(members, "learner", trusted)
    codes = np.array(state["codes"], dtype=np.intp)
    return FittedEstimator(
        problem, estimator, codes, state["speaks_labels"], state["decides"], state["nameless"]
    )
