"""Progress bars for long calls: a widget in a notebook, text in a terminal, nothing for short work."""

import sys
from typing import Any


def progress_bar(description: str, total: float | None, unit: str = "it", **options: Any) -> Any:
    """Return a tqdm bar that appears only once the work has taken two seconds, and then clears itself."""
    from tqdm.auto import tqdm  # Imports ipywidgets inside a kernel, so engines must not get here.

    is_log = not sys.stderr.isatty() and "ipykernel" not in sys.modules
    defaults = {"delay": 2, "leave": False, "mininterval": 5 if is_log else 0.1}
    return tqdm(desc=description, total=total, unit=unit, **defaults | options)
