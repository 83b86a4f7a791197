"""How much room a workspace takes, and how to get some back."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd

from nbkit.store.database import FILE_NAME, Database
from nbkit.store.runs import status_of

_SCRATCH = re.compile(r"\.[0-9a-f]+\.partial")
_PARTS = ["datasets", "models", "runs", "cache", "searches", "experiments", "uploads", "index", "unused"]


def usage(database: Database) -> pd.Series:
    """The bytes of each part. A file that several parts share counts for the first of them."""
    owners = database.execute(
        "SELECT file, coalesce(versions.kind || 's', uses.kind) AS part FROM uses "
        "LEFT JOIN versions ON uses.kind = 'version' AND owner = id"
    )
    part_of = {row["file"]: row["part"] for row in sorted(owners, key=lambda row: -_PARTS.index(row["part"]))}
    sizes = dict.fromkeys(_PARTS, 0)
    for file in _stored_files(database):
        sizes[part_of.get(file.name, "unused")] += _size(file)
    for part in ("searches", "experiments", "uploads"):
        sizes[part] = sum(map(_size, (database.folder / part).rglob("*")))
    sizes["index"] = _size(database.path)
    return pd.Series(sizes, name="bytes")


def clean(database: Database, cache: bool, runs: bool, searches: bool) -> int:
    """Drop the parts that are asked for, remove the files that nothing uses, and count the bytes freed."""
    with database.writing():
        if cache:
            database.execute("DELETE FROM cache")
            database.execute("DELETE FROM uses WHERE kind = 'cache'")
        if runs:
            _drop_ended_runs(database)
    # A second transaction: if the first were rolled back, its rows would name deleted files.
    with database.writing():
        used = {row["file"] for row in database.execute("SELECT file FROM uses")}
        unused = [file for file in _stored_files(database) if file.name not in used]
        freed = sum(map(_size, unused))
        for file in unused:
            file.unlink(missing_ok=True)
    if cache or runs:
        before = _size(database.path)
        database.execute("VACUUM")
        freed += max(0, before - _size(database.path))
    if searches and (journals := database.folder / "searches").is_dir():
        freed += sum(map(_size, journals.rglob("*")))
        shutil.rmtree(journals)
    return freed


def _drop_ended_runs(database: Database) -> None:
    for row in database.execute("SELECT * FROM runs"):
        if status_of(row) != "running":
            database.execute("DELETE FROM runs WHERE id = ?", row["id"])
            database.execute("DELETE FROM steps WHERE run = ?", row["id"])
            database.execute("DELETE FROM logs WHERE run = ?", row["id"])
            database.execute("DELETE FROM uses WHERE kind = 'runs' AND owner = ?", row["id"])


def _stored_files(database: Database) -> list[Path]:
    """Only what nbkit wrote: the workspace may be a folder that the user also keeps things in."""
    files = database.objects.glob("*")
    return [file for file in files if FILE_NAME.fullmatch(file.name) or _SCRATCH.fullmatch(file.name)]


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size if path.is_file() else 0
    return 0
