"""A search whose fits end only when they are interrupted, and leave files that say so."""

import os
import time
from pathlib import Path

from sklearn.dummy import DummyRegressor

import nbkit as nk


class Endless(DummyRegressor):
    def fit(self, X, y):
        try:
            Path(f"began-{os.getpid()}").touch()
            time.sleep(3600)
        except KeyboardInterrupt:
            Path(f"interrupted-{os.getpid()}").touch()
            raise


def search_endlessly(search, cluster, **options):
    grid = {"strategy": ["mean", "median"]}
    return search(nk.example("diabetes"), "target", grid, learner=Endless(), cluster=cluster, **options)
