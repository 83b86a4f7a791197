"""How much room a workspace takes, and how to get some back."""

import itertools
import math
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import pandas as pd

from nbkit.errors import InputError, StorageError
from nbkit.files import once_free
from nbkit.store.database import FILE_NAME, Database
from nbkit.store.runs import status_of

_SCRATCH = re.compile(r"\.[0-9a-f]+\.partial")
_PARTS = ["datasets", "models", "runs", "cache", "searches", "experiments", "uploads", "index", "unused"]
_CACHE_GB = 10
_BLOCK_BYTES = 4096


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
    recent = database.recent.path
    sizes["index"] = sum(map(_size, (database.index.path, recent, Path(f"{recent}-journal"))))
    return pd.Series(sizes, name="bytes")


def clean(database: Database, cache: bool, runs: bool, searches: bool) -> int:
    """Drop the parts that are asked for, remove the files that nothing uses, and count the bytes freed.

    Files go first where that is safe, since on a full disk they make the room that dropping rows takes.
    """
    freed = 0
    try:
        if searches and (journals := database.folder / "searches").is_dir():
            freed += sum(map(_size, journals.rglob("*")))
            once_free(partial(shutil.rmtree, journals))
        if not database.index.exists:
            return freed
        freed += _sweep(database, spare_cache=not cache)
        keys = (
            [row["key"] for row in database.execute("SELECT key FROM cache")]
            if cache
            else _excess(database)[0]
        )
        rows = database.execute("SELECT * FROM runs") if runs else []
        ended = [row["id"] for row in rows if status_of(row) != "running"]
        if keys or ended:
            database.freeing(lambda each: _drop(each, keys, ended))
            freed += _sweep(database)
            before = _size(database.index.path)
            with suppress(StorageError):  # It needs room for a copy of the index.
                database.index.execute("VACUUM")
            freed += max(0, before - _size(database.index.path))
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(f"Could not clean the workspace {database.folder}: {error.strerror}.") from error
    return freed


def cache_limit() -> float:
    """The most bytes that the cache may take."""
    text = os.environ.get("NBKIT_CACHE_GB") or str(_CACHE_GB)
    with suppress(ValueError):
        if (limit := float(text)) >= 0:
            return limit * 1e9
    raise InputError(f"NBKIT_CACHE_GB must be a number of gigabytes, such as 2.5, not {text!r}.")


def limit_cache(database: Database, entry: str, size: int) -> None:
    """After caching `size` bytes under the file `entry`, drop the results that were used longest ago, if need be.

    Measuring the cache takes time, so it is done about once for each hundredth of the limit that is written.
    The entry's digest draws the lot, which needs no count that processes would have to share.
    """
    if (int(entry[:8], 16) + 1) / 16**8 * cache_limit() <= 100 * math.ceil(
        size / _BLOCK_BYTES
    ) * _BLOCK_BYTES:
        keys, is_over = _excess(database)
        if is_over:
            database.freeing(lambda each: _drop(each, keys, []))
            with suppress(
                OSError
            ):  # On Windows, a file that another process is reading stays until next time.
                _sweep(database)


def forget(database: Database, key: str) -> None:
    """Drop one cached result, even on a full disk."""
    database.freeing(lambda each: _drop(each, [key], []))


def _excess(database: Database) -> tuple[list[str], bool]:
    """The cached results that do not fit in the limit, and whether they or replaced ones take it past that."""
    others = {row["file"] for row in database.execute("SELECT file FROM uses WHERE kind != 'cache'")}
    sizes = {file.name: _size(file) for file in _stored_files(database) if file.name not in others}
    limit, total, keys = cache_limit(), 0, []
    is_over = sum(sizes.values()) > limit
    query = (
        "SELECT key, uses.file FROM cache JOIN uses ON kind = 'cache' AND owner = key ORDER BY used DESC, key"
    )
    for key, rows in itertools.groupby(database.execute(query) if is_over else (), lambda row: row["key"]):
        total += sum(sizes.pop(row["file"], 0) for row in rows)
        if total > limit:
            keys.append(key)
    return keys, is_over


def _drop(database: Database, keys: Sequence[str], runs: Sequence[int]) -> None:
    """Forget cached results and runs. On a full disk, recent rows could not move, so both files are cleared."""
    for index in filter(lambda index: index.exists, (database.recent, database.index)):
        with index.writing():
            for key in keys:
                index.execute("DELETE FROM cache WHERE key = ?", key)
                index.execute("DELETE FROM uses WHERE kind = 'cache' AND owner = ?", key)
            for run in runs:
                index.execute("DELETE FROM runs WHERE id = ?", run)
                index.execute("DELETE FROM steps WHERE run = ?", run)
                index.execute("DELETE FROM logs WHERE run = ?", run)
                index.execute("DELETE FROM uses WHERE kind = 'runs' AND owner = ?", run)


def _sweep(database: Database, spare_cache: bool = True) -> int:
    """Remove the files that nothing uses. A cached result whose file is gone is only computed again."""
    with database.writing(), database.recent.writing() if database.recent.exists else nullcontext():
        used = {
            row["file"]
            for row in database.newest("SELECT file FROM uses WHERE ? OR kind != 'cache'", spare_cache)
        }
        unused = [file for file in _stored_files(database) if file.name not in used]
        freed = sum(map(_size, unused))
        for file in unused:
            once_free(partial(file.unlink, missing_ok=True))
    return freed


def _stored_files(database: Database) -> list[Path]:
    """Only what nbkit wrote: the workspace may be a folder that the user also keeps things in."""
    files = database.objects.glob("*")
    return [file for file in files if FILE_NAME.fullmatch(file.name) or _SCRATCH.fullmatch(file.name)]


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size if path.is_file() else 0
    return 0
