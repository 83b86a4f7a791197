"""A pytest plugin that runs scikit-learn's installed tests with `nk.GridSearchCV` in place of its own."""

import inspect

from sklearn import model_selection

import nbkit as nk

OURS = nk.GridSearchCV


def pytest_configure():
    model_selection.GridSearchCV = (
        OURS  # Before the tests are imported, since some build searches right then.
    )


def pytest_collection_modifyitems(items):
    """Leave out the tests that have no class to swap."""
    assert all(item.module.GridSearchCV is OURS for item in items)
    items[:] = [item for item in items if _uses_ours(item)]


def _uses_ours(item):
    given = getattr(getattr(item, "callspec", None), "params", {}).values()
    if any(value is OURS or isinstance(value, OURS) for value in given):
        return True
    return "GridSearchCV" in inspect.unwrap(item.function).__code__.co_names or any(
        "GridSearchCV" in getattr(inner, "co_names", ()) for inner in item.function.__code__.co_consts
    )
