"""Asks an engine who it is and what it has, in a way that works where nbkit is missing."""

import functools
from typing import Any

# Holds the name under which the SSH launcher knows an engine's host.
HOST_VARIABLE = "NBKIT_SSH_HOST"
_LIBRARIES = ("nbkit", "cloudpickle", "numpy", "pandas", "pyarrow", "scipy", "sklearn", "xgboost", "lightgbm")

_SOURCE = """
import importlib.metadata, os, socket, sys

def version(name):
    try:
        if name == "lightgbm":  # Most searches do without it, so it is not loaded.
            return importlib.metadata.version(name)
        return importlib.import_module(name).__version__
    except ImportError:
        return None

report = {
    "host": socket.gethostname(),
    "ssh_host": os.environ.get(host_variable),
    "pid": os.getpid(),
    "executable": sys.executable,
    "versions": {"Python": "%d.%d" % sys.version_info[:2], **{name: version(name) for name in libraries}},
}
"""


def probe_call() -> tuple[Any, ...]:
    """A function and its arguments that return the report. Only a built-in and plain values travel."""
    namespace = {"source": _SOURCE, "scope": {"libraries": _LIBRARIES, "host_variable": HOST_VARIABLE}}
    return eval, "exec(source, scope) or scope['report']", namespace


@functools.cache
def _own_versions() -> dict[str, str | None]:
    function, *arguments = probe_call()
    return dict(function(*arguments)["versions"])


def version_mismatch(engine_id: int, report: dict[str, Any]) -> str | None:
    """Say why the engine that sent `report` cannot work for this process, if it cannot."""
    differences = [
        f"{name} {theirs} (here: {ours})" if (theirs := report["versions"][name]) else f"no {name}"
        for name, ours in _own_versions().items()
        if report["versions"][name] != ours
    ]
    if not differences:
        return None
    return (
        f"Engine {engine_id} on {report['host']} has {', '.join(differences)}. Start engines from an "
        f"environment with the same versions as this one; it runs {report['executable']}."
    )
