"""Objects as bytes for engines. The user's own code travels by value, as it is in this process's memory.

An engine therefore needs no copy of a notebook or of a module beside it, and can never run a stale one.
"""

import io
import pkgutil
import sys
import threading
from collections.abc import Collection
from typing import Any

import cloudpickle

from nbkit.errors import InputError
from nbkit.user_code import is_user_module

_registry_lock = threading.Lock()


def user_packages() -> set[str]:
    """The loaded top-level modules that are the user's plain Python all the way down."""
    own: dict[str, bool] = {}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if own.get(top, True) and getattr(module, "__dict__", {}).get("__file__"):
            own[top] = is_user_module(name)
    return {name for name, is_own in own.items() if is_own and name in sys.modules} - {"__main__"}


def pack(value: Any, packages: Collection[str]) -> bytes:
    """Serialize `value` for an engine, with whatever it uses of the user's `packages`."""
    with _registry_lock:
        names = set(packages) - cloudpickle.list_registry_pickle_by_value()
        modules = [
            sys.modules[name] for name in names if getattr(sys.modules.get(name), "__name__", "") == name
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(value))
        except Exception as error:
            raise InputError(
                f"This work cannot be sent to engines: {error}. Create such objects inside the function "
                'that uses them, or pass cluster="serial".'
            ) from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def pack_answer(value: Any, packages: Collection[str]) -> bytes:
    """Serialize `value` on an engine. Classes from the user's `packages` go home by name where they have one.

    Going home by value, a class would get its methods replaced by copies that are cut off from their globals.
    """

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, type) and item.__module__.partition(".")[0] in {"__main__", *packages}:
                return _class_at_home, (f"{item.__module__}:{item.__qualname__}", cloudpickle.dumps(item))
            return super().reducer_override(item)

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return buffer.getvalue()


def _class_at_home(name: str, by_value: bytes) -> type:
    try:
        return pkgutil.resolve_name(name)
    except (AttributeError, ImportError, ValueError):
        return cloudpickle.loads(by_value)
