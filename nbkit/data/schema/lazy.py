"""A schema's rules, applied to each partition and added up."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from nbkit.data.lazy.hashing import value_hashes
from nbkit.data.lazy.passes import results
from nbkit.data.schema.rules import EXAMPLES, REPEATS, ColumnRule, Violation
from nbkit.errors import InputError


def lazy_violations(data: Any, rules: dict[Hashable, ColumnRule]) -> dict[Hashable, list[Violation]]:
    """Check the named columns in one pass. Partitions repeat index labels, so rows are named by position."""
    found: dict[Hashable, dict[str, Violation]] = {name: {} for name in rules}
    hashes: dict[Hashable, list[np.ndarray]] = {name: [] for name, rule in rules.items() if rule.unique}
    offset = 0
    for rows, violations, part_hashes in results(data, partial(_check_part, rules=rules), "Checking"):
        for new in violations:
            by_problem, problem = found[new.column], new.problem.partition(" (")[0]
            old = by_problem.get(problem, Violation(new.column, new.problem))
            moved = [(offset + cast(int, row), value) for row, value in new.examples]
            examples = (*old.examples, *moved)
            by_problem[problem] = replace(old, rows=old.rows + new.rows, examples=examples[:EXAMPLES])
        for name, parts in hashes.items():
            parts.append(part_hashes[name])
        offset += rows
    if not offset:
        raise InputError("The table has no rows.")
    for name in list(hashes):
        if len(rows_again := _repeated(np.concatenate(hashes.pop(name)))):
            examples = tuple((row, None) for row in rows_again[:EXAMPLES].tolist())
            found[name][REPEATS] = Violation(name, REPEATS, len(rows_again), examples)
    return {name: list(by_problem.values()) for name, by_problem in found.items()}


def _check_part(
    part: pd.DataFrame, number: int, rules: dict[Hashable, ColumnRule]
) -> tuple[int, list[Violation], dict[Hashable, np.ndarray]]:
    part, violations, hashes = part.reset_index(drop=True), [], {}
    for name, rule in rules.items():
        violations += replace(rule, unique=False).violations(part[name])
        if rule.unique:
            hashes[name] = np.where(part[name].isna(), np.uint64(0), value_hashes(part[name]))
    return len(part), violations, hashes


def _repeated(hashes: np.ndarray) -> np.ndarray:
    """The positions of the hashes that occur earlier too. 0 stands for a gap."""
    ordered = np.sort(hashes)
    twice = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]
    suspects = np.flatnonzero(pd.Series(hashes, copy=False).isin(twice))
    return suspects[pd.Series(hashes[suspects]).duplicated()]
