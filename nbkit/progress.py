"""Progress bars for long calls: a widget in a notebook, text in a terminal, nothing for short work."""

import sys
from typing import Any


def in_notebook() -> bool:
    """Whether this process is a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def progress_bar(description: str, total: float | None, unit: str = "it", **options: Any) -> Any:
    """Return a tqdm bar that appears only once the work has taken two seconds, and then clears itself."""
    defaults = {"desc": description, "total": total, "unit": unit, "delay": 2, "leave": False}
    if "ipyparallel.engine.kernel" in sys.modules:  # Nobody watches an engine, and it must load no widgets.
        from tqdm import tqdm

        return tqdm(**defaults | options | {"disable": True})
    from tqdm import auto

    is_log = not sys.stderr.isatty() and not in_notebook()
    return auto.tqdm(**defaults | {"mininterval": 5 if is_log else 0.1} | options)
