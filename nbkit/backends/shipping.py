"""Objects as bytes for engines. The user's own code travels by value, as it is in this process's memory.

An engine therefore needs no copy of a notebook or of a module beside it, and can never run a stale one.
"""

import copy
import dis
import io
import pickle
import pkgutil
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, ModuleType
from typing import Any, TypeVar

import cloudpickle

from nbkit.errors import InputError
from nbkit.user_code import is_user_module

T = TypeVar("T")
# As pickle's ``buffer_callback``: whether an array's memory is to stay inside the pickle.
StaysInside = Callable[[pickle.PickleBuffer], bool]
_registry_lock = threading.Lock()


def user_packages() -> set[str]:
    """The loaded top-level modules that are the user's plain Python all the way down."""
    own: dict[str, bool] = {}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if own.get(top, True) and getattr(module, "__dict__", {}).get("__file__"):
            own[top] = is_user_module(name)
    return {name for name, is_own in own.items() if is_own and name in sys.modules} - {"__main__"}


class _Shipper(cloudpickle.Pickler):
    """Notes the modules that the code which travels will import once it runs."""

    def __init__(self, file: io.BytesIO, stays_inside: StaysInside | None) -> None:
        super().__init__(file, buffer_callback=stays_inside)
        self.imported: set[str] = set()

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, CodeType):
            imports = (step.argval for step in dis.get_instructions(item) if step.opname == "IMPORT_NAME")
            self.imported.update(name.partition(".")[0] for name in imports)
        elif type(item) is getattr(sys.modules.get("numpy"), "ndarray", None) and not item.flags.forc:
            # NumPy would copy a view with gaps into the pickle itself, where engines cannot share it.
            return item.copy("K").__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return super().reducer_override(item)


class _Copier(cloudpickle.Pickler):
    """Drops cloudpickle's tracking id from classes. With it, unpickling would return the original, not a copy."""

    def reducer_override(self, item: Any) -> Any:
        reduced = super().reducer_override(item)
        is_reduced_class = isinstance(item, type) and isinstance(reduced, tuple)
        if is_reduced_class and reduced[0].__name__ == "_make_skeleton_class":
            *parts, _, extra = reduced[1]
            return reduced[0], (*parts, None, extra), *reduced[2:]
        return reduced


@contextmanager
def _by_value(packages: Collection[str]) -> Iterator[None]:
    with _registry_lock:
        names = set(packages) - cloudpickle.list_registry_pickle_by_value()
        modules = [sys.modules[n] for n in names if getattr(sys.modules.get(n), "__name__", "") == n]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def pack(value: Any, packages: Collection[str], stays_inside: StaysInside | None = None) -> bytes:
    """Serialize `value` for an engine, with whatever it uses or imports of the user's `packages`."""
    buffer, sent = io.BytesIO(), set[str]()
    shipper = _Shipper(buffer, stays_inside)
    try:
        with _by_value(packages):
            shipper.dump(value)
            while wanted := shipper.imported.intersection(packages) - sent:
                sent |= wanted
                loaded = list(sys.modules.items())
                shipper.dump({name: module for name, module in loaded if name.partition(".")[0] in wanted})
            shipper.dump(None)
    except Exception as error:
        raise InputError(
            f"This work cannot be sent to engines: {error}. Create such objects inside the function that uses "
            'them, or pass cluster="serial".'
        ) from error
    return buffer.getvalue()


def unpack(packed: bytes, arrays: Iterable[Any] = ()) -> tuple[Any, dict[str, ModuleType]]:
    """Undo `pack`: return the value, and the modules that its code must find when it imports them."""
    unpickler = pickle.Unpickler(io.BytesIO(packed), buffers=arrays)
    value = unpickler.load()
    return value, {name: module for modules in iter(unpickler.load, None) for name, module in modules.items()}


def snapshot(value: T) -> T:
    """Copy `value` with the user's code and globals in it, as an engine would get it, if it can be copied."""
    buffer = io.BytesIO()
    try:
        with _by_value(user_packages()):
            _Copier(buffer).dump(value)
        return pickle.loads(buffer.getvalue())
    except Exception:
        return value


def pack_answer(value: Any, packages: Collection[str]) -> bytes:
    """Serialize `value` on an engine. Classes from the user's `packages` go back by name if they can.

    Unpickling a class by value would replace the caller's own methods with copies that lack their globals.
    """

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, type) and item.__module__.partition(".")[0] in {"__main__", *packages}:
                return _class_in_caller, (f"{item.__module__}:{item.__qualname__}", cloudpickle.dumps(item))
            return super().reducer_override(item)

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return buffer.getvalue()


def _class_in_caller(name: str, by_value: bytes) -> type:
    try:
        return pkgutil.resolve_name(name)
    except (AttributeError, ImportError, ValueError):
        return cloudpickle.loads(by_value)


def sendable_error(error: BaseException, heading: str) -> BaseException:
    """Return `error` with its traceback as a note, or a RuntimeError with its text if it cannot be pickled."""
    notes = [*getattr(error, "__notes__", ()), f"{heading}:\n{''.join(traceback.format_exception(error))}"]
    try:
        pack_answer(copy.copy(error), ())
    except Exception:  # It holds a live object, or cannot be rebuilt from its arguments.
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.__notes__ = notes
    return error
