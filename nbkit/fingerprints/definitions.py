"""Functions, classes and modules: a library's by name, the user's by the code in memory and all it uses."""

import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any, Protocol

from nbkit.fingerprints.bytecode import Import, Reading, read_code
from nbkit.fingerprints.libraries import is_library, is_library_name

_UNDEFINED = ("nbkit", "undefined")
_DYNAMIC_BUILTINS = {"globals", "eval", "exec", "__import__", "get_ipython"}
_HEAP_TYPE = 1 << 9
# What Python adds to a class, at its definition or on later use, without changing what it does.
_CLASS_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__static_attributes__"),
    *("__slotnames__", "__annotations__", "__annotate_func__", "__annotations_cache__", "_abc_impl"),
}


class Observer(Protocol):
    """Is told of the library names, code and variables that are met. `Hasher` documents the methods."""

    def library_name(self, module: str, name: str) -> object: ...
    def note(self, phrase: str, value: object) -> None: ...
    def note_variable(self, name: str, value: object) -> None: ...


def function_content(hasher: Observer, function: FunctionType) -> object:
    """What decides a function's behaviour."""
    if is_library_name(function, function.__module__, function.__qualname__):
        return hasher.library_name(function.__module__, function.__qualname__)
    reading = read_code(function.__code__)
    own = (function.__name__, reading.digest, function.__defaults__, function.__kwdefaults__)
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    enclosed = [(name, _cell_value(cell)) for name, cell in cells]
    home = function.__globals__.get("__name__")
    if is_library(home):  # Made by a library, such as a decorator's wrapper around the user's function.
        return hasher.library_name(str(home), function.__code__.co_qualname), own, enclosed, vars(function)
    hasher.note(f"the code of {function.__code__.co_qualname.rpartition('<locals>.')[2]}", own)
    used = [*enclosed, *_globals_used(function, reading), *_imports_used(hasher, function, reading)]
    for name, value in used:
        hasher.note_variable(name, value)
    return own, used, _environment_used(hasher, reading), vars(function)


def class_content(hasher: Observer, kind: type) -> object:
    """What decides the behaviour of a class."""
    if not kind.__flags__ & _HEAP_TYPE or is_library_name(kind, kind.__module__, kind.__qualname__):
        return hasher.library_name(kind.__module__, kind.__qualname__)
    members = sorted((name, value) for name, value in vars(kind).items() if name not in _CLASS_BOOKKEEPING)
    for name, value in members:
        if not name.startswith("__"):
            hasher.note_variable(f"{kind.__name__}.{name}", value)
    return kind.__name__, type(kind), kind.__bases__, members


def module_content(hasher: Observer, module: ModuleType) -> object:
    """A library's name, or everything in a module of the user's."""
    if not _is_users(module):
        return hasher.library_name(module.__name__, "")
    members = sorted((name, value) for name, value in vars(module).items() if not name.startswith("__"))
    for name, value in members:
        hasher.note_variable(f"{module.__name__}.{name}", value)
    return module.__name__, members


def _is_users(module: ModuleType) -> bool:
    if sys.modules.get(module.__name__) is not module or not is_library(module.__name__):
        return True
    # A folder without an __init__.py has no file of its own to judge it by.
    folders = [] if vars(module).get("__file__") else list(vars(module).get("__path__", []))
    return bool(folders) and not any(_is_installed(folder) for folder in folders)


def _is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def _cell_value(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNDEFINED


def _globals_used(function: FunctionType, reading: Reading) -> list[tuple[str, object]]:
    namespace = function.__globals__
    used = {}
    for first, *attributes in reading.global_paths | _named_in_expressions(reading, namespace):
        if first in _DYNAMIC_BUILTINS and (first not in namespace or first == "get_ipython"):
            raise TypeError(f"{function.__name__} calls {first}(), which hides what it uses")
        if first in namespace and first != "__name__" and not _is_kernels_open(first, namespace[first]):
            name, value = _followed(first, namespace[first], attributes)
            used[name] = value
    if "import_module" in reading.names:
        raise TypeError(f"{function.__name__} calls import_module(), which hides what it uses")
    return sorted(used.items())


def _is_kernels_open(name: str, value: object) -> bool:
    """IPython puts its own wrapper of ``open`` among the globals. A script, which lacks it, does the same."""
    return (
        name == "open" and isinstance(value, FunctionType) and is_library(value.__globals__.get("__name__"))
    )


def _named_in_expressions(reading: Reading, namespace: dict[str, Any]) -> set[tuple[str, ...]]:
    """The variables that pandas looks up for ``frame.query("age > @limit")`` and ``pd.eval("a + b")``."""
    if not reading.names & {"query", "eval"}:
        return set()
    held = (namespace.get(path[0]) for path in reading.global_paths)
    texts = reading.texts | {value for value in held if isinstance(value, str)}
    bare = any(path[1:] == ("eval",) for path in reading.global_paths)
    names = re.findall(r"\w+" if bare else r"@(\w+)", " ".join(texts))
    return {(name,) for name in names if name in namespace}


def _followed(name: str, value: object, attributes: list[str]) -> tuple[str, object]:
    """Follow ``helpers.clean`` into the user's module, so that the rest of that module does not count."""
    for attribute in attributes:
        if not (isinstance(value, ModuleType) and _is_users(value) and attribute in vars(value)):
            break
        name, value = f"{name}.{attribute}", vars(value)[attribute]
    return name, value


def _imports_used(hasher: Observer, function: FunctionType, reading: Reading) -> Iterator[tuple[str, object]]:
    for statement in sorted(reading.imports):
        package = statement.module.partition(".")[0]
        if not statement.level and _is_installed_package(package):
            yield statement.module, hasher.library_name(package, "")
        else:
            yield from _imported(statement, function.__globals__)


def _is_installed_package(package: str) -> bool:
    """Tell without importing it: a reused result should not wait for a library that it does not need."""
    if package in sys.modules:
        return not _is_users(sys.modules[package])
    spec = importlib.util.find_spec(package)
    if spec is None:
        return False
    places = [spec.origin or "", *(spec.submodule_search_locations or [])]
    return any(map(_is_installed, places)) or not _is_users(importlib.import_module(package))


def _imported(statement: Import, namespace: dict[str, Any]) -> list[tuple[str, object]]:
    try:
        module = __import__(statement.module, namespace, None, statement.names, statement.level)
    except ImportError:
        return [(statement.module, _UNDEFINED)]
    members = [(f"{statement.module}.{name}", getattr(module, name, _UNDEFINED)) for name in statement.names]
    return members or [(statement.module, module)]


def environment_among(texts: set[str]) -> list[tuple[str, str]]:
    """The environment variables that `texts` name, with their values. Windows matches names in any case."""
    return [(text, os.environ[text]) for text in sorted(texts) if text.isprintable() and text in os.environ]


def _environment_used(hasher: Observer, reading: Reading) -> list[tuple[str, str]]:
    if not reading.names & {"environ", "getenv"}:
        return []
    variables = environment_among(reading.texts)
    for name, value in variables:
        hasher.note(f"the environment variable {name}", value)
    return variables
