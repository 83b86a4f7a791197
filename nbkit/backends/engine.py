"""What runs on an engine: it keeps the services of open sessions and has them answer requests."""

import importlib
import os
import pickle
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from nbkit.backends import windows
from nbkit.backends.protocol import Board, Service
from nbkit.backends.sharing import Parcel
from nbkit.backends.shipping import pack_answer, sendable_error, unpack, user_packages

# A request that takes this long tells the caller what it is at.
_ANNOUNCE_SECONDS = 1.0


@dataclass(frozen=True)
class Surroundings:
    """The caller's process state, for the user's code. `folder` and `path` go only to engines on its host."""

    packages: frozenset[str]
    environment: dict[str, str | None]
    folder: str | None = None
    path: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Installed:
    service: Service
    surroundings: Surroundings
    modules: dict[str, ModuleType]


_services: dict[str, _Installed] = {}
_packages_before_nbkit = user_packages()


def install(name: str, surroundings: bytes, parcel: bytes) -> bytes | str | None:
    """Keep a service. Return what `answer` would, or a text if the parcel's arrays must be sent."""
    try:
        windows.accept_interrupts()
        opened: Parcel = pickle.loads(parcel)
        if (arrays := opened.arrays()) is None:
            return "out of reach"
        _install(name, pickle.loads(surroundings), opened.packed, arrays)
        return _pack(name, None, None)
    except KeyboardInterrupt:
        return None
    except BaseException as error:
        return _pack(name, None, sendable_error(error, "On the engine"))


def answer(name: str, request: bytes) -> bytes | None:
    """Return the packed ``(value, error)``, or ``None`` if the request was cut short and should be redone."""
    try:
        if (installed := _services.get(name)) is None:
            return None
        arguments, modules = unpack(request)
        sys.modules.update(installed.modules | modules)
        with _environment(installed.surroundings.environment), _announcing():
            return _pack(name, installed.service(arguments), None)
    except KeyboardInterrupt:
        return None
    except BaseException as error:
        return _pack(name, None, sendable_error(error, "On the engine"))


def is_serving() -> bool:
    """Whether this process is an engine that works for a session."""
    return bool(_services)


def forget(prefix: str) -> None:
    """Free the services whose names start with `prefix`."""
    for name in [name for name in _services if name.startswith(prefix)]:
        _services.pop(name).service.close()


def _install(name: str, surroundings: Surroundings, service: bytes, arrays: list[Any]) -> None:
    if surroundings.folder:
        with suppress(OSError):
            os.chdir(surroundings.folder)
    sys.path[:] = dict.fromkeys([*surroundings.path, *sys.path])
    # What earlier sessions left of the user's modules may have been edited since.
    stale = user_packages() - _packages_before_nbkit
    for module in [module for module in sys.modules if module.partition(".")[0] in stale]:
        del sys.modules[module]
    importlib.invalidate_caches()
    unpacked, modules = unpack(service, arrays)
    _services[name] = _Installed(unpacked, surroundings, modules)


@contextmanager
def _announcing() -> Iterator[None]:
    from ipyparallel.datapub import publish_data

    board = Board.put_up()
    timer = threading.Timer(_ANNOUNCE_SECONDS, lambda: publish_data({"status": board.status}))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _environment(changes: dict[str, str | None]) -> Iterator[None]:
    def apply(variables: dict[str, str | None]) -> None:
        for name, value in variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in changes}
    apply(changes)
    try:
        yield
    finally:
        apply(before)


def _pack(name: str, value: Any, error: BaseException | None) -> bytes:
    return pack_answer((value, error), _services[name].surroundings.packages if name in _services else ())
