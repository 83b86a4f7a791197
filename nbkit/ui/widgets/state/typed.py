"""Reads what users type into panels. Nothing typed is ever evaluated."""

import ast
import math
import re
from typing import Any

import pandas as pd

from nbkit.compat.pandas import to_dates
from nbkit.errors import InputError, listing, suggestion

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_GRID_LINE = re.compile(r"""\s*["']?(\w+)["']?\s*[=:](.*)""")
_UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def read_grid(text: str) -> dict[str, list[Any]]:
    """Parse a grid that has one parameter on each line, or is a pasted dict.

    >>> read_grid("max_depth = 3, 5\\nbooster: gbtree, dart")
    {'max_depth': [3, 5], 'booster': ['gbtree', 'dart']}
    """
    if text.lstrip().startswith("{"):
        pasted = _parsed(text.strip(), "The grid is not a dict such as {'max_depth': [3, 5]}.")
        if not isinstance(pasted, dict):
            raise InputError("The grid needs a name before each list of values.")
        return pasted
    grid = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        problem = f"Line {number} of the grid should read like max_depth = 3, 5, 7, not {line.strip()!r:.60}."
        if not (match := _GRID_LINE.fullmatch(line)):
            raise InputError(problem)
        name, values = match[1], _parsed(f"[{match[2]}\n]", problem)
        values = values[0] if len(values) == 1 and isinstance(values[0], list) else values
        if name in grid:
            raise InputError(f"The grid has {name!r} twice. Put all its values on one line.")
        if len(set(map(repr, values))) < len(values):
            raise InputError(f"{name!r} has a value twice. Commas part the values, so write 0.1, not 0,1.")
        grid[name] = values
    return grid


def grid_text(grid: dict[str, Any]) -> str:
    """The opposite of `read_grid`."""
    return "\n".join(f"{name} = {', '.join(map(repr, values))}" for name, values in grid.items())


def read_options(text: str) -> dict[str, Any]:
    """Keyword arguments with plain values.

    >>> read_options("sep=';', dayfirst=true")
    {'sep': ';', 'dayfirst': True}
    """
    problem = f"Options should read like sep=';', na_values=-200, with text in quotes, not {text!r:.60}."
    try:
        call: Any = ast.parse(f"options({text}\n)", mode="eval").body
        if call.args or not isinstance(call.func, ast.Name) or not all(each.arg for each in call.keywords):
            raise InputError(problem)
        return {each.arg: _literal(each.value) for each in call.keywords}
    except (*_UNREADABLE, AttributeError) as error:
        raise InputError(problem) from error


def read_cell(text: str, column: pd.Series) -> Any:
    """Parse `text` as a value of the kind that `column` holds. Empty text is a missing value.

    >>> read_cell(" 41 ", pd.Series([1.5])), read_cell("41", pd.Series(["a"]))
    (41, '41')
    """
    name, typed = listing([column.name]), text.strip()
    if not typed:
        return None
    if column.dtype.kind in "iuf":
        try:
            number = float(typed)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{name} takes a number such as 1234.5, or nothing for a gap, not {typed!r}.")
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    if column.dtype.kind in "mM":
        return _moment(typed, column)
    known = {str(value): value for value in column.dropna().unique()}
    if column.dtype.kind == "b":
        if typed.lower() not in ("true", "false"):
            raise InputError(f"{name} cannot be {typed!r}. {suggestion(typed, ['True', 'False'])}")
        return typed.lower() == "true"
    return known.get(text, known.get(typed, typed))


def _moment(typed: str, column: pd.Series) -> Any:
    is_span = column.dtype.kind == "m"
    try:
        moment = pd.Timedelta(typed) if is_span else to_dates([typed], format="ISO8601")[0]
    except ValueError as error:
        example = "a duration such as 2 days" if is_span else "a date such as 2024-12-31"
        raise InputError(f"{listing([column.name])} takes {example}, not {typed!r}.") from error
    return moment if is_span or moment.tz else moment.tz_localize(column.dt.tz)


def _parsed(text: str, problem: str) -> Any:
    try:
        return _literal(ast.parse(text, mode="eval").body)
    except _UNREADABLE as error:
        raise InputError(problem) from error


class _BareWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_WORDS.get(node.id.lower(), node.id))


def _literal(node: ast.expr) -> Any:
    return ast.literal_eval(_BareWords().visit(node))
