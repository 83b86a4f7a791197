"""Headers of several rows: a label over several columns, a survey's questions, pandas' column levels."""

import re
from collections import Counter
from itertools import pairwise

from nbkit.data.reading.layout.rows import Body, Row
from nbkit.data.reading.syntax.tokens import is_value, is_word

_MOST_LEVELS = 6
_FEWEST_ROWS = 3
# What stands in a row of data in place of a number, such as "not taken" or "too low".
_EXCUSE = re.compile(r"(?i)(not?|too|below|above|under|over|see|don'?t|did not|to be) (?!of ).*")
_QUESTION_MARKS = ("?", "？", "؟")


def count_levels(rows: list[Row], body: Body) -> int:
    """Count the rows that it takes, from the first, to tell the columns of numbers and dates apart."""
    count = 1
    for depth in range(1, min(_MOST_LEVELS, len(rows) - 1)):
        row, shared = rows[depth], _sharing_a_name(rows[:depth], body)
        if not shared or row.line > rows[depth - 1].line + 1 or rows[depth - 1].cells[0].endswith(":"):
            break
        typed = [position for position in body.typed if position in shared and row.cell(position)]
        is_better = len(_sharing_a_name(rows[: depth + 1], body)) < len(shared)
        if (
            typed
            and is_better
            and body.labels(row, repeats=True)
            and not _recurs(row, rows[depth + 1 :], typed)
        ):
            count = depth + 1
        elif len(set(row.cells)) == len(row.cells):
            break
    return count


def continues_header(header: list[Row], row: Row, below: list[Row], body: Body) -> bool:
    """Whether a row without values says more about the columns, as the second row of a survey's export does."""
    filled = [position for position in body.used if row.cell(position)]
    is_short = len(below) < _FEWEST_ROWS and not (header[1:] and row.cell(0).startswith("{"))
    if is_short or not filled or any(is_value(row.cell(position)) for position in filled):
        return False
    shared = _sharing_a_name(header, body)
    seen = {
        position: [other.cell(position) for other in below if other.cell(position)] for position in filled
    }
    # The column of a ticked box holds nothing but the box's label.
    if _recurs(row, below, [place for place in filled if place not in shared or len(set(seen[place])) > 1]):
        return False
    pairs = [(_key(header[0].cell(position)), _key(row.cell(position))) for position in filled]
    words = [position for position in body.typed if is_word(row.cell(position))]
    if any(name and name == cell for name, cell in pairs):
        return True
    cells = [row.cell(position) for position in filled]
    asked = [at for at in filled if row.cell(at).endswith(_QUESTION_MARKS) and is_word(row.cell(at))]
    if 2 * len(asked) >= len(filled) and not any(
        cell.endswith(_QUESTION_MARKS) for at in asked for cell in seen[at]
    ):
        return len(asked) > 1 or asked[0] in words
    if header[1:] and (0 < len(words) == len(body.typed) or sum(len(a) > 3 and a in b for a, b in pairs) > 1):
        return True
    if 1 < len(words) == len(body.typed) == len({row.cell(position) for position in words}):
        is_excuse = any(_EXCUSE.fullmatch(row.cell(position)) for position in words)
        is_wordy = all(" " in row.cell(position) for position in words[1:])
        return len(filled) == len(body.used) and is_wordy and not is_excuse
    # The row is unlike the data if it has no category's usual values, or if it leaves the first column empty.
    is_category = any(len(column) >= 4 * len(set(column)) > 0 for column in seen.values())
    parts_them, lead = bool(shared) and shared <= set(filled), body.used[0]
    if row.cell(lead) or not all(other.cell(lead) for other in body.rows):
        return is_category and parts_them and not body.typed
    is_generic = len(set(cells)) < len(cells) or all(cell.endswith("Response") for cell in cells)
    return bool(words) or is_category or parts_them or is_generic


def names_the_index(header: list[Row], row: Row, body: Body, below_group: bool) -> bool:
    """Whether `row` is the one below pandas' column levels that holds only the names of the index."""
    if not (header[1:] or below_group) or row.extent >= header[-1].extent:
        return False
    named = row.cells[: row.extent]
    is_unnamed = not any(map(any, _paths(header)[: len(named)]))
    # Above an index of one column there may stand the names of the levels.
    is_index = 0 in body.typed or (not header[0].cells[0] and all(header[0].cells[1:]))
    return all(map(is_word, named)) and (is_unnamed or (len(header) > 1 and len(named) == 1 and is_index))


def joined_names(header: list[Row], levels: int = 1) -> list[str]:
    """Name each column by its top label and, where others share that, by as many lower ones as it takes.

    If the top row repeats its labels, as pandas does, each name has all of the first `levels`.

    >>> joined_names([Row(1, ["id", "Sales", "", "Age"]), Row(2, ["", "Q1", "Q2", "Response"])])
    ['id', 'Sales Q1', 'Sales Q2', 'Age']
    """
    paths, names = _paths(header), []
    uses = Counter(path[:depth] for path in paths for depth in range(1, len(path) + 1))
    least = levels if _has_repeats(header[0].cells) else 1
    for path in paths:
        depths = (depth for depth in range(least, len(path)) if uses[path[:depth]] == 1 and any(path[:depth]))
        labels = path[: next(depths, len(path))]
        # A cell that is merged downwards repeats its label. Equal numbers on two levels are no such thing.
        own = [label for above, label in pairwise(["", *labels]) if label != above or not is_word(label)]
        names.append(" ".join(filter(None, own)))
    return names


def _has_repeats(cells: list[str]) -> bool:
    return any(left and left == right for left, right in pairwise(cells))


def _paths(header: list[Row]) -> list[tuple[str, ...]]:
    """Each column's labels from the top down. A label spans the blanks to its right that have labels below."""
    width = max(len(row.cells) for row in header)
    paths = [[row.cell(position) for row in header] for position in range(width)]
    for depth in range(len(header) - 1):
        for left, path in pairwise(paths):
            if (
                not path[depth]
                and path[:depth] == left[:depth]
                and any(path[depth:])
                and any(left[depth + 1 :])
            ):
                path[depth] = left[depth]
    top = header[0].cells
    if _has_repeats(top) and top[0] not in top[1:] and len(set(paths[0]) - {""}) == len(header) > 1:
        paths[0] = [""] * len(header)  # pandas writes the levels' own names above the index.
    return list(map(tuple, paths))


def _sharing_a_name(header: list[Row], body: Body) -> set[int]:
    """The columns that the header does not tell from another. An unnamed column shares its neighbour's name."""
    paths, names, last = _paths(header), {}, None
    for position in body.used:
        last = paths[position] if position < len(paths) and any(paths[position]) else last
        names[position] = last
    uses = Counter(names.values())
    return {position for position, name in names.items() if name and uses[name] > 1}


def _recurs(row: Row, below: list[Row], positions: list[int]) -> bool:
    cells = [(position, row.cell(position)) for position in positions if is_word(row.cell(position))]
    return any(other.cell(position) == cell for position, cell in cells for other in below)


def _key(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).casefold()
