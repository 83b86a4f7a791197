"""Progress bars for long calls: a widget in a notebook, text in a terminal, nothing for short work."""

import sys
import threading
from typing import Any


def in_notebook() -> bool:
    """Whether this process is a notebook's kernel."""
    # Another thread may be halfway through importing IPython, as ipyparallel does. A kernel has long had it.
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_shell is not None and hasattr(get_shell(), "kernel")


def progress_bar(description: str, total: float | None, unit: str = "it", **options: Any) -> Any:
    """Return a tqdm bar that appears only once the work has taken two seconds, and then clears itself."""
    defaults = {"desc": description, "total": total, "unit": unit, "delay": 2, "leave": False}
    # Nobody watches an engine, which must load no widgets. A panel's thread has no cell to show a bar in.
    if "ipyparallel.engine.kernel" in sys.modules or threading.current_thread().name == "nbkit-panel":
        from tqdm import tqdm

        return tqdm(**defaults | options | {"disable": True})
    from tqdm import auto

    is_log = not sys.stderr.isatty() and not in_notebook()
    return auto.tqdm(**defaults | {"mininterval": 5 if is_log else 0.1} | options)
