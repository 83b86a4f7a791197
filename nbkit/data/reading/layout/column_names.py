"""Column names: the user's, the file's, and generated ones."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from nbkit.data.reading.notes import Notes
from nbkit.errors import InputError, counted, listing


def same_names(header: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a row holds these names, in any order and letter case."""
    return sorted(map(_key, filter(None, header))) == sorted(map(_key, names))


def given_names(
    header: Sequence[str], used: Sequence[bool], names: Sequence[str], file: str, notes: Notes
) -> list[str]:
    """Put the user's `names` on a file's columns. Empty unnamed columns need none."""
    if same_names(header, names):
        spelling = {_key(name): name for name in names}
        if len(spelling) < len(names):  # Names that differ only in case are taken by position.
            return list(names)
        return [spelling.get(_key(name), "") for name in header]
    if any(header):
        notes.add(f"names= replaced the file's own names: {listing(filter(None, header))}.")
    if len(names) == sum(used):
        remaining = iter(names)
        return [next(remaining) if is_used else "" for is_used in used]
    if len(names) <= len(header) and not any(used[len(names) :]):
        return [*names, *[""] * (len(header) - len(names))]
    raise InputError(
        f"names= has {counted(len(names), 'name')}, but {file} has {counted(sum(used), 'column')}."
    )


def final_names(header: Sequence[str], names: Sequence[str] | None, file: str, notes: Notes) -> list[str]:
    """The column names of a format that always has a header: the user's `names` if given, made unique."""
    if names is not None:
        header = given_names(header, [True] * len(header), names, file, notes)
    return unique_names(header, notes)


def unique_names(header: Sequence[str], notes: Notes) -> list[str]:
    """Name the unnamed columns by position, and number the repeats of a name.

    >>> unique_names(["a", "", "a", "a_2"], Notes())
    ['a', 'column_2', 'a_3', 'a_2']
    """
    if not any(header):
        return [f"column_{position}" for position in range(1, len(header) + 1)]
    header = [unicodedata.normalize("NFC", name).replace("\u00a0", " ") for name in header]
    if all(header) and len(set(header)) == len(header):
        return header
    taken, seen = set(header), Counter[str]()
    names, renamed = [], []
    for position, original in enumerate(header, 1):
        base = name = original or f"column_{position}"
        if seen[base] or (not original and base in taken):
            while name in taken:
                seen[base] = max(seen[base], 1) + 1
                name = f"{base}_{seen[base]}"
            renamed.append(name)
        seen[base] = max(seen[base], 1)
        taken.add(name)
        names.append(name)
    if renamed:
        repeats = listing(renamed, limit=20)
        notes.add(f"Some column names are duplicates, so the repeats were renamed: {repeats}.")
    return names


def _key(name: str) -> str:
    return name.strip().casefold()
