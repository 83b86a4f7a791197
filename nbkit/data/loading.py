"""`load`: a table from a file as people really save it."""

from typing import Any

import pandas as pd

from nbkit.data.sources import resolve_sources
from nbkit.reads import announce


def load(source: Any, *, names: Any = None, storage_options: Any = None, **options: Any) -> pd.DataFrame:
    """Read a comma-separated table."""
    announce(source, storage_options)
    if names is not None and not isinstance(names, list):
        announce(names, storage_options)
        with resolve_sources(names, storage_options)[0].open() as file:
            names = file.read().decode().split()
    frames = []
    for one in resolve_sources(source, storage_options):
        with one.open() as file:
            frames.append(pd.read_csv(file, names=names, skipinitialspace=True, na_values="?", comment="|"))
    frame = pd.concat(frames, ignore_index=True)
    frame.attrs["load_notes"] = []
    return frame
