"""Installed libraries, which are known by name and version rather than by their code."""

import functools
import platform
import sys
from collections.abc import Iterable

from nbkit.user_code import is_user_module

_CORE = ("nbkit", "numpy", "pandas", "pyarrow", "scipy", "sklearn", "xgboost")


def library_versions(modules: Iterable[str] = _CORE) -> dict[str, str]:
    """Return the versions of Python and of `modules`, by default those that nbkit computes with.

    Nothing is imported to find them.

    >>> list(library_versions(["numpy.linalg", "json"]))
    ['python', 'numpy']
    """
    packages = sorted({module.partition(".")[0] for module in modules} - sys.stdlib_module_names)
    return {"python": platform.python_version(), **{package: _version(package) for package in packages}}


def is_library(module: object) -> bool:
    """Say whether `module` names a module that is loaded and is not the user's own."""
    return isinstance(module, str) and module in sys.modules and not is_user_module(module)


def is_library_name(value: object, module: object, name: str) -> bool:
    """Say whether `value` is what a library keeps under the dotted `name`."""
    if not is_library(module):
        return False
    found: object = sys.modules[str(module)]
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is value


def _version(package: str) -> str:
    # After an upgrade under a running kernel, the loaded version is the one that computes.
    loaded = getattr(sys.modules.get(package), "__dict__", {}).get("__version__")
    return loaded if isinstance(loaded, str) else _installed_version(package)


@functools.cache
def _installed_version(package: str) -> str:
    from importlib import metadata

    try:
        return metadata.version("scikit-learn" if package == "sklearn" else package)
    except metadata.PackageNotFoundError:
        providers = metadata.packages_distributions().get(package, [])
        return " ".join(sorted({metadata.version(name) for name in providers})) or "unknown"
