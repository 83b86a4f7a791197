"""Any other object, by the recipe that pickle would rebuild it from."""

import copyreg
import functools
import pickle
import types
from collections.abc import Callable
from typing import Any

from nbkit.fingerprints.bytecode import read_code
from nbkit.fingerprints.libraries import is_library, is_library_name

LibraryName = Callable[[str, str], object]

# What pickle refuses, or names without looking inside, and the attributes that say what it does.
_ATTRIBUTES: dict[Any, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    types.MemberDescriptorType: ("__name__",),
    types.GetSetDescriptorType: ("__name__",),
}


def object_content(library_name: LibraryName, value: Any) -> object:
    """The class of `value` and its state."""
    kind = type(value)
    for base, attributes in _ATTRIBUTES.items():
        if isinstance(value, base):
            return kind, [getattr(value, name) for name in attributes]
    if isinstance(value, types.CodeType):
        return kind, read_code(value).digest
    if isinstance(value, types.MappingProxyType | type({}.keys()) | type({}.values()) | type({}.items())):
        return kind, dict(value) if isinstance(value, types.MappingProxyType) else list(value)
    if hasattr(kind, "__dask_graph__"):
        raise TypeError("a lazy table stands for data that it does not hold")
    # A booster's pickle also holds training settings, which the same booster lacks once it has been saved.
    if "save_raw" in vars(kind) and is_library(kind.__module__):
        return kind, bytes(value.save_raw("ubj"))
    reducer: Any = copyreg.dispatch_table.get(kind)
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return _named(library_name, value, recipe)
    build, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    # The user's own __getstate__ may drop something that matters, just because it would not pickle.
    own = None if is_library(kind.__module__) else getattr(value, "__dict__", None)
    return kind, build, arguments, _by_name(state), _by_name(own), list(items or ()), list(pairs or ())


def _named(library_name: LibraryName, value: Any, name: str) -> object:
    module = pickle.whichmodule(value, name)  # type: ignore[attr-defined]
    if is_library_name(value, module, name):
        return library_name(module, name)
    if hasattr(value, "__wrapped__"):  # Such as the user's function under functools.cache.
        return type(value), value.__wrapped__
    if type(value).__module__ == "typing":
        return type(value), name
    raise TypeError(f"{name} does not show what it holds")


def _by_name(state: object) -> object:
    """The order in which an object's attributes were set does not matter."""
    if type(state) is dict and all(type(name) is str for name in state):
        return dict(sorted(state.items()))
    return state
