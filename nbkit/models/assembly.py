"""Puts a fitted learner together with what a `Model` keeps of its training."""

from nbkit.data.distributions import Distributions
from nbkit.fingerprints import library_versions
from nbkit.models.clusters import Clusters
from nbkit.models.fitted import Fitted, FittedConstant
from nbkit.models.importance import training_importance
from nbkit.models.inputs import feature_columns
from nbkit.models.metrics import Metric, is_registered
from nbkit.models.model import Model
from nbkit.models.monitoring import History
from nbkit.models.plain import plain_setting
from nbkit.models.predictions import Predictions, Rows
from nbkit.models.recipe import Recipe


def assemble(
    recipe: Recipe,
    fitted: Fitted,
    segments: dict[str, Rows],
    metrics: list[Metric],
    scores: dict[str, float],
    history: History,
) -> Model:
    """Build the model. Its summaries come from ``segments["train"]``, which may be a sample of the table."""
    rows, problem = segments["train"], recipe.problem
    assert rows.raw is not None
    features = list(rows.raw.columns) if rows.preparer is None else list(rows.preparer.columns_used_)
    X = feature_columns(rows.raw, features)
    clustering = problem.task == "clustering"
    model = Model(
        fitted=fitted,
        preparer=rows.preparer,
        schema={name: str(dtype) for name, dtype in X.dtypes.items()},
        learner=recipe.name,
        params={name: plain_setting(value) for name, value in sorted((recipe.params or {}).items())},
        seed=int(recipe.seed),
        rows={segment: len(each.truth) for segment, each in segments.items()},
        distributions=Distributions.from_frame(X),
        baseline=None if clustering else FittedConstant.of(problem, rows.truth, rows.weights).answer,
        metrics=[each.name for each in metrics if is_registered(each)],
        scores=scores,
        history=history,
        versions=library_versions(),
    )
    if clustering:
        model.clusters = Clusters.of(X, Predictions(fitted, rows).predicted, len(model.labels), rows.weights)
    model.known_importance = training_importance(model, X, rows.prepared.shape[1])
    return model
