"""Reads what users type into panels. Nothing typed is ever evaluated."""

import ast
import math
import re
from collections import Counter
from typing import Any

import pandas as pd

from nbkit.compat.pandas import to_dates
from nbkit.errors import InputError, listing, suggestion

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_GRID_LINE = re.compile(r"""\s*["']?(\w+)["']?\s*[=:](.*)""")
_QUANTITY = re.compile(r"(\d+\.?\d*|\.\d+) *([a-z%]*)")
_SECONDS = {
    **dict.fromkeys(["", "s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3600),
}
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
        _require_once([each.arg for each in call.keywords])
        return {each.arg: _literal(each.value) for each in call.keywords}
    except InputError:
        raise
    except (*_UNREADABLE, AttributeError) as error:
        raise InputError(problem) from error


def read_number(text: str, label: str, least: float, most: float = math.inf, whole: bool = False) -> Any:
    """The number in the box called `label`.

    >>> read_number("3", "Engines", 1, whole=True), read_number("1.5", "Margin", 0)
    (3, 1.5)
    """
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not (math.isfinite(number) and least <= number <= most and (number.is_integer() or not whole)):
        limits = f", {least:g} or more" if most == math.inf else f" from {least:g} to {most:g}"
        raise InputError(f"“{label}” takes a {'whole ' * whole}number{limits}, not {text.strip()!r:.40}.")
    return _plain(number)


def read_share(text: str) -> float:
    """How much to hold out, as ``test_size`` takes it.

    >>> [read_share(text) for text in ("0.3", "30", "30 %", "0.5%", "500 rows")]
    [0.3, 0.3, 0.3, 0.005, 500]
    """
    number, unit = _quantity(text)
    if unit in ("row", "rows") and number.is_integer() and number > 0:
        return int(number)
    if unit in ("", "%") and 0 < number < 100:
        return number if number < 1 and not unit else round(number / 100, 12)
    raise InputError(f"“Held out” takes a share such as 20% or 0.2, or 500 rows, not {text.strip()!r:.40}.")


def read_seconds(text: str) -> float | None:
    """A time budget; ``None`` for an empty box.

    >>> [read_seconds(text) for text in ("90", "2 min", "0.5h", " ")]
    [90, 120, 1800, None]
    """
    if not text.strip():
        return None
    number, unit = _quantity(text)
    if unit not in _SECONDS or not 0 < number < math.inf:
        raise InputError(f"“Time budget” takes a time such as 90 s, 5 min or 1 h, not {text.strip()!r:.40}.")
    return _plain(number * _SECONDS[unit])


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
        return _plain(number)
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


def _quantity(text: str) -> tuple[float, str]:
    match = _QUANTITY.fullmatch(text.strip().lower())
    return (float(match[1]), match[2]) if match else (math.nan, "")


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _require_once(names: list[Any]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{listing(repeated[:1])} is there twice. Give each name once, with all its values.")


def _parsed(text: str, problem: str) -> Any:
    try:
        return _literal(ast.parse(text, mode="eval").body)
    except InputError:
        raise
    except _UNREADABLE as error:
        raise InputError(problem) from error


class _BareWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_WORDS.get(node.id.lower(), node.id))

    def visit_Dict(self, node: ast.Dict) -> ast.Dict:
        self.generic_visit(node)
        _require_once([ast.literal_eval(key) for key in node.keys if key])
        return node


def _literal(node: ast.expr) -> Any:
    return ast.literal_eval(_BareWords().visit(node))
