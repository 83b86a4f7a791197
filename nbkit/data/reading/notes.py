"""What a load guessed, left out or doubts."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from nbkit.errors import InputError, warn

_MOST_WARNINGS = 10


class NoRowsError(InputError):
    """A file with columns and no rows. Among several it is left out, since writers leave such parts."""


@dataclass
class Notes:
    """Collects the notes of one load. Doubts are notes too, and become warnings once the load has succeeded."""

    lines: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    prefix: str = ""

    def add(self, note: str) -> None:
        self.lines.append(self.prefix + note)

    def doubt(self, note: str) -> None:
        self.add(note)
        self.doubts.append(self.prefix + note)

    def extend(self, other: "Notes") -> None:
        self.lines += [self.prefix + note for note in other.lines]
        self.doubts += [self.prefix + note for note in other.doubts]

    def about(self, file: str) -> "Notes":
        """Return a view of these notes that puts the file's name before each new one."""
        return Notes(self.lines, self.doubts, f"{file}: ")

    def issue_warnings(self) -> None:
        for doubt in self.doubts[:_MOST_WARNINGS]:
            warn(doubt)
        if rest := self.doubts[_MOST_WARNINGS:]:
            warn(f"{len(rest):,} more warnings are in the frame's attrs['load_notes'].")


def line_listing(lines: Iterable[int], limit: int = 10) -> str:
    """Name ascending line numbers, with long runs as ranges.

    >>> line_listing([4]), line_listing([1, 2, 5, 6, 7, 8])
    ('line 4', 'lines 1, 2, 5 to 8')
    """
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][1] == line - 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    parts = [
        str(first) if first == last else f"{first}{', ' if last == first + 1 else ' to '}{last}"
        for first, last in runs[:limit]
    ]
    rest = sum(last - first + 1 for first, last in runs[limit:])
    noun = "line" if len(runs) == 1 and runs[0][0] == runs[0][1] else "lines"
    return f"{noun} {', '.join(parts)}" + (f" and {rest:,} more" if rest else "")


def excerpt(text: str, limit: int = 60) -> str:
    """Quote the start of a cell or a line."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
