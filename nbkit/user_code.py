"""Tells the user's own code, which may change at any moment, from installed, versioned libraries."""

import functools
import importlib.machinery
import os
import site
import sys
import sysconfig
from pathlib import Path

_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
_FOLDERS += [*site.getsitepackages(), site.getusersitepackages(), str(Path(__file__).parent)]
_LIBRARY_FOLDERS = tuple({f"{Path(str(folder)).resolve()}{os.sep}" for folder in _FOLDERS})


def is_user_module(name: str | None) -> bool:
    """Say whether the module called `name` is the notebook or script, or plain Python that is not installed.

    >>> is_user_module("__main__"), is_user_module("json"), is_user_module("nbkit.errors")
    (True, False, False)
    """
    if name == "__main__":
        return True
    module = sys.modules.get(name or "")
    file = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(file, str) and _is_user_file(file)


@functools.cache
def _is_user_file(file: str) -> bool:
    path = Path(file).resolve()
    if {"site-packages", "dist-packages"} & set(path.parts) or str(path).startswith(_LIBRARY_FOLDERS):
        return False
    return not file.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES))
