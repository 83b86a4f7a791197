"""`train` on a dask frame: XGBoost learns from every row, and samples serve for the curves and summaries."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import clone

from nbkit.data.frames import is_lazy, require_column
from nbkit.data.lazy.passes import header, mapped
from nbkit.data.lazy.scanning import Scan, sample_of, scan, target_values, with_target
from nbkit.data.splits import split
from nbkit.errors import InputError, warn
from nbkit.models.boosting import is_quantized
from nbkit.models.external_memory import paged
from nbkit.models.inputs import labelled, require_share, require_weight_column, validation_rows
from nbkit.models.model import Model
from nbkit.models.monitoring import Monitor
from nbkit.models.predictions import Rows
from nbkit.models.recipe import Recipe
from nbkit.models.rounds import fit_by_rounds

_VALIDATION_ROWS = 200_000


def train_lazily(
    data: Any,
    target: Any,
    draft: Recipe,
    settle: Callable[[pd.DataFrame], tuple[Recipe, Monitor, Any]],
    validation: Any,
    weight: Any,
    checkpoint: Any,
) -> Model:
    """Train in two passes, and two more to hold rows out.

    `draft` is the recipe for any task. `settle` gives the real one, for a table of the target's values.
    """
    _check_arguments(data, target, draft, weight)
    own_table = isinstance(validation, pd.DataFrame) or is_lazy(validation)
    if validation is not None and not own_table:
        data, validation = split(data, target, test_size=require_share(validation), seed=draft.seed)
    found = scan(data, "Fitting the preparation", target)
    values = target_values(found.summaries[target])
    recipe, monitor, _ = settle(values.reindex(columns=header(data).columns))
    if validation is None and (share := monitor.default_validation()):
        data = mapped(data, partial(with_target, target=target))  # Those rows have had their warning.
        return train_lazily(data, target, draft, settle, share, weight, checkpoint)
    segments = {"train": _sampled_rows(recipe, found, weight)}
    totals = {"train": found.sample.total}
    if validation is not None:
        if is_lazy(validation):
            sample = sample_of(validation, _VALIDATION_ROWS)
            validation, totals["validation"] = sample.rows, sample.total
        held = labelled(validation, recipe.problem, weight if weight in validation.columns else None)
        segments["validation"] = validation_rows(segments["train"], held, quiet=not own_table)
    with paged(data, recipe.problem, segments["train"], weight, checkpoint is not None) as pages:
        model = fit_by_rounds(recipe, segments, monitor, checkpoint, pages)
    sampled = {segment: rows for segment, rows in model.rows.items() if totals.get(segment, 0) > rows}
    return replace(model, rows=model.rows | totals, sampled=sampled, baseline=pages.baseline)


def _check_arguments(data: Any, target: Any, draft: Recipe, weight: Any) -> None:
    draft.check()
    if draft.rounds is None or not is_quantized(draft.estimator):
        learner = draft.name if draft.rounds is None else "another booster, updater or tree_method"
        raise InputError(
            f"Only XGBoost's usual 'hist' trees train on a lazy table, not {learner}. Feed a learner with "
            "nk.batches(data, target, size=...), or train on a sample: data.sample(frac=0.01).compute()."
        )
    require_column(header(data), target, "target")
    require_weight_column(header(data), weight)


def _sampled_rows(recipe: Recipe, found: Scan, weight: Any) -> Rows:
    """Fit the preparation on the whole table's summaries, and prepare the sample with it."""
    problem = recipe.problem
    rows = labelled(found.sample.rows, problem, weight)
    X = rows.X if weight is None else rows.X.drop(columns=[weight])
    if recipe.preparer is None:
        return Rows(X, rows.y, X, None, rows.weights)
    preparer = clone(recipe.preparer).fit_summaries(found.features(problem.target, weight), X, rows.y)
    if preparer.notes_:
        warn(" ".join(preparer.notes_))
    return Rows(preparer.transform_quietly(X), rows.y, X, preparer, rows.weights)
