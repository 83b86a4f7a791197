import numpy as np
import pandas as pd
import pytest

import nbkit as nk


@pytest.fixture(scope="session")
def churn():
    return nk.example("churn")


@pytest.fixture(scope="session")
def model(churn):
    with pytest.warns(nk.NbkitWarning):
        return nk.train(churn, "churn", params={"n_estimators": 20})


@pytest.fixture
def normal():
    """Three independent columns of floats."""
    return pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["x", "y", "z"])
