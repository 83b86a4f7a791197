"""Folders of parts, as Spark, Hive and Arrow write them."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from urllib.parse import unquote

from nbkit.errors import InputError

_NOT_A_PART = re.compile(
    r"\..*|~\$.*|_(SUCCESS|(common_|spark_)?metadata|temporary|(started|committed)_.*)|.*_\$folder\$|__MACOSX"
    r"|(?i:(readme|licen[cs]e)(\.md|\.txt)?|thumbs\.db|desktop\.ini)"
)
_TABLE_LOGS = {"_delta_log": "a Delta Lake table", ".hoodie": "a Hudi table"}
_KEY = re.compile(r"([^=]+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def parts_among(files: Iterable[str], root: str, whole_folder: bool) -> list[str]:
    """Leave out the markers, checksums and hidden files that lie below `root`."""
    depth = len(PurePath(root).parts)
    below = {file: PurePath(file).parts[depth:] for file in files}
    for log, what in _TABLE_LOGS.items() if whole_folder else ():
        if any(log in names for names in below.values()):
            raise InputError(
                f"{root} is {what}, whose files also hold deleted rows. Export it with the tool that wrote it."
            )
    return [file for file, names in below.items() if not any(map(_NOT_A_PART.fullmatch, names))]


def fixed_part(pattern: str) -> str:
    """The folder above a glob's first wildcard.

    >>> fixed_part("data/year=2024/month=*/part.csv")
    'data/year=2024/'
    """
    return re.sub(r"[^/\\]*[*?\[].*", "", pattern)


def folder_keys(file: str, root: str) -> dict[str, str]:
    """The columns that the folders between `root` and a file stand for.

    >>> folder_keys("run=1/sales/city=New%20York/part-0.csv", "run=1/sales")
    {'city': 'New York'}
    """
    if "=" not in file:
        return {}
    folders = map(_KEY.fullmatch, PurePath(file).parts[len(PurePath(root).parts) : -1])
    return {unquote(key[1]): "" if key[2] == _NO_VALUE else unquote(key[2]) for key in folders if key}
