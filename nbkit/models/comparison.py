"""Several models, scored on the same rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from nbkit.annotations import PerRow, Table
from nbkit.data.columns.targets import without_unlabelled
from nbkit.data.frames import as_pandas, is_lazy, require_frame
from nbkit.errors import InputError
from nbkit.metrics.registry import MetricLike, resolve_metrics
from nbkit.models.inputs import weights_of
from nbkit.models.model import Model


def compare(
    models: Mapping[Any, Model] | Iterable[Model],
    data: Table,
    metrics: MetricLike = (),
    *,
    sample_weight: PerRow = None,
) -> pd.DataFrame:
    """Score models of one target on the same rows: a row for each model, and a column for each metric.

    Parameters
    ----------
    models : dict or list of Model
        A dict's keys name the rows; otherwise the learners do.
    data : DataFrame, or a dask frame
        Raw rows with the target.
    metrics : name, scorer or a list of those, default ()
        Scores to add to the task's usual ones and those that any model was trained with.
    sample_weight : column name or array, default None
        A weight for each row. ``None`` weighs all alike.

    Examples
    --------
    >>> import nbkit as nk
    >>> rows, test = nk.split(nk.example("iris"), "target")
    >>> models = [nk.train(rows, "target", learner=name) for name in ("linear", "bayes")]
    >>> nk.compare(models, test).index.tolist()
    ['linear', 'bayes']
    """
    named = _named(models)
    (first_name, first), *others = named.items()
    for name, model in others:
        if any(
            getattr(model.problem, part) != getattr(first.problem, part)
            for part in ("task", "target", "positive")
        ):
            raise InputError(
                f"These models answer different questions: {first_name!r} is {first.problem.description}, "
                f"and {name!r} is {model.problem.description}. Compare models of one task and target."
            )
    weights = sample_weight
    data = as_pandas(data)
    has_target = not is_lazy(data) and first.target is not None and first.target in require_frame(data)
    if has_target and data[first.target].notna().any():
        weights = weights_of(data, first.target, sample_weight)
        data = without_unlabelled(data, first.target)
    trained_on = resolve_metrics([name for model in named.values() for name in model.metrics], first.problem)
    table = {}
    for name, model in named.items():
        can_score = model.fitted.has_probabilities
        shared = [each for each in trained_on if can_score or not each.needs_probabilities(model.problem)]
        asked = resolve_metrics(metrics, model.problem)
        wanted = [each for each in shared if each.name not in {m.name for m in asked}] + asked
        table[name] = model.evaluate(data, wanted, sample_weight=weights).scores
    return pd.DataFrame(list(table.values()), pd.Index(list(table), name="model", tupleize_cols=False))


def _named(models: Any) -> dict[Any, Model]:
    listed = models.values() if isinstance(models, Mapping) else models
    given = list(listed) if isinstance(listed, Iterable) else []
    if not given or not all(isinstance(model, Model) for model in given):
        raise InputError(
            "compare takes a list or a dict of models from nk.train, nk.search or nk.load_model."
        )
    if isinstance(models, Mapping):
        return dict(models)
    totals, seen = Counter(model.learner for model in given), Counter[str]()
    named = {}
    for model in given:
        seen[model.learner] += 1
        number = f" {seen[model.learner]}" if totals[model.learner] > 1 else ""
        named[model.learner + number] = model
    return named
