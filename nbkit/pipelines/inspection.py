"""Reads a step's code for inputs that raise no audit event, such as files that compiled libraries open."""

import os
import re
from collections.abc import Iterator
from types import FunctionType, ModuleType

from nbkit.fingerprints.bytecode import read_code
from nbkit.pipelines.dependencies import absolute

# The functions of each library that open files without Python's knowing.
_COMPILED_READERS = {
    "cv2": "imread",
    "duckdb": r"sql|query|execute|connect|read_\w+",
    "geopandas": "read_file",
    "h5py": "File",
    "netCDF4": "Dataset",
    "pandas": "read_hdf|HDFStore",
    "polars": r"(read|scan)_\w+",
    "pyarrow": r"(read|open)_(csv|json|feather|file)|read_table|dataset|memory_map|OSFile",
    "xarray": r"(open|load)_\w+",
    "xgboost": "load_model",
}
_READS = re.compile(r"read_\w+|load\w*|open")
_WRITERS = {"to_parquet", "to_hdf", "write_table", "write_parquet", "write_csv", "save_model"}
_POOLS = {"Parallel", "Pool", "ProcessPoolExecutor"}
_EXISTENCE_TESTS = {"exists", "isfile", "is_file", "isdir", "is_dir"}
_PATH_PART = re.compile(r"\w[\w\-./ ]{0,200}")
_MOST_FOLDERS = 50


class CodeFacts:
    """Gathered from each of the user's functions that a step reaches.

    Attributes
    ----------
    values
        The constants, globals and closures that they use.
    readers
        The compiled functions among their calls that read files.
    """

    def __init__(self) -> None:
        self.values: list[object] = []
        self.readers: set[str] = set()
        self.identifiers: set[str] = set()
        self.querying: list[FunctionType] = []
        self._constants: set[str] = set()

    def read(self, function: FunctionType) -> None:
        """Take in one function."""
        reading = read_code(function.__code__)
        self.values += sorted(reading.texts)
        self._constants |= reading.texts
        self.identifiers |= reading.names
        self.readers.update(_compiled_readers(function))
        if reading.names & {"query", "eval"}:
            self.querying.append(function)

    @property
    def writes_unseen(self) -> bool:
        """Whether the code calls a compiled writer, which raises no audit event."""
        return bool(self.identifiers & _WRITERS)

    @property
    def reads_in_processes(self) -> bool:
        return bool(self.identifiers & _POOLS) and any(map(_READS.fullmatch, self.identifiers))

    @property
    def tests_existence(self) -> bool:
        return bool(self.identifiers & _EXISTENCE_TESTS)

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


def is_memoized_reader(value: object) -> bool:
    """Say whether `value` is a function under `functools.cache` that looks as if it read files."""
    function = getattr(value, "__wrapped__", None) if hasattr(type(value), "cache_clear") else None
    return isinstance(function, FunctionType) and any(
        map(_READS.fullmatch, read_code(function.__code__).names)
    )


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
