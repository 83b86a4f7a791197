"""Opens model files: ZIP archives of ``model.json`` and the learner. The manual describes the format."""

from functools import partial
from typing import Any

from nbkit.data.columns.collector import collector_paused
from nbkit.data.columns.distributions import Distributions
from nbkit.files import PathLike, existing_file
from nbkit.learners.problem import Problem
from nbkit.learners.registry import open_fitted
from nbkit.models.clusters import Clusters
from nbkit.models.decisions.adjusted import Adjusted
from nbkit.models.decisions.conformal import Widths
from nbkit.models.drift import OutputSummary
from nbkit.models.ensemble import BLEND, Blend
from nbkit.models.files.archives import read_archive
from nbkit.models.files.estimators import read_estimator
from nbkit.models.files.manifest import FLOATS, FORMAT, PLAIN_FIELDS, column_lists
from nbkit.models.files.members import Members, check_answers, opened
from nbkit.models.files.transposed import restored
from nbkit.models.history import History
from nbkit.models.importance import Importance
from nbkit.models.model import Model
from nbkit.models.training_span import TrainingSpan
from nbkit.plain import name_from_json
from nbkit.preparation.preparer import Preparer


def load_model(path: PathLike, *, trusted: bool = False) -> Model:
    """Open a file that `Model.save` wrote.

    Parameters
    ----------
    path : path
        The model's file.
    trusted : bool, default False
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


@collector_paused()
def model_from(members: Members, path: PathLike, trusted: bool) -> Model:
    """Build a model from the members of its file. Errors name `path`."""
    with opened(members, "model", FORMAT, path) as manifest:
        for part in column_lists(manifest):
            part["columns"] = restored(part["columns"], members.get(FLOATS, b""))
        model = _model(manifest, members, trusted is True)
        check_answers(model.outputs, model.distributions, manifest)
    return model


def estimator_from(members: Members, stem: str, trusted: bool) -> Any:
    """Undo `estimator_member`."""
    return read_estimator(members, stem, trusted, partial(model_from, path="A model in it", trusted=True))


def _model(manifest: dict[str, Any], members: Members, trusted: bool) -> Model:
    def part(name: str) -> Any:
        return members[name] if "." in name else estimator_from(members, name, trusted)

    target = name_from_json(manifest["target"])
    has_imputer = any(name.startswith("imputer.") for name in members)
    preparation, imputer = manifest["preparation"], part("imputer") if has_imputer else None
    problem = Problem(manifest["task"], target, tuple(manifest["labels"]), tuple(manifest["rest"]))
    schema, learner = {name_from_json(name): dtype for name, dtype in manifest["schema"]}, manifest["learner"]
    is_blend = learner["kind"] == BLEND
    fitted = (
        Blend.from_state(learner, problem, part, list(schema))
        if is_blend
        else open_fitted(learner, problem, part)
    )
    return Model(
        **{name: manifest[name] for name in PLAIN_FIELDS},
        fitted=Adjusted.from_state(learner, fitted),
        widths=Widths.from_state(manifest["intervals"], part) if "intervals" in manifest else None,
        preparer=preparation and Preparer.from_state(preparation, imputer),
        schema=schema,
        learner=learner["name"],
        distributions=Distributions.from_state(manifest["distributions"]),
        span=TrainingSpan.from_state(manifest.get("span", {})),
        output_summary=OutputSummary(**own) if (own := manifest.get("output_summary")) else None,
        estimator_params=manifest.get("estimator_params", {}),
        history=History(**manifest["history"]),
        known_importance=manifest["importance"] and Importance(**manifest["importance"]),
        clusters=manifest["clusters"] and Clusters(**manifest["clusters"]),
    )
