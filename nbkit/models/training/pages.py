"""A lazy table's prepared rows, kept on disk in pages."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nbkit.data.lazy.hashing import number_hashes, value_hashes
from nbkit.data.lazy.passes import results
from nbkit.data.lazy.scanning import random_keys, with_target
from nbkit.data.reading.sources.locations import explained
from nbkit.errors import InputError
from nbkit.fingerprints.plain_data import plain_digest
from nbkit.learners.arrays import categories_of, feature_array
from nbkit.learners.fitted import FittedConstant
from nbkit.learners.predictions import Rows
from nbkit.learners.problem import Problem
from nbkit.models.inputs import checked_weights, feature_columns
from nbkit.models.training.recipe import spare_codes
from nbkit.preparation.supervision import RowKeys

# XGBoost pays for each page at each level of each tree, and holds several pages at once.
_PAGE_BYTES = 1 << 25

Arrays = dict[str, np.ndarray]


@dataclass
class Pages:
    """Files of features, labels and weights, and what is known of all their rows together.

    `spares` has the code of each spare category, by its column's position.
    """

    folder: Path
    spares: dict[int, int]
    files: list[Path] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)

    @property
    def baseline(self) -> Any:
        """The classes' shares, or the mean."""
        return np.average(self.answers, axis=0, weights=self.weights).tolist()

    def add(self, parts: list[Arrays], problem: Problem, fingerprinted: bool) -> None:
        page = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        weights = page.get("weight")
        if weight := float(len(page["label"]) if weights is None else weights.sum()):
            self.answers.append(FittedConstant.of(problem, page["label"], weights).answer)
            self.weights.append(weight)
        if fingerprinted:
            self.fingerprints.append(plain_digest(self._without_spares(page)))
        self.files.append(self.folder / f"{len(self.files)}.npz")
        self._write(self.files[-1], page)

    def drop_spares(self) -> None:
        """Rewrite the files with gaps in place of the spare categories."""
        for file in self.files:
            with np.load(file) as stored:
                page = dict(stored)
            self._write(file, self._without_spares(page))
        self.spares = {}

    def _without_spares(self, page: Arrays) -> Arrays:
        data = page["data"].copy() if self.spares else page["data"]
        for position, code in self.spares.items():
            data[data[:, position] == code, position] = np.nan
        return page | {"data": data}

    def _write(self, file: Path, page: Arrays) -> None:
        with explained(f"the prepared rows to {self.folder} (TMPDIR sets the place)", "write"):
            np.savez(file, **page)  # type: ignore[arg-type]


def lazy_keys(rows: Any, drawn: np.ndarray, groups: Any) -> RowKeys:
    """Keys that a row has both in the sample and in its partition: its group, or the random key that it drew."""
    return RowKeys(number_hashes(drawn)) if groups is None else RowKeys(value_hashes(rows[groups]), True)


@contextmanager
def paged(
    data: Any, problem: Problem, sample: Rows, weight: Any, groups: Any, fingerprinted: bool
) -> Iterator[Pages]:
    """Prepare every row as the `sample` was, in one pass, into a temporary folder."""
    assert sample.raw is not None
    categories = categories_of(sample.prepared) if sample.preparer is None else None
    prepare = partial(_arrays, problem, sample.preparer, list(sample.raw.columns), categories, weight, groups)
    with tempfile.TemporaryDirectory(prefix="nbkit-", ignore_cleanup_errors=True) as folder:
        pages, waiting = Pages(Path(folder), spare_codes(sample)), []
        for arrays in filter(None, results(data, prepare, "Preparing rows")):
            waiting.append(arrays)
            if sum(part["data"].nbytes for part in waiting) >= _PAGE_BYTES:
                pages.add(waiting, problem, fingerprinted)
                waiting = []
        if waiting:
            pages.add(waiting, problem, fingerprinted)
        if not pages.weights:
            raise InputError("Every sample weight is 0. Give some rows a weight above 0.")
        pa.default_memory_pool().release_unused()  # Boosting has the peak, and cannot reuse Arrow's memory.
        yield pages


def _arrays(
    problem: Problem,
    preparer: Any,
    features: Any,
    categories: Any,
    weight: Any,
    groups: Any,
    part: Any,
    number: int,
) -> Arrays | None:
    rows = with_target(part, problem.target)
    if not len(rows):
        return None
    prepared = feature_columns(rows, features)
    if preparer is not None:
        keys = lazy_keys(rows, random_keys(number, len(rows)), groups) if preparer.text_columns_ else None
        prepared = preparer.transform_quietly(prepared, keys)
    features = np.ascontiguousarray(feature_array(prepared, categories))
    arrays = {"data": features, "label": problem.encode(rows[problem.target])}
    return arrays if weight is None else arrays | {"weight": checked_weights(rows[weight])}
