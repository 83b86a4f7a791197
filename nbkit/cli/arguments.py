"""What `predict` and `search` share: options for reading a file, and checks of the files to be written."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nbkit.errors import InputError, StorageError
from nbkit.files import require_replaceable

# The exit codes beside 0, and 1 for a failure that may not happen again.
BAD_INPUT, DRIFTED = 2, 3


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file", "These are nk.load's, and are seldom needed.")
    add = group.add_argument
    add("--names", metavar="FILE", help="column names, one a line, for a file without a header")
    add("--sep", help="the text between values")
    add("--header", type=int, metavar="LINES", help="how many lines stand above the header")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="whether 01/02 is the first of February")
    add("--encoding", help="such as cp1251")
    add("--sheet", help="a workbook's sheet")
    add("--na-values", action="extend", nargs="+", metavar="CODE", help="more codes for a missing value")
    add("--dtypes", action="extend", nargs="+", type=_typed, metavar="COLUMN=TYPE", help="such as zip=str")


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for `load`."""
    given = {
        name: getattr(options, name) for name in ("names", "sep", "decimal", "dayfirst", "encoding", "sheet")
    }
    header = "auto" if options.header is None else options.header
    return given | {"header": header, "na_values": options.na_values, "dtypes": dict(options.dtypes or ())}


def _typed(text: str) -> tuple[str, str]:
    name, _, dtype = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"write COLUMN=TYPE, such as zip=str, not {text!r}")
    return name, dtype


def require_writable(output: str, inputs: Iterable[Any]) -> None:
    """Refuse, before any long work, an output that cannot be written or that would replace one of the `inputs`."""
    if "://" in output:
        raise InputError("The output must be a local file. Copy it to its URL afterwards.")
    path = Path(output).expanduser().resolve()
    if path.is_dir():
        raise InputError(f"{output} is a folder. Name a file in it.")
    if any(isinstance(each, str | Path) and Path(each).expanduser().resolve() == path for each in inputs):
        raise InputError(
            f"Writing {output} would replace another of this command's files. Choose another name."
        )
    folder = next(each for each in path.parents if each.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise StorageError(f"Cannot write {output}: {folder} is not a folder that you can write to.")
    require_replaceable(output)
