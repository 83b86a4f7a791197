"""A first look at a table."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nbkit.annotations import Table
from nbkit.data.columns.kinds import as_meant
from nbkit.data.columns.summaries import ColumnSummary, summarize, summarize_columns
from nbkit.data.columns.targets import Task, task_of
from nbkit.data.columns.values import as_numbers
from nbkit.data.frames import is_lazy, require_column, require_frame, without_attrs
from nbkit.data.lazy.passes import header, load_notes
from nbkit.data.lazy.scanning import SAMPLE_ROWS, scan
from nbkit.data.profile.flags import (
    Flag,
    column_flags,
    duplicate_rows,
    flag_lines,
    gap_codes,
    is_near_copy,
    target_flags,
)
from nbkit.data.profile.relations import Target
from nbkit.data.profile.statistics import ColumnProfile, statistics_table
from nbkit.data.splitting.detection import Evidence, detect
from nbkit.data.splitting.holdout import KINDS, with_index_columns
from nbkit.display import Plottable
from nbkit.errors import counted, listing, unknown
from nbkit.progress import progress_bar

_MOST_FORMULA_COLUMNS = 100


def profile(data: Table, target: Hashable | None = None) -> "Profile":
    """Describe each column, and flag what would mislead a model.

    Parameters
    ----------
    data : DataFrame, or a dask frame
        The table to describe.
    target : column name, default None
        Also measure each column's relation to it, and flag leaks and imbalance.

    Examples
    --------
    >>> import nbkit as nk
    >>> report = nk.profile(nk.example("iris"), target="target")
    >>> report.findings
    ['Duplicate rows: 1 of 150.']
    >>> report["target"].vocabulary.to_dict()
    {'setosa': 50, 'versicolor': 50, 'virginica': 50}
    """
    if is_lazy(data):
        return _profile_lazily(data, target)
    data = require_frame(data)
    notes = list(data.attrs.get("load_notes", ()))
    data = without_attrs(data)
    if target is not None:
        require_column(data, target, "target")
    with progress_bar("Profiling", data.shape[1], "column", iterable=summarize_columns(data)) as summaries:
        report = Profile.from_summaries(summaries, target)
    report.notes = notes
    report.add_duplicates(duplicate_rows(data, [column.distinct for column in report.columns.values()]))
    _relate(report, data)
    _flag_structure(report, Evidence.of(with_index_columns(data)))
    return report


def _profile_lazily(data: Any, target: Hashable | None) -> "Profile":
    if target is not None:
        require_column(header(data), target, "target")
    found = scan(data, "Profiling", hashed=True)
    report = Profile.from_summaries(found.features(), target)
    report.notes = load_notes(data)
    assert found.hashes is not None
    report.add_duplicates(min(found.hashes.repeats, report.rows - 1), found.hashes.exact)
    _relate(report, found.sample.rows)
    _flag_structure(report, Evidence(found.sample.rows, report.rows))
    return report


def _flag_structure(report: "Profile", evidence: Evidence) -> None:
    is_learnable = report.target is None or report[report.target].distinct > 1
    if is_learnable and (finding := detect(evidence, report.target, KINDS)):
        report.flags.append(Flag(*finding))


def _relate(report: "Profile", data: pd.DataFrame) -> None:
    if report.target is None:
        return
    labels, is_number = data[report.target], report[report.target].kind == "numeric"
    if is_number and labels.dtype.kind == "O":
        data = data.copy(deep=False)
        data[report.target] = as_numbers(labels, strict=False, decorated=True)
        labels = data[report.target]
    positions = np.flatnonzero(np.isfinite(as_numbers(labels)) if is_number else labels.notna())
    if len(positions) > SAMPLE_ROWS:
        positions = np.sort(np.random.default_rng(0).choice(positions, SAMPLE_ROWS, replace=False))
    report.add_relations(data if len(positions) == len(data) else data.iloc[positions])


@dataclass(eq=False, repr=False)
class Profile(Plottable):
    """What `profile` found. ``report["age"]`` gives one column's statistics, vocabulary and histogram.

    Attributes
    ----------
    flags : list of Flag
        Each has a ``kind``, a ``column`` and a ``detail``. `findings` puts them into words.
    notes : list of str
        What `load` guessed or skipped.
    """

    _view = "data.profile"

    rows: int = 0
    columns: dict[Hashable, ColumnProfile] = field(default_factory=dict)
    target: Hashable | None = None
    task: Task | None = None
    flags: list[Flag] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    duplicates: int = 0
    duplicates_exact: bool = True
    related_rows: int = 0

    @classmethod
    def from_summaries(cls, summaries: Iterable[ColumnSummary], target: Hashable | None) -> "Profile":
        """Build all that needs no rows. `add_duplicates` and `add_relations` add the rest."""
        report = cls(target=target)
        for found in summaries:
            holds_classes = found.name == target and task_of(found) == "classification"
            summary = found if holds_classes else as_meant(found)
            column = report.columns[summary.name] = ColumnProfile.of(summary)
            report.rows = summary.rows
            report.flags += column_flags(summary, column)
            if target is not None and summary.name == target:
                report.task = task_of(summary)
                report.flags += target_flags(summary)
        return report

    def add_duplicates(self, duplicates: int, exact: bool = True) -> None:
        """Record how many rows equal an earlier one."""
        self.duplicates, self.duplicates_exact = duplicates, exact
        if duplicates:
            about = "" if exact else "about "
            self.flags.append(Flag("duplicates", None, f"{about}{duplicates:,} of {self.rows:,}"))

    def add_relations(self, sample: pd.DataFrame) -> None:
        """Measure each column against the target, on `sample`: all rows that have a target, or some."""
        if self.task == "regression" and self.columns[self.target].kind == "numeric":
            # Gap codes that the target shares with other columns would make them all look like copies.
            codes = [code for code, _ in gap_codes(summarize(sample[self.target]).tally)]
            sample = sample[~sample[self.target].isin(codes)] if codes else sample
        if self.task is None or summarize(sample[self.target]).distinct < 2:
            return
        target, self.related_rows = Target(sample[self.target], self.task), len(sample)
        features = [
            c for c in self.columns.values() if c.name != self.target and c.kind not in ("id", "text")
        ]
        for column in features:
            values = sample[column.name]
            if column.kind == "numeric" and values.dtype.kind == "O":
                values = pd.Series(as_numbers(values, strict=False, decorated=True))
            column.relation = target.explained_by(values)
            if is_near_copy(column, target.class_count):
                self.flags.append(Flag("near-copy", column.name, f"explains {column.relation:.0%}"))
            elif column.kind == "numeric" and column.relation > 0.05 and target.is_ordered_like(values):
                self.flags.append(Flag("near-copy", column.name, "sorts the rows alike"))
        numeric = [c for c in features if c.kind == "numeric" and c.relation < 0.9999]
        strongest = {c.name for c in sorted(numeric, key=lambda c: -c.relation)[:_MOST_FORMULA_COLUMNS]}
        terms = target.formula_of(sample.loc[:, [name in strongest for name in sample.columns]])
        self.flags += [Flag("formula", name) for name in terms if len(terms) > 1]

    @property
    def findings(self) -> list[str]:
        """The flags in words, gravest first."""
        return flag_lines(self.flags)

    @property
    def estimates(self) -> list[str]:
        """Say which figures of a lazy table are approximate. All others are exact."""
        lines = []
        if names := [name for name, column in self.columns.items() if not column.exact]:
            lines.append(f"Approximate: the median, distinct count, mode and histogram of {listing(names)}.")
        return lines if self.duplicates_exact else [*lines, "Approximate: the count of duplicate rows."]

    @property
    def relations(self) -> pd.Series:
        """The share of the target's variation that each column alone explains, largest first."""
        index = pd.Index(list(self.columns), name="column", tupleize_cols=False)
        shares = pd.Series([column.relation for column in self.columns.values()], index, name="relation")
        return shares.dropna().sort_values(ascending=False, kind="stable")

    @property
    def headline(self) -> str:
        """The table's size, gaps and target, in one line."""
        gaps = sum(column.missing for column in self.columns.values())
        parts = [f"{counted(self.rows, 'row')} × {counted(len(self.columns), 'column')}"]
        parts.append(counted(gaps, "missing cell") if gaps else "no missing cells")
        return ", ".join([*parts, f"target {listing([self.target])} ({self.task})"] if self.task else parts)

    def to_frame(self) -> pd.DataFrame:
        """Index by column: ``kind, count, missing, distinct, mean, std, min, median, max, mode``."""
        return statistics_table(list(self.columns.values()))

    def __getitem__(self, name: Hashable) -> ColumnProfile:
        if name not in self.columns:
            raise unknown("column", name, self.columns)
        return self.columns[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.columns)

    def __repr__(self) -> str:
        table = self.to_frame().drop(columns=["count", "std"]).rename_axis(None)
        if self.related_rows:
            table["relation"] = [round(column.relation, 2) for column in self.columns.values()]
        text = table.astype(object).map(_short).to_string(max_rows=60)
        notes = [f"Load note: {note}" for note in self.notes]
        findings = [f"! {line}" for line in self.findings]
        return "\n".join([f"Profile: {self.headline}", *findings, *notes, text, *self.estimates])


def _short(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    text = str(value).removesuffix(" 00:00:00")
    return text if len(text) <= 20 else text[:19] + "…"
