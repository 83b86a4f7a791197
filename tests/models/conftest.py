import numpy as np
import pandas as pd
import pytest


def _table(rows, seed):
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, rows))
    plan = random.choice(["b", "d", "f"], rows)
    signal = x - z / 2 + (plan == "d")
    return pd.DataFrame({"x": x, "z": z, "plan": plan}), signal + random.normal(scale=0.7, size=rows)


@pytest.fixture(scope="session")
def make_table():
    """Builds a table with the columns x, z and plan, and a target y of the given kind."""

    def make(kind="binary", rows=300, seed=0, labels=None):
        frame, signal = _table(rows, seed)
        if kind == "regression":
            return frame.assign(y=np.exp(signal / 3))
        labels = labels or (["no", "yes"] if kind == "binary" else ["high", "low", "mid"])
        cuts = [0.6] if len(labels) == 2 else [-0.3, 0.9]
        return frame.assign(y=[labels[code] for code in np.digitize(signal, cuts)])

    return make
