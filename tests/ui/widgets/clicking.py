"""Works panels from Python, as a user would with the mouse."""

import numpy as np
import pandas as pd


def after(panel, *changes):
    """Click each button, and give each (control, label or value) pair its value, waiting in between."""
    for change in changes:
        if isinstance(change, tuple):
            setattr(change[0], "label" if hasattr(change[0], "index") else "value", change[1])
        else:
            change.click()
        assert panel.wait(120)


def upload(panel, name, content, kind=""):
    """Send what the page sends for an upload."""
    file = {"name": name, "type": kind, "size": len(content), "last_modified": 0}
    if isinstance(panel.upload.value, tuple):
        panel.upload.set_state({"value": [file | {"content": memoryview(content)}]})
    else:  # ipywidgets 7
        state = {"metadata": [file], "data": [memoryview(content)], "_counter": panel.upload._counter + 1}
        panel.upload.set_state(state)
    assert panel.wait(120)


def dated_table(rows=300):
    """Daily sales that wander, so that neighbouring days give each other away."""
    random = np.random.default_rng(0)
    price, level = random.uniform(5, 15, rows).round(2), random.normal(0, 2, rows).cumsum()
    sales = (200 - 6 * price + level + random.normal(0, 1, rows)).round(1)
    return pd.DataFrame({"date": pd.date_range("2024-01-01", periods=rows), "price": price, "sales": sales})
