"""Estimators and functions that only dill can store. Opening them runs their code."""

import io
import marshal
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

import dill

from nbkit.errors import FormatError, InputError
from nbkit.models.files.portable import KIND, from_portable, to_portable
from nbkit.stored_names import current_name

_PYTHON = "{}.{}".format(*sys.version_info)


class _Pickler(dill.Pickler):
    """Stores data in place of nbkit's own objects, and marks bytecode with the Python that can run it."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4, recurse=True)
        self.met: list[Any] = []

    def persistent_id(self, part: Any) -> dict[str, Any] | None:
        if not isinstance(part, str | int | float | None):
            self.met.append(part)
        if isinstance(part, CodeType):
            return {KIND: "code", "python": _PYTHON, "bytes": marshal.dumps(part)}
        if "_file_members_" in vars(type(part)):
            return {KIND: "model", "members": part._file_members_(include_rows=True)}
        return to_portable(part)


class _Unpickler(dill.Unpickler):
    open_model: Callable[..., Any]

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(*current_name(module, name))

    def persistent_load(self, data: dict[str, Any]) -> Any:
        if data[KIND] == "model":
            return self.open_model(data["members"])
        if data[KIND] != "code":
            return from_portable(data)
        if data["python"] != _PYTHON:  # Another version's bytecode would crash the process.
            raise FormatError(f"its code runs only on Python {data['python']}, and this is {_PYTHON}")
        return marshal.loads(data["bytes"])


def dilled(whole: Any) -> tuple[bytes, list[Any]]:
    """The stored form of `whole`, and every object that went into it, its functions' globals included."""
    pickler = _Pickler(buffer := io.BytesIO())
    try:
        pickler.dump(whole)
    except (dill.PicklingError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{type(whole).__name__} holds something that cannot be saved: {error}") from error
    return buffer.getvalue(), pickler.met


def undilled(content: bytes, open_model: Callable[..., Any]) -> Any:
    """Undo `dilled`."""
    unpickler = _Unpickler(io.BytesIO(content), ignore=True)
    unpickler.open_model = open_model
    return unpickler.load()
