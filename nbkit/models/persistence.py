"""The model file: a ZIP archive of ``model.json`` and the learner. The manual describes the format."""

import copy
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from nbkit.data.distributions import Distributions
from nbkit.data.frames import name_from_json, name_to_json
from nbkit.errors import FormatError, InputError
from nbkit.files import PathLike, check_format_version, existing_file
from nbkit.fingerprints import library_versions
from nbkit.models.archives import read_archive, write_archive
from nbkit.models.bayes import NaiveBayes
from nbkit.models.clusters import Clusters
from nbkit.models.estimator_files import UntrustedError, estimator_from, estimator_member, without_indexes
from nbkit.models.estimator_parts import row_holder
from nbkit.models.fitted import Fitted, FittedConstant, FittedEstimator
from nbkit.models.importance import Importance
from nbkit.models.model import Model
from nbkit.models.monitoring import History
from nbkit.models.problem import Problem
from nbkit.preparation.preparer import Preparer

FORMAT = 1
_PLAIN_FIELDS = ("versions", "params", "seed", "rows", "baseline", "metrics", "scores")


def save_model(model: Model, path: PathLike, *, include_rows: bool = False) -> Path:
    """See `Model.save`."""
    manifest, objects = stored_form(model)
    holder = row_holder(objects, model.rows["train"])
    if holder and not include_rows:
        raise InputError(
            f"This model's {holder} keeps training rows, which anyone with the file could read. "
            "To save it with them, pass include_rows=True."
        )
    members = {"model.json": json.dumps(manifest | {"holds_rows": bool(holder)}, indent=1).encode()}
    for stem, part in objects.items():
        members |= {f"{stem}.ubj": part} if isinstance(part, bytes) else estimator_member(stem, part)
    write_archive(path, members)
    return Path(path).expanduser()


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
    members = read_archive(existing_file(path), "model")
    manifest = _manifest(members, path)
    try:
        return _model(manifest, members, trusted is True)
    except UntrustedError as error:
        raise UntrustedError(
            f"Opening {path} would run code from it: {error}. If you trust whoever made it, pass trusted=True."
        ) from None
    except Exception as error:  # Libraries fail in many ways on content that they do not expect.
        raise FormatError(
            f"{path} could not be loaded: {str(error).partition('Stack trace')[0].strip()} "
            f"({type(error).__name__}). {_likely_cause(manifest, error)}"
        ) from error


def _manifest(members: dict[str, bytes], path: PathLike) -> dict[str, Any]:
    try:
        manifest = json.loads(members["model.json"])
    except (KeyError, ValueError):
        manifest = None
    if not isinstance(manifest, dict):
        raise FormatError(f"{path} is not an nbkit model: it has no readable model.json.")
    check_format_version(manifest.get("format"), FORMAT, str(path))
    return manifest


def _likely_cause(manifest: dict[str, Any], error: Exception) -> str:
    if isinstance(error, ImportError):
        return "Install that module, or make it importable."
    then = manifest["versions"] if isinstance(manifest.get("versions"), dict) else {}
    changed = [
        f"{name} {then[name]}" for name, now in library_versions().items() if then.get(name, now) != now
    ]
    return f"It is damaged, or needs what trained it: {', '.join(changed)}." if changed else "It is damaged."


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
        "preparation": model.preparer and _preparer_state(model.preparer, objects, "imputer"),
        "learner": {"name": model.learner, **_learner_state(model.fitted, objects)},
        "distributions": model.distributions.to_state(),
        "history": asdict(model.history),
        "importance": model.known_importance and asdict(model.known_importance),
        "clusters": model.clusters and asdict(model.clusters),
    }
    return manifest, objects


def _model(manifest: dict[str, Any], members: dict[str, bytes], trusted: bool) -> Model:
    target = name_from_json(manifest["target"])
    problem = Problem(manifest["task"], target, tuple(manifest["labels"]), tuple(manifest["rest"]))
    return Model(
        **{name: manifest[name] for name in _PLAIN_FIELDS},
        fitted=_fitted(manifest["learner"], problem, members, trusted),
        preparer=manifest["preparation"] and _preparer(manifest["preparation"], members, "imputer", trusted),
        schema={name_from_json(name): dtype for name, dtype in manifest["schema"]},
        learner=manifest["learner"]["name"],
        distributions=Distributions.from_state(manifest["distributions"]),
        history=History(**manifest["history"]),
        known_importance=manifest["importance"] and Importance(**manifest["importance"]),
        clusters=manifest["clusters"] and Clusters(**manifest["clusters"]),
    )


def _preparer_state(preparer: Preparer, objects: dict[str, Any], stem: str) -> dict[str, Any]:
    if preparer.imputer_ is not None:
        objects[stem] = without_indexes(preparer.imputer_)
    return preparer.to_state()


def _preparer(state: dict[str, Any], members: dict[str, bytes], stem: str, trusted: bool) -> Preparer:
    has_imputer = any(name.startswith(f"{stem}.") for name in members)
    return Preparer.from_state(state, estimator_from(members, stem, trusted) if has_imputer else None)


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
    preparers = {}
    for position, (name, step) in enumerate(getattr(estimator, "steps", ())):
        if type(step) is Preparer:  # Stored as data, so that the file outlives changes to nbkit's classes.
            preparers[str(position)] = _preparer_state(step, objects, f"imputer-{position}")
            estimator = copy.copy(estimator)
            estimator.steps = [
                *estimator.steps[:position],
                (name, "passthrough"),
                *estimator.steps[position + 1 :],
            ]
    objects["learner"] = without_indexes(estimator)
    return {"kind": "estimator", **state, "preparers": preparers}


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


def _fitted(state: dict[str, Any], problem: Problem, members: dict[str, bytes], trusted: bool) -> Fitted:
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
        for position, prepared in state["preparers"].items():
            step = _preparer(prepared, members, f"imputer-{position}", trusted)
            estimator.steps[int(position)] = (estimator.steps[int(position)][0], step)
    codes = np.array(state["codes"], dtype=np.intp)
    return FittedEstimator(
        problem, estimator, codes, state["speaks_labels"], state["decides"], state["nameless"]
    )
