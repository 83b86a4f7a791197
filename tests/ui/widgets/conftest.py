import threading
import warnings

import ipywidgets
import pytest

import nbkit as nk
from tests.support import wait_until

MARKUP = "<img src=x>"


def open_widgets():
    return set(ipywidgets.Widget.get_manager_state()["state"])


@pytest.fixture
def opened():
    """Takes a panel and waits for it. Afterwards closes it, which must leave no thread and no widget."""
    panels, threads, widgets = [], set(threading.enumerate()), open_widgets()

    def open_panel(panel):
        panels.append(panel)
        assert panel.wait(120)
        return panel

    yield open_panel
    for panel in panels:
        panel.close()
    wait_until(lambda: not [t for t in set(threading.enumerate()) - threads if t.name.startswith("nbkit")])
    assert open_widgets() <= widgets


@pytest.fixture(scope="session")
def churn():
    return nk.example("churn").head(300).rename(columns={"support_calls": MARKUP})


@pytest.fixture(scope="session")
def model(churn):
    return nk.train(churn.drop(columns="customer_id").head(200), "churn", params={"n_estimators": 10})


@pytest.fixture
def rerun():
    """Runs a panel's code with the given variables, and returns all that it defines."""

    def run(panel, **variables):
        with warnings.catch_warnings(action="ignore", category=nk.NbkitWarning):
            exec(panel.code, variables)
        return variables

    return run
