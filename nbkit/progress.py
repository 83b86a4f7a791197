"""Progress bars for long calls: a widget in a notebook, text in a terminal, nothing for short work."""

from typing import Any


def progress_bar(description: str, total: float | None, unit: str = "it", **options: Any) -> Any:
    """Return a tqdm bar that appears only once the work has taken two seconds, and then clears itself."""
    from tqdm.auto import tqdm  # Imports ipywidgets inside a kernel, so engines must not get here.

    return tqdm(desc=description, total=total, unit=unit, **{"delay": 2, "leave": False, **options})
