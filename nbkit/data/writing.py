"""Writes a dask frame as a folder of parts."""

import os
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from nbkit.data.csv_output import read_written, write_csv
from nbkit.data.lazy.passes import own_dtypes, results
from nbkit.data.loading import load
from nbkit.data.reading.sources.locations import Source, explained, file_system, is_url
from nbkit.errors import InputError, unknown
from nbkit.files import once_free
from nbkit.redaction import redacted

_FORMATS = ("parquet", "csv")


@dataclass(frozen=True)
class _Part:
    """A written file, with the columns and dtypes that its rows had."""

    source: Source
    header: pd.DataFrame

    def read(self) -> pd.DataFrame:
        return read_written(self.source.read(0, None), self.header)


@dataclass(frozen=True)
class Destination:
    """A folder or URL that holds nothing yet. Old parts among the new ones would be read as rows."""

    folder: str
    format: str
    storage_options: dict[str, Any]

    @classmethod
    def checked(cls, folder: Any, format: str, storage_options: Any) -> "Destination":
        if format not in _FORMATS:
            raise unknown("format", format, _FORMATS)
        if not isinstance(folder, str | os.PathLike):
            raise InputError(
                f"to= must be a folder's path or URL, or a list with one for each table, not {folder!r}."
            )
        text = os.fspath(folder)
        text = text.rstrip("/") if is_url(text) else str(Path(text).expanduser().resolve())
        with explained(redacted(text), "write"):
            system, path = _located(text, dict(storage_options or {}))
            if system.exists(path) and (system.isfile(path) or system.ls(path)):
                raise InputError(f"{redacted(text)} is not empty. Name a new folder, or remove it.")
        return cls(text, format, dict(storage_options or {}))

    def write(self, data: Any) -> Any:
        """Write a part for each partition, and return a lazy table that reads them.

        A local folder appears whole or not at all.
        """
        if is_url(self.folder):
            parts = self._write_parts(data, self.folder)
        else:
            aside = Path(self.folder).with_name(f".{secrets.token_hex(8)}.partial")
            try:
                parts = self._write_parts(data, str(aside))
                with explained(self.folder, "write"):
                    with suppress(FileNotFoundError):
                        Path(self.folder).rmdir()  # Windows renames onto no folder, not even an empty one.
                    once_free(lambda: aside.replace(self.folder))
            finally:
                shutil.rmtree(aside, ignore_errors=True)
        if self.format == "parquet":
            return load(
                [part.source.location for part in parts], storage_options=self.storage_options, lazy=True
            )
        from dask.dataframe import from_map
        from dask.dataframe.utils import clear_known_categories

        meta = clear_known_categories(parts[0].header)
        with own_dtypes():
            return from_map(_Part.read, parts, meta=meta, label="load", enforce_metadata=False)

    def _write_parts(self, data: Any, folder: str) -> list[_Part]:
        parts = list(filter(None, results(data, partial(self._write_part, folder=folder), "Writing")))
        if not parts:
            raise InputError("The table has no rows.")
        return parts

    def _write_part(self, part: pd.DataFrame, number: int, folder: str) -> _Part | None:
        if not len(part):
            return None
        name = f"part-{number:05}.{self.format}"
        part = part.reset_index(drop=part.index.name is None)
        with explained(redacted(self.folder), "write"):
            system, path = _located(folder, self.storage_options)
            system.makedirs(path, exist_ok=True)
            with system.open(f"{path}/{name}", "wb") as file:
                if self.format == "csv":
                    write_csv(part, file)
                else:
                    # A dictionary of numbers that seldom repeat costs a third of the time and saves nothing.
                    text = [str(name) for name, dtype in part.dtypes.items() if dtype.kind == "O"]
                    part.to_parquet(file, index=False, use_dictionary=text)
        place = f"{self.folder}/{name}"
        source = Source(redacted(place), place if is_url(place) else Path(place), self.storage_options)
        return _Part(source, part.iloc[:0].copy())


def _located(folder: str, storage_options: dict[str, Any]) -> tuple[Any, str]:
    return file_system(folder, storage_options) if is_url(folder) else (file_system("file://", {})[0], folder)
