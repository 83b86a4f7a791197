"""What runs on an engine: it keeps the services of open sessions and has them answer requests."""

import copy
import importlib
import os
import pickle
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from nbkit.backends.protocol import Service
from nbkit.backends.shipping import pack_answer, user_packages


@dataclass(frozen=True)
class Surroundings:
    """What the user's code may take for granted. `folder` and `path` go only to engines on the same host."""

    packages: frozenset[str]
    folder: str | None = None
    path: tuple[str, ...] = ()


_services: dict[str, tuple[Service, Surroundings]] = {}
_packages_before_nbkit = user_packages()


def answer(
    name: str, request: bytes, surroundings: bytes | None = None, service: bytes | None = None
) -> bytes | None:
    """Return the packed ``(value, error)``, or ``None`` if the request was cut short and should be redone."""
    try:
        if surroundings is not None and service is not None:
            _install(name, pickle.loads(surroundings), service)
        if name not in _services:
            return None
        return _pack(name, _services[name][0](pickle.loads(request)), None)
    except KeyboardInterrupt:
        return None
    except BaseException as error:
        error.add_note("On the engine:\n" + "".join(traceback.format_exception(error)))
        return _pack_error(name, error)


def is_serving() -> bool:
    """Whether this process is an engine that works for a session."""
    return bool(_services)


def forget(prefix: str) -> None:
    """Free the services whose names start with `prefix`."""
    for name in [name for name in _services if name.startswith(prefix)]:
        _services.pop(name)[0].close()


def _install(name: str, surroundings: Surroundings, service: bytes) -> None:
    if surroundings.folder:
        with suppress(OSError):
            os.chdir(surroundings.folder)
    sys.path[:] = dict.fromkeys([*surroundings.path, *sys.path])
    # A module that the user's code imports as it runs must be read afresh: it may have been edited.
    stale = user_packages() - _packages_before_nbkit
    for module in [module for module in sys.modules if module.partition(".")[0] in stale]:
        del sys.modules[module]
    importlib.invalidate_caches()
    _services[name] = pickle.loads(service), surroundings


def _pack(name: str, value: Any, error: BaseException | None) -> bytes:
    return pack_answer((value, error), _services[name][1].packages if name in _services else ())


def _pack_error(name: str, error: BaseException) -> bytes:
    try:
        copy.copy(error)
        pack_answer(error, ())
    except Exception:
        # Some exceptions hold live objects, or cannot be rebuilt from their arguments.
        plain = RuntimeError(f"{type(error).__name__}: {error}")
        plain.__notes__ = error.__notes__
        error = plain
    return _pack(name, None, error)
