"""Reads a step's code for inputs that raise no audit event: the clock, and what compiled libraries open."""

import functools
import os
import re
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from nbkit.fingerprints.bytecode import read_code
from nbkit.fingerprints.hasher import Hasher
from nbkit.fingerprints.libraries import is_library
from nbkit.pipelines.calls import paths_in
from nbkit.pipelines.clock import PARSERS, is_clock, means_now, uses_the_clock
from nbkit.pipelines.dependencies import absolute

# The functions of each library that open files without Python's knowing.
_COMPILED_READERS = {
    "cv2": "imread",
    "geopandas": "read_file",
    "h5py": "File",
    "netCDF4": "Dataset",
    "pandas": "read_hdf|HDFStore",
    "polars": r"(read|scan)_\w+",
    "pyarrow": r"(read|open)_(csv|json|feather|file)|read_table|dataset|memory_map|OSFile",
    "xarray": r"(open|load)_\w+",
    "xgboost": "load_model",
}
WRITERS = "to_parquet|to_hdf|write_table|write_parquet|write_csv|save_model"
POOLS = "Parallel|Pool|ProcessPoolExecutor"
_DATABASES = r"connect|create_engine|read_(sql|database)\w*"
_PATH_PART = re.compile(r"\w[\w\-./ ]{0,200}")
_MOST_FOLDERS = 50


class CodeFacts(Hasher):
    """A hasher that also gathers facts from the values, and the user's functions, that a step reaches.

    Attributes
    ----------
    values
        The constants, globals and closures that the functions use.
    readers
        The compiled functions among their calls that read files.
    """

    def __init__(self) -> None:
        super().__init__()
        self.functions: list[FunctionType] = []
        self.values: list[object] = []
        self._constants: set[str] = set()
        self.readers: set[str] = set()

    def content(self, value: Any) -> object:
        if isinstance(value, FunctionType) and not is_library(value.__globals__.get("__name__")):
            self.functions.append(value)
            self.values += sorted(texts := read_code(value.__code__).texts)
            self._constants |= texts
            self.readers.update(_compiled_readers(value))
        return super().content(value)

    def note_variable(self, name: str, value: object) -> None:
        self.values.append(value)
        super().note_variable(name, value)

    @functools.cached_property
    def paths(self) -> list[str]:
        """The texts and paths among the `values`."""
        return paths_in(self.values)

    def names(self, pattern: str) -> bool:
        """Say whether a global or an attribute in the code matches `pattern`."""
        names = (name for each in self.functions for name in read_code(each.__code__).names)
        return any(map(re.compile(pattern).fullmatch, names))

    def unchecked(self, given: list[str], has_used_sqlite: bool) -> Iterator[str]:
        """Once it has run: why the result may change although no input that can be checked does."""
        for function in filter(uses_the_clock, self.functions):
            yield f"{function.__name__} asks for today's date or the time"
        is_parsed, texts = self.names("|".join(PARSERS)), {*given, *(set(self.paths) - self._constants)}
        clocks = {id(value) for value in self.met() if callable(value) and is_clock(value)}
        for function in self.functions if clocks else ():  # `uses_the_clock` has judged the plain globals.
            clocks -= set(map(id, function.__globals__.values()))
        if clocks or any(means_now(text, is_parsed) for text in texts):
            yield "an argument, a variable or a query asks for today's date or the time"
        if has_used_sqlite and re.search(r"(?i)\battach\s", " ".join([*given, *self.paths])):
            yield "it attaches a database, which cannot be checked"
        modules = (sys.modules.get(name.partition(".")[0]) for name in self.libraries)
        # Every driver has this attribute, and most connect in compiled code.
        drivers = {module.__name__ for module in modules if module and "paramstyle" in vars(module)}
        if drivers - {"sqlite3"} or (self.names(_DATABASES) and not has_used_sqlite):
            yield "it connects to a database or a server, whose answers cannot be checked"

    def joined(self, texts: list[str]) -> list[str]:
        """The paths that the code may build from a folder among `texts`, as in ``DATA / "raw" / "a.csv"``."""
        parts = sorted(filter(_PATH_PART.fullmatch, self._constants))
        folders, paths = list(filter(is_folder, texts) if parts else ()), []
        for number, folder in enumerate(folders):
            if number < _MOST_FOLDERS:
                paths += (inside := [os.path.join(folder, part) for part in parts])  # noqa: PTH118
                folders += filter(is_folder, inside)
        return paths


def is_folder(text: str) -> bool:
    """Say whether `text` names a folder. "." and "/" are separators more often than folders."""
    return bool(re.search(r"\w", text)) and os.path.isdir(absolute(text))  # noqa: PTH112


def _compiled_readers(function: FunctionType) -> Iterator[str]:
    reading = read_code(function.__code__)
    uses = [(_module_of(function.__globals__.get(path[0])), set(path)) for path in reading.global_paths]
    # Methods, and what an import inside the function gives, may belong to any library that it refers to.
    loose = reading.names.difference(*(names for _, names in uses))
    uses += [(statement.module, set(statement.names)) for statement in reading.imports]
    for module, names in uses:
        is_watched = module.startswith("pyarrow") and "parquet" in {*module.split("."), *names}
        if (pattern := _COMPILED_READERS.get(module.partition(".")[0].lstrip("_"))) and not is_watched:
            yield from (name for name in names | loose if re.fullmatch(pattern, name))


def _module_of(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return str(getattr(value, "__module__", "")) if callable(value) else ""
