"""Uses Python's audit events to tell a running step's `Watch` which files, folders and URLs it touches."""

import functools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow.parquet

from nbkit.pipelines.dependencies import absolute
from nbkit.pipelines.watching import Watch
from nbkit.reads import listening
from nbkit.user_code import is_user_module

_LISTINGS = ("os.listdir", "os.scandir")
_EVENTS = frozenset({"open", "os.rename", *_LISTINGS, "sqlite3.connect", "urllib.Request", "nbkit.parquet"})
_CALLER = "nbkit.pipelines.calls"
# What these open is code, fonts or nbkit's own upkeep, never the step's data.
_INTERNAL_READERS = (
    *("importlib", "linecache", "tokenize", "zoneinfo", "tempfile", "logging", "matplotlib.font_manager"),
    *("nbkit.store", "nbkit.pipelines", "nbkit.backends", "nbkit.fingerprints"),
)
# Modules that list a folder on the user's behalf. `load` is one, since it exhausts a Path.glob that it is given.
_LISTERS = ("os.", "glob.", "pathlib.", "fsspec.", "dask.", "functools.", "nbkit.data.loading.")
_THREAD_POOLS = ("concurrent.futures.thread", "multiprocessing.pool")
_SYSTEM = re.compile(r"/(proc|sys|dev(?!/shm/)|etc|usr/share|usr/lib)/|.*[/\\](site|dist)-packages[/\\]")

_current: ContextVar[Watch | None] = ContextVar("step_watch", default=None)
_running: dict[Watch, tuple[str, ...]] = {}  # With the folders that each one ignores.


@contextmanager
def watched(watch: Watch, home: Path) -> Iterator[None]:
    """Report to `watch` during the block, except while a nested step has a watch of its own."""

    def on_load(source: Any, options: dict[str, Any] | None) -> None:
        if _current.get() in (watch, None):
            watch.loaded(source, options)

    _install_hook()
    settings = [Path.home() / name for name in (".aws", ".config/gcloud", ".ipython")]
    ignored = [home / "searches", home / "experiments", *settings]
    _running[watch] = tuple(f"{folder}{os.sep}" for folder in ignored)
    token = _current.set(watch)
    try:
        with listening(on_load):
            yield
    finally:
        _current.reset(token)
        del _running[watch]


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)  # Python has no way to remove it, so it returns at once when no step runs.
    # Arrow reads Parquet in compiled code, for pandas too, and raises no audit event of its own.
    _announce_source_of(pyarrow.parquet.ParquetDataset, "path_or_paths")
    _announce_source_of(pyarrow.parquet.ParquetFile, "source")


def _announce_source_of(reader: Any, parameter: str) -> None:
    start = reader.__init__

    @functools.wraps(start)
    def announcing(self: Any, *args: Any, **options: Any) -> None:
        source, system = args[0] if args else options.get(parameter), options.get("filesystem")
        for path in source if isinstance(source, list) else [source]:
            if isinstance(path, str | os.PathLike):
                sys.audit("nbkit.parquet", path, system is None or type(system).__name__ == "LocalFileSystem")
        start(self, *args, **options)

    reader.__init__ = announcing


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _running or event not in _EVENTS:
        return
    target = arguments[1] if event == "os.rename" else arguments[0]
    is_listing = event in _LISTINGS
    caller = sys._getframe(2) if event == "nbkit.parquet" else sys._getframe().f_back
    if isinstance(target, int) or not _is_for_the_user(caller, is_listing):
        return
    name = os.fsdecode(target or ".")
    path = absolute(name)
    # A thread that a step started has no context of its own, so every running step hears of it.
    for watch, ignored in list(_running.items()):
        if _current.get() in (watch, None) and not (path.startswith(ignored) or _SYSTEM.match(path)):
            if event == "urllib.Request":  # How pandas reads a URL. Only a GET is safe to repeat.
                watch.loaded([name] if arguments[3] == "GET" else [], None)
            elif is_listing:
                watch.listed(name)
            elif event == "sqlite3.connect":
                watch.connected(unquote(urlsplit(name).path) if name.startswith("file:") else name)
            elif event == "nbkit.parquet":
                watch.parquet_read(name, is_local=arguments[1])
            else:
                watch.opened(name, *_access(event, arguments))


def _access(event: str, arguments: tuple[Any, ...]) -> tuple[bool, bool, bool]:
    """Whether a file is read, written, and written from scratch."""
    if event == "os.rename":
        return False, True, True
    flags = arguments[2]
    writes, replaces = flags & (os.O_WRONLY | os.O_RDWR), flags & (os.O_TRUNC | os.O_EXCL)
    return not flags & os.O_WRONLY, bool(writes), bool(replaces)


def _is_for_the_user(frame: FrameType | None, is_listing: bool) -> bool:
    """Whether the user's code caused this event. A library's file reads count, but not its folder listings."""
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module == _CALLER or module not in sys.modules or is_user_module(module):
            return True
        if module.startswith(_INTERNAL_READERS) or (is_listing and not f"{module}.".startswith(_LISTERS)):
            return False
        if module in _THREAD_POOLS:  # As in ``pool.map(pd.read_csv, paths)``.
            return True
        frame = frame.f_back
    return False
