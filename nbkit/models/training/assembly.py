"""Makes a `Model` of a fitted learner, by adding what it keeps of its training rows."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import dtype_name
from nbkit.data.columns.distributions import Distributions
from nbkit.data.frames import column_names
from nbkit.learners.fitted import Fitted, FittedConstant
from nbkit.learners.predictions import Predictions, Rows
from nbkit.models.clusters import Clusters
from nbkit.models.drift import OutputSummary
from nbkit.models.ensemble import Blend
from nbkit.models.importance import training_importance
from nbkit.models.inputs import feature_columns
from nbkit.models.model import Model


def assembled(
    fitted: Fitted, training: Rows, baseline: Any = None, outputs: np.ndarray | None = None, **fields: Any
) -> Model:
    """`fields` are the model's other attributes. Without a `baseline`, it is that of the `training` rows.

    Pass those rows' `outputs` if you have them.
    """
    assert training.raw is not None
    if isinstance(fitted, Blend):
        preparer, X = next(filter(None, fitted.preparers), None), training.raw[fitted.features]
    else:
        preparer, X = training.preparer, training.raw
        X = X if preparer is None else feature_columns(X, preparer.columns_used_)
    X = preparer.with_numbers(X) if preparer and all(getattr(fitted, "preparers", ())) else X
    model = Model(
        fitted=fitted,
        preparer=training.preparer,
        schema=_schema(X),
        distributions=Distributions.from_frame(X, texts=preparer.text_columns_ if preparer else ()),
        baseline=baseline,
        **fields,
    )
    if model.task == "clustering":
        clusters = Predictions(fitted, training).predicted
        model.clusters = Clusters.of(
            X, clusters, len(model.labels), training.weights, model.distributions.incomplete
        )
    elif baseline is None:
        model.baseline = FittedConstant.of(fitted.problem, training.truth, training.weights).answer
    # A copy, since a cycle would keep a large model in memory long after its use.
    model.known_importance = training_importance(fitted, replace(model).outputs, training, X)
    model.output_summary = (
        OutputSummary.of(outputs) if outputs is not None else OutputSummary.of_training(model.outputs, X)
    )
    return model


def _schema(X: pd.DataFrame) -> dict[Any, str]:
    spelt = cache(dtype_name)  # NumPy takes microseconds to spell a dtype.
    dtypes = (spelt(each) if isinstance(each, np.dtype) else dtype_name(each) for each in X.dtypes.tolist())
    return dict(zip(column_names(X), dtypes, strict=True))
