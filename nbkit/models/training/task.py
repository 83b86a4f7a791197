"""Settles the task from the arguments and the target's values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.targets import labelled_rows
from nbkit.data.frames import require_column, require_frame
from nbkit.data.splitting.structure import whole_table_task, without_record
from nbkit.errors import InputError, listing, suggestion, unknown
from nbkit.learners.problem import TASKS, Problem, factorize_labels, holds_numbers, numbers_in_text
from nbkit.learners.registry import DEFAULT_LEARNER, learner_for
from nbkit.metrics.registry import task_of_metric
from nbkit.plain import plain_label

MAX_CLASSES = 1000
_MAX_IMPLIED_CLASSES = 100


def define_problem(
    data: pd.DataFrame,
    target: Any,
    *,
    task: str | None = None,
    positive: Any = None,
    learner: Any = DEFAULT_LEARNER,
    metric: Any = None,
    params: Any = None,
) -> tuple[Problem, pd.DataFrame, np.ndarray]:
    """Settle the task, and return it with the raw feature columns and the target as codes or floats.

    Rows with no target are left out, with a warning. For clustering the target is all zeros.

    >>> problem, X, y = define_problem(pd.DataFrame({"x": [1, 2, 3], "y": ["b", "a", "b"]}), "y")
    >>> problem.labels, list(X), y.tolist()
    (('a', 'b'), ['x'], [1, 0, 1])
    """
    require_frame(data)
    settled, cause = _settled_task(task, positive, learner, metric, params)
    if target is None:
        if settled not in (None, "clustering"):
            raise InputError(f"{cause} is for {settled}, which needs a target: name the column to predict.")
        return Problem("clustering"), without_record(data), np.zeros(len(data))
    if settled == "clustering":
        raise InputError(f"{cause} is for clustering, which has no target. Leave out target={target!r}.")
    require_column(data, target, "target")
    if data.shape[1] == 1:
        raise InputError(f"The table has no column besides the target {target!r}, so nothing to learn from.")
    target = target.item() if isinstance(target, np.generic) else target
    data = labelled_rows(data, target)
    values = data[target]
    if (settled or whole_table_task(data, target)) == "regression":
        if settled and not holds_numbers(values) and numbers_in_text(values) is None:
            raise InputError(
                f"{cause} is for regression, but the target {target!r} holds labels, "
                f"such as {listing(values.unique()[:3])}, and not numbers."
            )
        problem = Problem("regression", target)
    else:
        problem = _classification(values, target, positive, None if task else cause)
    return problem, without_record(data).drop(columns=[target]), problem.encode(values)


def _settled_task(
    task: str | None, positive: Any, learner: Any, metric: Any, params: Any
) -> tuple[str | None, str]:
    """The task that the arguments ask for, if any, and the argument that asks."""
    if task is not None and task not in TASKS:
        raise unknown("task", task, TASKS)
    adapter = learner_for(learner)
    claims = [
        (task, f"task={task!r}"),
        (None if positive is None else "classification", f"positive={positive!r}"),
        (adapter.only_task, f"The learner {adapter.name}"),
        adapter.task_asked(params if isinstance(params, Mapping) else {}),
        task_of_metric(metric),
    ]
    made = [(claimed, cause) for claimed, cause in claims if claimed]
    for claimed, cause in made[1:]:
        if claimed != made[0][0]:
            first = made[0][1].replace("The ", "the ", 1)
            raise InputError(f"{cause} is for {claimed}, but {first} means {made[0][0]}. Change one of them.")
    return made[0] if made else (None, "")


def _classification(values: pd.Series, target: Any, positive: Any, implied_by: str | None) -> Problem:
    found = factorize_labels(values)[1]
    mixed = len({isinstance(label, str) for label in found}) > 1
    labels = sorted(found, key=str) if mixed else sorted(found)
    if len(labels) == 1:
        raise InputError(
            f"The target {target!r} is constant: every row has {listing(labels)}, however it is spelt."
        )
    if len(labels) == 2 and getattr(values.dtype, "ordered", False):
        labels = factorize_labels(values.drop_duplicates().sort_values())[1]
    if positive is not None:
        return _against_rest(target, labels, plain_label(positive))
    if implied_by and holds_numbers(values):
        whole = all(float(label).is_integer() for label in labels)
        if len(labels) > (_MAX_IMPLIED_CLASSES if whole else 10):
            raise InputError(
                f"{implied_by} is for classification, but the target {target!r} holds {len(labels):,} "
                "different numbers, which suits regression. If they are classes, pass task='classification'."
            )
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"The target {target!r} has {len(labels):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that it is the right column, or merge its rare classes."
        )
    return Problem("classification", target, tuple(labels))


def _against_rest(target: Any, labels: list[Any], positive: Any) -> Problem:
    if positive not in labels:
        raise InputError(
            f"positive={positive!r} is not a value of {target!r}. {suggestion(positive, labels)}"
        )
    positive = labels[labels.index(positive)]
    rest = tuple(label for label in labels if label != positive)
    if len(rest) == 1:
        return Problem("classification", target, (rest[0], positive))
    return Problem("classification", target, (f"not {positive}", positive), rest)
