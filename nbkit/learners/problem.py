"""What is to be learned: the task, the target, and the user's labels behind the class codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT
from nbkit.data.columns.spellings import by_spelling, quantities, spelling_key
from nbkit.data.reading.quoting import discreet_listing
from nbkit.errors import InputError, counted, listing, unknown, warn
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
        found = _spelt_as(found, list(code_of))
        strangers = [label for label in found if label not in code_of]
        if strangers and self.rest and self.positive in found:
            warn(
                f"Labels that training never saw count as {self.labels[0]!r}: {discreet_listing(strangers)}."
            )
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


def label_position(label: Any, labels: list[Any]) -> int:
    """Find the argument ``label=`` among a model's classes or clusters, by its value or else by its text."""
    if not labels:
        raise InputError(f"label={label!r} picks a class, but this model predicts a number. Leave it out.")
    if not pd.api.types.is_hashable(label):
        raise InputError("label must be one class. Call again for another.")
    if label in labels:
        return labels.index(label)
    if str(label) in (texts := [str(known) for known in labels]):
        return texts.index(str(label))
    raise unknown("label", label, labels)


def factorize_labels(values: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct labels, and those labels as plain data. ``"1"`` beside 1 is 1."""
    positions, distinct = pd.factorize(values)
    found = [plain_label(label) for label in distinct]
    numbers = {spelling_key(str(label)): label for label in found if not isinstance(label, str)}
    if not 0 < len(numbers) < len(found):
        return positions, found
    found = [numbers.get(spelling_key(label), label) if isinstance(label, str) else label for label in found]
    place = {label: position for position, label in enumerate(dict.fromkeys(found))}
    return np.array([*(place[label] for label in found), -1])[positions], list(place)


def _spelt_as(found: list[Any], known: list[Any]) -> list[Any]:
    """Respell the labels that another file's reader typed in another way, where only one class can be meant."""
    if set(found) <= set(known):
        return found
    by_text = {str(label): label for label in known}
    alike = {key: by_text[texts[0]] for key, texts in by_spelling(tuple(by_text)).items() if len(texts) == 1}
    return [label if label in known else alike.get(spelling_key(str(label)), label) for label in found]


def numbers_in_text(values: pd.Series) -> np.ndarray | None:
    """The numbers of a target that holds them as text, with NaN for gap words; else ``None``."""
    if values.dtype.kind != "O" or values.dtype == "category" or holds_numbers(values):
        return None
    return quantities(pd.Index(values.astype(TEXT)))


def holds_numbers(values: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(values.cat.categories if values.dtype == "category" else values)
    return kind in {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}


def _numbers(values: pd.Series) -> np.ndarray:
    if (written := numbers_in_text(values)) is not None:
        if gaps := int(np.isnan(written).sum()):
            raise InputError(
                f"The target {values.name!r} holds numbers as text, but none in {counted(gaps, 'row')}. "
                "Leave those rows out, or make those cells gaps."
            )
        values = pd.Series(written, name=values.name)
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
