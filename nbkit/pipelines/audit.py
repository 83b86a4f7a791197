"""Uses Python's audit events to tell a cached step's `Watch` which files, folders, URLs and hosts it touches."""

import functools
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pyarrow.parquet

from nbkit.home import workspace_path
from nbkit.pipelines.dependencies import absolute
from nbkit.pipelines.watching import Watch
from nbkit.reads import listening
from nbkit.user_code import is_user_module

_LISTINGS = ("os.listdir", "os.scandir")
_PROGRAMS = ("subprocess.Popen", "os.system")
# A request on a connection that is open already raises only the last of these.
_NETWORK = ("socket.getaddrinfo", "socket.connect", "socket.sendto", "http.client.send")
_READS = ("open", "os.rename", "sqlite3.connect", "urllib.Request", "nbkit.parquet")
_EVENTS = frozenset({*_READS, *_LISTINGS, *_PROGRAMS, *_NETWORK})
_CALLER = "nbkit.pipelines.calls"
# What these open is code, fonts, logs or nbkit's own upkeep, never the step's data.
_INTERNAL = (
    *("importlib", "linecache", "tokenize", "zoneinfo", "tempfile", "logging", "matplotlib.font_manager"),
    *("nbkit.store", "nbkit.pipelines", "nbkit.backends", "nbkit.fingerprints"),
)
# Modules that list a folder or run a program on the user's behalf. `load` exhausts a Path.glob that it is given.
_AGENTS = ("os.", "glob.", "pathlib.", "fsspec.", "dask.", "functools.", "subprocess.", "nbkit.data.loading.")
_THREAD_POOLS = ("concurrent.futures.thread", "multiprocessing.pool")
_SYSTEM = re.compile(r"/(proc|sys|dev(?!/shm/)|etc|usr/share|usr/lib)/|.*[/\\](site|dist)-packages[/\\]")
_SETTINGS = [f"{absolute(name)}{os.sep}" for name in ("~/.aws", "~/.config/gcloud", "~/.ipython")]

_current: ContextVar[Watch | None] = ContextVar("step_watch", default=None)
_running: list[Watch] = []  # Of cached steps, and of the steps inside them.
_wrappers, _lock = ExitStack(), threading.Lock()


@contextmanager
def watched(watch: Watch) -> Iterator[None]:
    """Report to `watch` during the block, except while a nested step has a watch of its own."""

    def on_load(source: Any, options: dict[str, Any] | None) -> None:
        if _current.get() in (watch, None):
            watch.loaded(source, options)

    token = _current.set(watch)
    try:
        with _lock:
            if watch.cacheable and not _running:
                _install_hook()
                # Arrow reads Parquet in compiled code, for pandas too, and raises no audit event of its own.
                _announce_source_of(pyarrow.parquet.ParquetDataset, "path_or_paths")
                _announce_source_of(pyarrow.parquet.ParquetFile, "source")
            if watch.cacheable:
                _running.append(watch)
        with listening(on_load):
            yield
    finally:
        _current.reset(token)
        with _lock:
            _running[:] = [each for each in _running if each is not watch]
            if not _running:
                _wrappers.close()


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)  # Python cannot remove it, so it returns at once when no cached step runs.


def _announce_source_of(reader: Any, parameter: str) -> None:
    start = reader.__init__

    @functools.wraps(start)
    def announcing(self: Any, *args: Any, **options: Any) -> None:
        source, system = args[0] if args else options.get(parameter), options.get("filesystem")
        for path in source if isinstance(source, list) else [source]:
            if isinstance(path, str | os.PathLike):
                sys.audit("nbkit.parquet", path, system is None or type(system).__name__ == "LocalFileSystem")
        start(self, *args, **options)

    _wrappers.callback(setattr, reader, "__init__", start)
    reader.__init__ = announcing


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _running or event not in _EVENTS:
        return
    caller = sys._getframe(2) if event == "nbkit.parquet" else sys._getframe().f_back
    if _current.get() is None and caller and caller.f_globals.get("__name__") == "nbkit.store.index":
        for watch in list(_running):
            watch.used_elsewhere()
    # fsspec makes all its connections on one thread, for nbkit and for others alike.
    is_fsspec = event in _NETWORK and threading.current_thread().name.startswith(("fsspecIO", "asyncio_"))
    # A thread that a step started has no context of its own, so every running step hears of it.
    for watch in list(_running) if is_fsspec or _is_for_the_user(caller, event) else ():
        if _current.get() not in (watch, None):
            continue
        if event in _NETWORK:
            place = arguments[0 if event in ("socket.getaddrinfo", "http.client.send") else 1]
            host = place[0] if isinstance(place, tuple) else getattr(place, "host", place)
            (watch.fsspec_hosts if is_fsspec else watch.hosts).add(str(host))
        elif event in _PROGRAMS:
            watch.unchecked.add("it runs another program, whose inputs cannot be checked")
        else:
            _report_read(watch, event, arguments)


def _report_read(watch: Watch, event: str, arguments: tuple[Any, ...]) -> None:
    target = arguments[1] if event == "os.rename" else arguments[0]
    if isinstance(target, int):
        return
    path = absolute(name := os.fsdecode(target or "."))
    own = [f"{workspace_path() / folder}{os.sep}" for folder in ("searches", "experiments")]
    if event == "urllib.Request":  # How pandas reads a URL. Only a plain GET is safe to repeat.
        is_plain = arguments[3] == "GET" and not arguments[2]
        watch.loaded(name, None) if is_plain else watch.hosts.add(str(urlsplit(name).hostname))
    elif _SYSTEM.match(path) or path.startswith((*_SETTINGS, *own)):
        return
    elif event in _LISTINGS:
        watch.listed.setdefault(path, name)
    elif event == "sqlite3.connect":
        watch.connected(url2pathname(urlsplit(name).path) if name.startswith("file:") else name)
    elif event == "nbkit.parquet":
        watch.parquet_read(name, is_local=arguments[1])
    else:
        watch.opened(name, os.O_WRONLY | os.O_TRUNC if event == "os.rename" else arguments[2])


def _is_for_the_user(frame: FrameType | None, event: str) -> bool:
    """Whether the user's code caused this event. A library's reads count, but not its listings and programs."""
    internal = (*_INTERNAL, "nbkit.", "urllib.request") if event in _NETWORK else _INTERNAL
    # On Windows, every event loop connects a pair of sockets to each other.
    while frame is not None and not frame.f_code.co_name.endswith("socketpair"):
        module = str(frame.f_globals.get("__name__"))
        if module == _CALLER or module not in sys.modules or is_user_module(module):
            return True
        is_own_affair = event in (*_LISTINGS, *_PROGRAMS) and not f"{module}.".startswith(_AGENTS)
        if is_own_affair or module.startswith(internal):
            return False
        if module in _THREAD_POOLS:  # As in ``pool.map(pd.read_csv, paths)``.
            return True
        frame = frame.f_back
    return False
