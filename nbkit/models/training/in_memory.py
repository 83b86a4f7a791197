"""The training and validation rows of a table in memory."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nbkit.data.frames import is_lazy, require_frame
from nbkit.data.splitting.holdout import KINDS, settle_holdout
from nbkit.data.splitting.sizes import count_test_rows
from nbkit.data.splitting.split import split_positions
from nbkit.errors import InputError
from nbkit.models.inputs import Labelled, labelled, names_a_column, require_share, validation_rows, weights_of
from nbkit.models.training.options import TrainingSet, TrainOptions
from nbkit.models.training.recipe import Recipe, keys_of
from nbkit.models.training_span import TrainingSpan


def training_set(data: pd.DataFrame, draft: Recipe, options: TrainOptions) -> TrainingSet:
    """Settle the task, hold rows out if need be, and prepare both parts."""
    recipe, monitor, rows = options.settle(draft, require_frame(data))
    target, weight = options.target, options.weight
    rows = Labelled(rows.X, rows.y, weights_of(data, target, weight))
    options.warn_of_default(validation := options.validation_for(recipe))
    own_table = isinstance(validation, pd.DataFrame) or is_lazy(validation)
    share = None if validation is None or own_table else require_share(validation)
    # With nothing to hold out, a time or groups are found only so that `evaluate` can tell what is new.
    holdout = settle_holdout(data, target, options.time, options.groups, KINDS if share else KINDS[:2])
    labelled_holdout = holdout if target is None else holdout.take(data[target].notna().to_numpy())
    if share or not holdout.is_new:
        rows = replace(rows, holdout=labelled_holdout)
    held = None
    if share:
        holdout.announce()
        rows, held = _divided(rows, share, recipe)
    elif own_table:
        weighted = names_a_column(weight) and weight in validation.columns
        held = labelled(validation, recipe.problem, weight if weighted else None)
    span = TrainingSpan.of(holdout.structure, rows.X, options.validation_line(validation, holdout.structure))
    groups = holdout.structure.groups if share or not holdout.is_new else None
    X = rows.X.drop(columns=[name for name in (weight, groups) if names_a_column(name) and name in rows.X])
    segments = {"train": recipe.training_rows(X, rows.y, rows.weights, keys_of(rows.holdout), quiet=False)}
    if held is not None:
        segments["validation"] = validation_rows(segments["train"], held, quiet=not own_table)
    return TrainingSet(recipe, monitor, segments, span, holdout=rows.holdout)


def _divided(rows: Labelled, share: float, recipe: Recipe) -> tuple[Labelled, Labelled]:
    problem, count, labels = recipe.problem, len(rows.y), None
    if count * (1 - share) < max(len(problem.labels), 1):
        raise InputError(f"validation={share} leaves too few of the {count:,} rows to train on. Lower it.")
    if problem.task == "classification":
        labels = pd.Series(pd.Categorical.from_codes(rows.y, pd.Index(problem.labels, dtype=object)))
    kept, held = split_positions(count, labels, rows.holdout, count_test_rows(share, count), recipe.seed)
    return rows.take(np.sort(kept)), rows.take(np.sort(held))
