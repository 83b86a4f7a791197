"""The training and validation rows of a table in memory."""

from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.frames import is_lazy, require_frame
from nbkit.data.splitting.split import split
from nbkit.errors import InputError
from nbkit.learners.problem import Problem
from nbkit.models.inputs import Labelled, labelled, names_a_column, require_share, validation_rows, weights_of
from nbkit.models.training.options import TrainingSet, TrainOptions
from nbkit.models.training.recipe import Recipe


def training_set(data: pd.DataFrame, draft: Recipe, options: TrainOptions) -> TrainingSet:
    """Settle the task, hold rows out if need be, and prepare both parts."""
    recipe, monitor, rows = options.settle(draft, require_frame(data))
    weight, weights = options.weight, weights_of(data, options.target, options.weight)
    rows = Labelled(rows.X.drop(columns=[weight]) if names_a_column(weight) else rows.X, rows.y, weights)
    options.warn_of_default(validation := options.validation_for(recipe))
    training, held = with_validation(rows, validation, recipe.problem, weight, recipe.seed)
    segments = {"train": recipe.training_rows(training.X, training.y, training.weights, quiet=False)}
    if held is not None:
        own_table = isinstance(validation, pd.DataFrame)
        segments["validation"] = validation_rows(segments["train"], held, quiet=not own_table)
    return TrainingSet(recipe, monitor, segments)


def with_validation(
    rows: Labelled, validation: Any, problem: Problem, sample_weight: Any, seed: int
) -> tuple[Labelled, Labelled | None]:
    """The training rows and the validation rows, for a `validation` that is a frame, a share or ``None``."""
    if validation is None:
        return rows, None
    if isinstance(validation, pd.DataFrame) or is_lazy(validation):
        weighted = names_a_column(sample_weight) and sample_weight in validation.columns
        return rows, labelled(validation, problem, sample_weight if weighted else None)
    require_share(validation)
    table, classifying = pd.DataFrame({"y": rows.y}), problem.task == "classification"
    if len(table) * (1 - float(validation)) < max(len(problem.labels), 1):
        raise InputError(
            f"validation={validation} leaves too few of the {len(table):,} rows to train on. Lower it."
        )
    if classifying:  # As categories, so that any number of classes is stratified.
        table["y"] = pd.Categorical.from_codes(rows.y, pd.Index(problem.labels, dtype=object))
    parts = split(table, "y" if classifying else None, test_size=float(validation), seed=seed)
    return rows.take(np.sort(parts[0].index)), rows.take(np.sort(parts[1].index))
