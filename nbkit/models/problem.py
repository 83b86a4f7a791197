"""What is to be learned: the task, the target, and the user's labels behind the class codes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.distributions import plain
from nbkit.data.frames import require_column, require_frame
from nbkit.data.targets import infer_task, labelled_rows
from nbkit.errors import InputError, counted, listing, suggestion, unknown, warn
from nbkit.models.learners import learner_name, task_of_learner
from nbkit.models.metrics import task_of_metric
from nbkit.models.xgboost_params import task_of_objective

TASKS = ("classification", "regression", "clustering")
MAX_CLASSES = 1000
_MAX_IMPLIED_CLASSES = 100


@dataclass(frozen=True)
class Problem:
    """A task and its target. Class code ``i`` stands for ``labels[i]``.

    With two classes, ``positive`` is ``labels[1]``. When one class goes against the others, `rest` lists
    those, and ``labels[0]`` stands for them all.
    """

    task: str
    target: Any = None
    labels: tuple[Any, ...] = ()
    rest: tuple[Any, ...] = ()

    @property
    def kind(self) -> str:
        """``"binary"``, ``"multiclass"``, ``"regression"`` or ``"clustering"``."""
        if self.task != "classification":
            return self.task
        return "binary" if len(self.labels) == 2 else "multiclass"

    @property
    def positive(self) -> Any:
        """The class that precision, recall and F1 are about; ``None`` unless there are two classes."""
        return self.labels[1] if self.kind == "binary" else None

    @property
    def description(self) -> str:
        """The task in words."""
        if self.task == "clustering":
            return "clustering"
        if self.task == "regression":
            return f"regression of {self.target!r}"
        detail = f"positive: {self.positive!r}" if self.kind == "binary" else f"{len(self.labels)} classes"
        return f"{self.kind} classification of {self.target!r} ({detail})"

    def encode(self, values: pd.Series) -> np.ndarray:
        """Turn a target column without gaps into class codes or floats. A label never seen is an error."""
        if self.task == "regression":
            return _numbers(values)
        positions, found = _factorize(values)
        code_of = dict.fromkeys(self.rest, 0) | {label: code for code, label in enumerate(self.labels)}
        strangers = [label for label in found if label not in code_of]
        if strangers and self.rest and self.positive in found:
            warn(f"Labels that training never saw count as {self.labels[0]!r}: {listing(strangers)}.")
            code_of |= dict.fromkeys(strangers, 0)
        elif strangers:
            known = [*self.rest, self.positive] if self.rest else self.labels
            rows = np.array([label not in code_of for label in found])[positions].sum()
            raise InputError(
                f"The target {self.target!r} has labels that training never saw: {listing(strangers)} "
                f"({counted(int(rows), 'row')}). The model knows {listing(known)}. "
                "Respell those labels, or leave their rows out."
            )
        return np.array([code_of[label] for label in found], dtype=np.intp)[positions]

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Turn class codes into the user's labels. Values and cluster numbers stay as they are."""
        if self.task != "classification":
            return codes
        return pd.Index(self.labels, tupleize_cols=False).to_numpy()[codes]

    def estimator_labels(self) -> np.ndarray:
        """The labels as scikit-learn is given them: the user's own where it accepts those, else the codes."""
        types = {type(label) for label in self.labels}
        whole = types <= {int, float} and all(float(label).is_integer() for label in self.labels)
        codes = np.arange(len(self.labels))
        return self.decode(codes) if whole or types in ({str}, {bool}) else codes


def define_problem(
    data: pd.DataFrame,
    target: Any,
    *,
    task: str | None = None,
    positive: Any = None,
    learner: Any = None,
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
        return Problem("clustering"), data, np.zeros(len(data))
    if settled == "clustering":
        raise InputError(f"{cause} is for clustering, which has no target. Leave out target={target!r}.")
    require_column(data, target, "target")
    if data.shape[1] == 1:
        raise InputError(f"The table has no column besides the target {target!r}, so nothing to learn from.")
    target = target.item() if isinstance(target, np.generic) else target
    data = labelled_rows(data, target)
    values = data[target]
    if (settled or infer_task(values)) == "regression":
        if settled and not _is_numeric(values):
            raise InputError(
                f"{cause} is for regression, but the target {target!r} holds labels, "
                f"such as {listing(values.unique()[:3])}, and not numbers."
            )
        problem = Problem("regression", target)
    else:
        problem = _classification(values, target, positive, None if task else cause)
    return problem, data.drop(columns=[target]), problem.encode(values)


def _settled_task(
    task: str | None, positive: Any, learner: Any, metric: Any, params: Any
) -> tuple[str | None, str]:
    """The task that the arguments ask for, if any, and the argument that asks."""
    if task is not None and task not in TASKS:
        raise unknown("task", task, TASKS)
    objective = params.get("objective") if learner == "xgboost" and isinstance(params, Mapping) else None
    claims = [
        (task, f"task={task!r}"),
        (None if positive is None else "classification", f"positive={positive!r}"),
        (task_of_learner(learner), f"The learner {learner_name(learner)}"),
        (task_of_objective(objective), f"objective={objective!r}"),
        task_of_metric(metric),
    ]
    made = [(claimed, cause) for claimed, cause in claims if claimed]
    for claimed, cause in made[1:]:
        if claimed != made[0][0]:
            first = made[0][1].replace("The ", "the ", 1)
            raise InputError(f"{cause} is for {claimed}, but {first} means {made[0][0]}. Change one of them.")
    return made[0] if made else (None, "")


def _classification(values: pd.Series, target: Any, positive: Any, implied_by: str | None) -> Problem:
    found = _factorize(values)[1]
    mixed = len({isinstance(label, str) for label in found}) > 1
    labels = sorted(found, key=str) if mixed else sorted(found)
    if positive is not None:
        return _against_rest(target, labels, plain(positive))
    if implied_by and _is_numeric(values):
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


def _factorize(values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    positions, found = pd.factorize(values)
    return positions, [plain(label) for label in found]


def _is_numeric(values: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(values.cat.categories if values.dtype == "category" else values)
    return kind in {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}


def _numbers(values: pd.Series) -> np.ndarray:
    if not _is_numeric(values):
        raise InputError(
            f"Regression needs numbers, but the target {values.name!r} holds values such as "
            f"{listing(values.unique()[:3])}."
        )
    numbers = values.to_numpy(dtype=float)
    if infinite := int(np.isinf(numbers).sum()):
        raise InputError(
            f"The target {values.name!r} is infinite in {counted(infinite, 'row')}. Leave those rows out."
        )
    return numbers
