"""Writes a dask frame as a folder of parts."""

import os
import secrets
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from nbkit.data.lazy.passes import header, results
from nbkit.data.loading import load
from nbkit.data.reading.sources.locations import explained, file_system, is_url, without_credentials
from nbkit.errors import InputError, unknown

_FORMATS = ("parquet", "csv")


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
        with explained(without_credentials(text), "write"):
            system, path = _located(text, dict(storage_options or {}))
            if system.exists(path) and (system.isfile(path) or system.ls(path)):
                raise InputError(
                    f"{without_credentials(text)} is not empty. Name a new folder, or remove it."
                )
        return cls(text, format, dict(storage_options or {}))

    def write(self, data: Any) -> Any:
        """Write a part for each partition, and return a lazy table that reads them.

        A local folder appears whole or not at all.
        """
        if is_url(self.folder):
            names = self._write_parts(data, self.folder)
        else:
            aside = Path(self.folder).with_name(f".{secrets.token_hex(8)}.partial")
            try:
                names = self._write_parts(data, str(aside))
                with explained(self.folder, "write"):
                    aside.replace(self.folder)
            finally:
                shutil.rmtree(aside, ignore_errors=True)
        dtypes = header(data).dtypes.items() if self.format == "csv" else ()
        kept = {str(name): "str" if kind.kind == "O" else kind for name, kind in dtypes if kind.kind in "Of"}
        files, options = [f"{self.folder}/{name}" for name in names], self.storage_options
        return load(files, header=0, sep=",", decimal=".", dtypes=kept, storage_options=options, lazy=True)

    def _write_parts(self, data: Any, folder: str) -> list[str]:
        names = list(filter(None, results(data, partial(self._write_part, folder=folder), "Writing")))
        if not names:
            raise InputError("The table has no rows.")
        return names

    def _write_part(self, part: pd.DataFrame, number: int, folder: str) -> str | None:
        if not len(part):
            return None
        name = f"part-{number:05}.{self.format}"
        part = part.reset_index(drop=part.index.name is None)
        with explained(without_credentials(self.folder), "write"):
            system, path = _located(folder, self.storage_options)
            system.makedirs(path, exist_ok=True)
            with system.open(f"{path}/{name}", "wb") as file:
                if self.format == "csv":
                    part.to_csv(file, index=False)
                else:
                    # A dictionary of numbers that seldom repeat costs a third of the time and saves nothing.
                    text = [str(name) for name, dtype in part.dtypes.items() if dtype.kind == "O"]
                    part.to_parquet(file, index=False, use_dictionary=text)
        return name


def _located(folder: str, storage_options: dict[str, Any]) -> tuple[Any, str]:
    return file_system(folder, storage_options) if is_url(folder) else (file_system("file://", {})[0], folder)
