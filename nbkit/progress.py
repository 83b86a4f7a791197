"""Progress bars for long calls: a widget in a notebook, text in a terminal, nothing for short work."""

import sys
import threading
from typing import Any


def in_notebook() -> bool:
    """Whether this process is a notebook's kernel."""
    # Another thread may be halfway through importing IPython, as ipyparallel does, so nothing here imports it.
    shell = getattr(sys.modules.get("IPython.core.interactiveshell"), "InteractiveShell", None)
    return shell is not None and shell.initialized() and hasattr(shell.instance(), "kernel")


def progress_bar(description: str, total: float | None, unit: str = "it", **options: Any) -> Any:
    """Return a tqdm bar that appears only once the work has taken two seconds, and then clears itself."""
    defaults = {"desc": description, "total": total, "unit": unit, "delay": 2, "leave": False}
    # Nobody watches an engine, which must load no widgets. A panel's thread has no cell to show a bar in.
    if "ipyparallel.engine.kernel" in sys.modules or threading.current_thread().name == "nbkit-panel":
        options["disable"] = True
    elif in_notebook():
        from tqdm import auto

        return auto.tqdm(**defaults | options)
    from tqdm import tqdm

    return tqdm(**defaults | {"mininterval": 0.1 if sys.stderr.isatty() else 5} | options)
