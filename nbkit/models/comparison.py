"""Several models, scored on the same rows."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.annotations import PerRow, Table
from nbkit.data.columns.targets import without_unlabelled
from nbkit.data.frames import as_pandas, group_labels, is_lazy, require_frame
from nbkit.display import Displayable
from nbkit.errors import InputError
from nbkit.metrics.registry import MetricLike, resolve_metrics
from nbkit.models.evaluation.differences import differences, verdicts
from nbkit.models.inputs import weights_of
from nbkit.models.model import Model


class Comparison(Displayable, pd.DataFrame):
    """What `compare` returns: a frame of scores, which also says whether they differ by more than noise.

    Attributes
    ----------
    differences : DataFrame
        For each metric and each model but the `best`: the ``difference`` of its score from the best one's, that
        difference's interval from ``low`` to ``high``, and whether it is ``significant``.
    notes : list of str
        The same in words, for one metric.
    """

    _view = "models.comparison"
    _metadata = ["differences", "notes"]  # noqa: RUF012
    differences: pd.DataFrame
    notes: list[str]

    def to_state(self) -> dict[str, Any]:
        """What it holds beside the scores, as plain values."""
        return {"notes": self.notes, "differences": self.differences.reset_index().to_dict("list")}

    @classmethod
    def from_state(cls, scores: pd.DataFrame, state: dict[str, Any]) -> Self:
        """Undo `to_state`."""
        table = cls(scores)
        table.notes = state["notes"]
        table.differences = pd.DataFrame(state["differences"]).set_index(["metric", "model"])
        return table

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.notes])


def compare(
    models: Mapping[Any, Model] | Iterable[Model],
    data: Table,
    metrics: MetricLike = (),
    *,
    sample_weight: PerRow = None,
    time: Hashable = None,
    groups: PerRow = None,
) -> Comparison:
    """Score models of one target on the same rows: a row for each model, and a column for each metric.

    The frame's ``differences`` and ``notes`` say whether the best model's lead is more than noise.

    Parameters
    ----------
    models : dict or list of Model
        A dict's keys name the rows; otherwise the learners do.
    data : DataFrame, or a dask frame
        Raw rows with the target.
    metrics : name, scorer or a list of those, default ()
        Scores to add to the task's usual ones and those that any model was trained with. The last one given
        is that of the ``notes``.
    sample_weight : column name or array, default None
        A weight for each row. ``None`` weighs all alike.
    time, groups : column name or False, default None
        What ties rows together, as in `Model.evaluate`.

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
        if pd.api.types.is_list_like(groups) and not pd.api.types.is_hashable(groups):
            groups = np.asarray(group_labels(data, groups))[data[first.target].notna()]
        data = without_unlabelled(data, first.target)
    trained_on = resolve_metrics([name for model in named.values() for name in model.metrics], first.problem)
    evaluations = {}
    for name, model in named.items():
        can_score = model.fitted.has_probabilities
        shared = [each for each in trained_on if can_score or not each.needs_probabilities(model.problem)]
        asked = resolve_metrics(metrics, model.problem)
        wanted = [each for each in shared if each.name not in {m.name for m in asked}] + asked
        evaluations[name] = model.evaluate(data, wanted, sample_weight=weights, time=time, groups=groups)
    index = pd.Index(list(named), name="model", tupleize_cols=False)
    table = Comparison([each.scores for each in evaluations.values()], index)
    table.differences = differences(evaluations)
    table.notes = verdicts(table.differences, asked[-1].name if asked else None, evaluations)
    return table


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
