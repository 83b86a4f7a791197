"""What the tests of Slurm and of SSH share."""

from pathlib import Path

import pandas as pd

import nbkit as nk
from tests.tuning.support import SUBSAMPLED_GRID, classes

# On a busy machine, the controller may be slower to answer a new engine than nbkit allows for.
PATIENT = ["--timeout=200"]


def assert_searches_as_here(cluster):
    here, there = (
        nk.search(classes(), "y", SUBSAMPLED_GRID, cv=3, cluster=each, resume=False).to_frame()
        for each in ("serial", cluster)
    )
    pd.testing.assert_frame_equal(there, here, check_exact=True)


def cluster_files():
    """The files that clusters have left in the working folder, which has the workspace."""
    files = [path for path in Path().rglob("*") if path.is_file() or path.name.startswith("nbkit-cluster")]
    return [path for path in files if "searches" not in path.parts and path.name != ".gitignore"]
