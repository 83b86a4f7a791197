"""How large a file may turn out to be. Past these, it is refused before it costs much time or memory."""

from nbkit.errors import InputError

MOST_COLUMNS = 1_000_000
LONGEST_LINE = 50_000_000
MOST_SHEET_CELLS = (
    10_000_000  # For a sheet that is nearly empty; the library stores every cell up to the last.
)
_ANY_EXPANSION_UP_TO = 400_000_000
_MOST_EXPANSION = 500


class LimitError(InputError):
    """A file past one of the limits."""


def require_columns(count: int, file: str) -> None:
    if count > MOST_COLUMNS:
        raise LimitError(
            f"{file} has over {MOST_COLUMNS:,} columns, which is the limit. Check its separator and line ends."
        )


def require_short_lines(content: bytes, file: str, start: int = 0, end: int | None = None) -> None:
    """Check the lines from offset `start`, where one begins, up to about `end`."""
    while min(len(content), end or len(content)) - start > LONGEST_LINE:
        stop = start + LONGEST_LINE + 1
        start = content.rfind(b"\n", start, stop) + 1 or content.rfind(b"\r", start, stop) + 1
        if not start:
            raise LimitError(
                f"{file} has a line of over {LONGEST_LINE / 1e6:.0f} MB, which is the limit. "
                "Check that it is a table with a line for each row."
            )


def require_modest_expansion(stored: int, expanded: int, file: str, fix: str) -> None:
    if expanded > max(_ANY_EXPANSION_UP_TO, _MOST_EXPANSION * stored):
        raise LimitError(
            f"{file} expands to over {_ANY_EXPANSION_UP_TO / 1e6:.0f} MB and over {_MOST_EXPANSION} times its "
            f"size, which is the limit. {fix}"
        )
