"""What is to be learned: the task, the target, and the user's labels behind the class codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import InputError, counted, listing, warn
from nbkit.plain import plain_label

# Sets of the values of `Problem.kind`.
BINARY, CLASSES, NUMBERS, CLUSTERS = ("binary",), ("binary", "multiclass"), ("regression",), ("clustering",)
TASKS = ("classification", "regression", "clustering")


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
        positions, found = factorize_labels(values)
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


def factorize_labels(values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct labels, and those labels as plain data."""
    positions, found = pd.factorize(values)
    return positions, [plain_label(label) for label in found]


def holds_numbers(values: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(values.cat.categories if values.dtype == "category" else values)
    return kind in {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}


def _numbers(values: pd.Series) -> np.ndarray:
    if not holds_numbers(values):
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
