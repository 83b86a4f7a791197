"""Estimators and functions that only dill can store. Opening them runs their code."""

import io
import marshal
import sys
from types import CodeType
from typing import Any

import dill

from nbkit.errors import FormatError, InputError
from nbkit.models.model import Model
from nbkit.models.persistence import model_from, model_members
from nbkit.models.stand_ins import KIND, original, stand_in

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
        if type(part) is Model:
            return {KIND: "model", "members": model_members(part, include_rows=True)}
        return stand_in(part)


class _Unpickler(dill.Unpickler):
    def persistent_load(self, data: dict[str, Any]) -> Any:
        if data[KIND] == "model":
            return model_from(data["members"], "A model in it", trusted=True)
        if data[KIND] != "code":
            return original(data)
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


def undilled(content: bytes) -> Any:
    """Undo `dilled`."""
    return _Unpickler(io.BytesIO(content), ignore=True).load()
